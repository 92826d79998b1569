"""Errors that a user can fix. Each message is complete without a traceback."""

from typing import Any

from sightlist_export.errors import DeviceError as DeviceError
from sightlist_export.errors import ModelError as ModelError
from sightlist_export.errors import SightlistError as SightlistError
from sightlist_export.report import GateError as GateError


class InputError(SightlistError):
    """A photo, clip, camera or name that cannot be used."""


class NotFoundError(InputError):
    """A person, hit or account that is not in the store."""


class AmbiguousNameError(InputError):
    """A name that several people share, where one person is required. Pass an id instead."""


class NoFaceError(InputError):
    """A readable photo or clip with no face in it."""


class UnusableFaceError(InputError):
    """The file was read, but its main face is ambiguous or too poor to use."""


class LoginError(InputError):
    """A camera that refuses its user name or password."""


class SettingsError(SightlistError):
    """A wrong option, or a wrong line in `streams.yaml`."""


class StoreError(SightlistError):
    """A database that cannot be opened, read or written."""


def explain(problem: Any) -> str:
    """One of pydantic's errors as a phrase."""
    message: str = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return message[0].lower() + message[1:]
