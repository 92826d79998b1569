"""Records that the store rejected, in private files outside it, until they are replayed."""

import errno
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import platformdirs
from pydantic import ConfigDict, TypeAdapter, ValidationError

from sightlist.results import Hit
from sightlist.store.audit_log import NewEntry
from sightlist.store.hits import NewHit, Stay
from sightlist.store.location import Location
from sightlist.store.track_counts import TrackCount

log = logging.getLogger(__name__)

RESERVE_BYTES = 32 * 2**20
_RESERVE_STEP_BYTES = 2**16
_PARTIAL_SUFFIX, _INVALID_SUFFIX = ".part", ".invalid"


@dataclass(frozen=True)
class RecordType[Record]:
    """A type's fields are the file format, so a new field needs a default."""

    suffix: str
    python_type: type[Record]

    @cached_property
    def adapter(self) -> TypeAdapter[Record]:
        config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
        return TypeAdapter(self.python_type, config=config)


class SightingUpdate(NamedTuple):
    hit_id: str
    stay: Stay


class QueuedFault(NamedTuple):
    """The arguments of `Outbox.add_fault`."""

    receivers: list[str]
    fault_json: str
    topic: str
    is_active: bool


HIT = RecordType(".hit", NewHit)
SIGHTING_UPDATE = RecordType(".sighting", SightingUpdate)
FAULT = RecordType(".fault", QueuedFault)
TRACK_COUNT = RecordType(".tracks", TrackCount)
AUDIT_ENTRY = RecordType(".audit", NewEntry)
DELIVERY_RECEIPT = RecordType(".receipt", bool)


def make_key(time: datetime, record_id: str) -> str:
    """Return a key that sorts by `time`."""
    return f"{time.astimezone(UTC):%Y%m%dT%H%M%S%f}-{record_id}"


def make_hit_key(hit: Hit) -> str:
    return make_key(hit.time, hit.id)


class Spool:
    """One file for each record. All the processes of one user on one machine share it."""

    def __init__(self, location: Location) -> None:
        self._root = _select_root(location)
        self._reserve_path = self._root / "spool.reserve"
        self.directory = self._root / f"spool-{location.key}"
        self.lock_path = self.directory.with_suffix(".lock")

    def reserve_space(self) -> None:
        """Preallocate the space that `write` uses on a full disk. Raises `OSError`.

        It takes at most half of the free space, which the store may need.
        """
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._reserve_path, "ab", opener=_open_private) as file:
            size = file.tell()
            target_size = min(RESERVE_BYTES, (size + shutil.disk_usage(self._root).free) // 2)
            if size >= target_size:
                return
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, target_size)
            else:
                file.write(bytes(target_size - size))

    def exists(self) -> bool:
        # Before Python 3.14, `Path.is_dir` and `Path.glob` raise if a parent cannot be searched.
        return os.path.isdir(self.directory)  # noqa: PTH112

    def write[Record](self, record_type: RecordType[Record], key: str, record: Record) -> None:
        """Create or replace a record, atomically and durably. Raises `OSError`."""
        content = record_type.adapter.dump_json(record)
        while True:
            try:
                return self._write_file(self._get_path(record_type, key), content)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not self._shrink_reserve():
                    raise

    def read[Record](self, record_type: RecordType[Record], key: str) -> Record | None:
        """Return None if the record is missing or invalid. Raises `OSError`."""
        path = self._get_path(record_type, key)
        with suppress(FileNotFoundError):
            try:
                return record_type.adapter.validate_json(path.read_bytes())
            except ValidationError:
                invalid_path = path.rename(path.with_suffix(_INVALID_SUFFIX))
                log.error("%s is not a valid spool record, and is not replayed.", invalid_path)
        return None

    def contains[Record](self, record_type: RecordType[Record], key: str) -> bool:
        return os.path.exists(self._get_path(record_type, key))  # noqa: PTH110 (never raises)

    def list_keys[Record](self, record_type: RecordType[Record]) -> list[str]:
        return sorted(path.stem for path in self._list_paths(record_type.suffix))

    def delete[Record](self, record_type: RecordType[Record], keys: Iterable[str]) -> None:
        for key in keys:
            self._get_path(record_type, key).unlink(missing_ok=True)

    def delete_unreadable(self) -> None:
        """Delete partial and invalid files, whose person is unknown."""
        for path in self._list_paths():
            if path.suffix in (_PARTIAL_SUFFIX, _INVALID_SUFFIX):
                path.unlink(missing_ok=True)

    def delete_older(self, cutoff: datetime) -> None:
        for path in self._list_paths():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < cutoff.timestamp():
                    path.unlink()

    def _list_paths(self, suffix: str = "") -> Iterable[Path]:
        return self.directory.glob(f"*{suffix}") if self.exists() else ()

    def _get_path[Record](self, record_type: RecordType[Record], key: str) -> Path:
        return self.directory / f"{key}{record_type.suffix}"

    def _write_file(self, path: Path, content: bytes) -> None:
        if not self.exists():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.directory.mkdir(mode=0o700, exist_ok=True)
            _sync_directory(self._root)
        descriptor, name = tempfile.mkstemp(_PARTIAL_SUFFIX, dir=self.directory)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
        _sync_directory(self.directory)

    def _shrink_reserve(self) -> bool:
        """Free a small part only, since the other writers on a full disk compete for it."""
        try:
            if size := self._reserve_path.stat().st_size:
                os.truncate(self._reserve_path, max(size - _RESERVE_STEP_BYTES, 0))
        except OSError:
            return False
        return size > 0


def _select_root(location: Location) -> Path:
    """Return `SIGHTLIST_SPOOL`, else the user's state directory, else one in the data directory."""
    if root := os.environ.get("SIGHTLIST_SPOOL"):
        return Path(root).expanduser()
    try:
        state_directory = platformdirs.user_state_path("sightlist")
    except RuntimeError:  # no home directory; every write below the null device raises `OSError`
        state_directory = Path(os.devnull, "sightlist")
    if location.folder and not _is_creatable(state_directory):
        return location.folder / "spool"
    return state_directory


def _is_creatable(directory: Path) -> bool:
    existing_path = next(filter(os.path.exists, (directory, *directory.parents)))
    return existing_path.is_dir() and os.access(existing_path, os.W_OK | os.X_OK)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync_directory(directory: Path) -> None:
    with suppress(OSError):  # some file systems do not support it
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
