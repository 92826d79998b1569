"""A rendered portrait that depicts no real person: the demo's unlisted passer-by."""

import cv2
import numpy as np

from sightlist.arrays import Floats, Image

_SIZE_PX = 512
_HEAD_CENTER_PX = 256, 200
_FACE_WIDTH_PX = 190
_LIGHT_DIRECTION = -0.3, -0.35, 0.89

# BGR
_BACKGROUND = 178, 186, 190
_SHIRT = 105, 70, 45
_HAIR = 28, 34, 48
_SKIN = 128, 156, 210
_LIPS = 98, 100, 176
_SCLERA = 214, 218, 226
_IRIS = 38, 58, 84
_SHADOW = 24, 24, 40


def render_portrait() -> Image:
    """A 512x512 BGR head-and-shoulders image: a color map shaded by a height map.

    Coordinates are in face widths from the midpoint of the eyes, with y pointing down. Features
    are symmetric, so each is defined for x >= 0.
    """
    rows, columns = np.indices((_SIZE_PX, _SIZE_PX), np.float32)
    x = np.abs(columns - _HEAD_CENTER_PX[0]) / _FACE_WIDTH_PX
    y = (rows - _HEAD_CENTER_PX[1]) / _FACE_WIDTH_PX
    image = np.full((_SIZE_PX, _SIZE_PX, 3), _BACKGROUND, np.float32)

    def get_distance(center_x: float, center_y: float, radius_x: float, radius_y: float) -> Floats:
        """Squared distance from an ellipse's center: 1 on its outline."""
        return np.square((x - center_x) / radius_x) + np.square((y - center_y) / radius_y)

    def make_gaussian(*ellipse: float) -> Floats:
        return np.exp(-get_distance(*ellipse))

    def make_mask(*ellipse: float, blur_px: float = 0.8) -> Floats:
        mask = (get_distance(*ellipse) < 1).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(mask, (0, 0), blur_px), np.float32)

    def blend(color: tuple[int, int, int], opacity: Floats) -> None:
        image[:] += opacity[..., None] * (np.array(color, np.float32) - image)

    blend(_SHIRT, make_mask(0, 1.7, 1.2, 0.85))
    blend(_SKIN, make_mask(0, 0.65, 0.3, 0.42))  # neck
    blend(_SHADOW, 0.55 * make_mask(0, 0.65, 0.3, 0.42) * make_gaussian(0, 0.6, 1, 0.3))
    blend(_HAIR, make_mask(0, -0.2, 0.57, 0.58, blur_px=2))
    blend(_SKIN, make_mask(0.5, 0.1, 0.06, 0.14))  # ears
    face = make_mask(0, 0.07, 0.49, 0.66) * make_mask(0, 0.2, 0.56, 0.68, blur_px=3)  # hairline
    blend(_SKIN, face)
    blend(_LIPS, 0.2 * make_gaussian(0.27, 0.22, 0.13, 0.11))  # cheeks
    blend(_LIPS, make_mask(0, 0.455, 0.165, 0.048, blur_px=1.5))
    blend(_SHADOW, 0.8 * make_gaussian(0, 0.448, 0.14, 0.008))  # between the lips
    blend(_SHADOW, 0.8 * make_gaussian(0.052, 0.292, 0.027, 0.014))  # nostrils
    blend(_SHADOW, 0.3 * make_gaussian(0.2, -0.02, 0.13, 0.07))  # eye sockets
    blend(_SHADOW, 0.9 * make_mask(0.215, -0.008, 0.098, 0.038))  # upper eyelids
    eyes = make_mask(0.215, 0.002, 0.09, 0.033)
    blend(_SCLERA, eyes)
    blend(_IRIS, eyes * make_mask(0.21, -0.004, 0.041, 0.041))
    blend(_SHADOW, make_mask(0.21, -0.004, 0.017, 0.017))  # pupils
    eyebrows = make_mask(0.22, -0.085, 0.15, 0.052, blur_px=2)
    blend(_HAIR, 0.9 * eyebrows * (1 - make_mask(0.21, -0.05, 0.17, 0.05, blur_px=2)))

    height = (
        0.4 * np.sqrt(np.maximum(1.05 - get_distance(0, 0.07, 0.49, 0.66), 0))
        + 0.05 * make_gaussian(0, 0.12, 0.05, 0.14)  # nose bridge
        + 0.06 * make_gaussian(0, 0.24, 0.085, 0.055)  # nose tip
        - 0.04 * make_gaussian(0.2, 0, 0.13, 0.08)  # eye sockets
        + 0.02 * make_gaussian(0, 0.46, 0.15, 0.05)  # lips
        + 0.025 * make_gaussian(0, 0.63, 0.13, 0.06)  # chin
    )
    slope_y, slope_x = np.gradient(height * _FACE_WIDTH_PX)
    normals = np.dstack([-slope_x, -slope_y, np.ones_like(height)])
    diffuse = np.maximum(normals @ _LIGHT_DIRECTION / np.linalg.norm(normals, axis=2), 0)
    image *= (1 + face * (0.6 * diffuse - 0.5))[..., None]
    return image.clip(0, 255).astype(np.uint8)
