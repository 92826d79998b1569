"""A head's pose, estimated from five points. It is as rough as one head for everyone makes it."""

import numpy as np

from sightlist.arrays import Floats
from sightlist.models.alignment import TEMPLATE

_DEPTHS = (0, 0, -20, -3, -3)  # away from the camera, in the template's pixels: a guess
HEAD = np.array([(p.real, p.imag, z) for p, z in zip(TEMPLATE, _DEPTHS, strict=True)])
_SOLVER = np.linalg.pinv(HEAD - HEAD.mean(axis=0))


def pose_of(points: Floats) -> Floats:
    """Yaw, pitch and roll in radians, under weak perspective, from points `[5, 2]`."""
    left, _, right = np.linalg.svd((_SOLVER @ (points - points.mean(axis=0))).T, False)
    across, down = left @ right
    away = np.cross(across, down)
    yaw, pitch = -np.arcsin(away[0].clip(-1, 1)), np.arctan2(away[1], away[2])
    return np.array([yaw, pitch, np.arctan2(down[0], across[0])])
