"""Sightlist watches many cameras for the people on a list."""

import importlib
from typing import TYPE_CHECKING, Any

from sightlist.errors import (
    AmbiguousNameError,
    DeviceError,
    GateError,
    InputError,
    ModelError,
    NoFaceError,
    NotFoundError,
    SettingsError,
    SightlistError,
    StoreError,
)

if TYPE_CHECKING:
    from sightlist.api import Sightlist
    from sightlist.arrays import Box
    from sightlist.camera import Camera
    from sightlist.delivery.receiver import Receiver
    from sightlist.pipeline.run import Watch
    from sightlist.results import (
        CameraCalibration,
        Detection,
        Doubt,
        Enrolment,
        Hit,
        Identification,
        ImportedRow,
        ListExport,
        LogEntry,
        Person,
        StoredHit,
        Verification,
    )
    from sightlist.status import Summary

__all__ = [
    "AmbiguousNameError",
    "Box",
    "Camera",
    "CameraCalibration",
    "Detection",
    "DeviceError",
    "Doubt",
    "Enrolment",
    "GateError",
    "Hit",
    "Identification",
    "ImportedRow",
    "InputError",
    "ListExport",
    "LogEntry",
    "ModelError",
    "NoFaceError",
    "NotFoundError",
    "Person",
    "Receiver",
    "SettingsError",
    "Sightlist",
    "SightlistError",
    "StoreError",
    "StoredHit",
    "Summary",
    "Verification",
    "Watch",
]

_HOMES = {
    "Sightlist": "api",
    "Box": "arrays",
    "Camera": "camera",
    "Receiver": "delivery.receiver",
    "Summary": "status",
    "Watch": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sightlist --help` loads no decoder or runtime."""
    if name not in __all__:
        raise AttributeError(f"module 'sightlist' has no attribute '{name}'")
    return getattr(importlib.import_module(f"sightlist.{_HOMES.get(name, 'results')}"), name)
