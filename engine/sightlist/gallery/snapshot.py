"""A large list's templates in the cache, as arrays that every process on the machine maps.

Each row has its own checksum, which is zero for a row of zeros. So an erased person can be wiped
in place.
"""

import json
import math
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from sightlist import options
from sightlist.errors import StoreError
from sightlist.store.location import Location

_FORMAT = 2
_HEADER, ROWS, NAMES, _FIXED = "header.json", "rows", "names", "fixed"
_FIXED_ROW = np.dtype([("id", "<i8"), ("name_end", "<i8")])


@dataclass(frozen=True)
class Header:
    revision: int
    nonce: int | None
    dimensions: int
    lists: list[str]
    left_out: list[int]
    """People whom the builder had no embedding for."""
    centroids: list[float]
    format: int = _FORMAT


def code_bytes(dimensions: int) -> int:
    """Four bits for each three dimensions."""
    return math.ceil(dimensions / 6)


def row_type(dimensions: int) -> np.dtype[Any]:
    size = code_bytes(dimensions)
    return np.dtype(
        [
            ("check", "<u4"),
            ("list", "<u4"),  # from 1; 0 once wiped
            ("expires", "<f8"),  # 0 for never
            ("code", "u1", (size,)),
            ("gap", "u1", (-size % 4,)),
            ("vector", "<f4", (dimensions,)),
        ]
    )


def folder_of(location: Location) -> Path:
    return options.cache_folder() / "lists" / location.key


@contextmanager
def locked(folder: Path, purpose: str = "use", timeout: float = -1) -> Iterator[None]:
    """Of all the store's snapshots."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{purpose}.lock", timeout, mode=0o600):
        yield


class Snapshot:
    """Raises `OSError` or `ValueError` if it is missing or damaged."""

    def __init__(self, folder: Path, mode: Any = "r") -> None:
        text, _, check = (folder / _HEADER).read_bytes().rpartition(b"\n")
        fixed = (folder / _FIXED).read_bytes()
        if check != b"%d" % zlib.crc32(fixed, zlib.crc32(text)):
            raise ValueError("its header is damaged")
        if (values := json.loads(text)).get("format") != _FORMAT:
            raise ValueError("it is of another version")
        self.header, columns = Header(**values), np.frombuffer(fixed, _FIXED_ROW)
        self.ids = np.ascontiguousarray(columns["id"])
        self._bounds = np.concatenate([[0], columns["name_end"]])
        self.rows = _mapped(folder / ROWS, row_type(self.header.dimensions), mode, len(self.ids))
        self._names = _mapped(folder / NAMES, np.dtype("u1"), mode, self._bounds[-1])

    def verify(self) -> None:
        if not np.array_equal(self.rows["check"], _checks(self.rows, self._names, self._bounds)):
            raise ValueError("its rows are damaged")

    def name(self, row: int) -> str:
        return self._names[self._bounds[row] : self._bounds[row + 1]].tobytes().decode()

    def find(self, person_ids: Iterable[int]) -> NDArray[np.intp]:
        """The rows of those of them who are in it."""
        wanted = np.fromiter(person_ids, np.int64)
        rows = self.ids.searchsorted(wanted)
        inside = rows < len(self.ids)
        found: NDArray[np.intp] = rows[inside][self.ids[rows[inside]] == wanted[inside]]
        return found

    def wipe(self, rows: NDArray[np.intp]) -> None:
        for row in rows[self.rows["list"][rows] > 0].tolist():
            self.rows[row] = 0
            self._names[self._bounds[row] : self._bounds[row + 1]] = 0


def seal(draft: Path, header: Header, ids: list[int], name_ends: list[int]) -> None:
    """Once its rows and names are written."""
    fixed = np.empty(len(ids), _FIXED_ROW)
    fixed["id"], fixed["name_end"] = ids, name_ends
    fixed.tofile(draft / _FIXED)
    text = json.dumps(asdict(header)).encode()
    (draft / _HEADER).write_bytes(b"%s\n%d" % (text, zlib.crc32(fixed.data, zlib.crc32(text))))
    whole = Snapshot(draft, "r+")
    whole.rows["check"] = _checks(whole.rows, whole._names, whole._bounds)


def wipe(location: Location, person_ids: Iterable[int]) -> None:
    """Take what was erased out of this machine's snapshots of that store."""
    person_ids = list(person_ids)
    for folder in _each(location) if person_ids else ():
        try:
            snapshot = Snapshot(folder, "r+")
        except (OSError, ValueError):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            snapshot.wipe(snapshot.find(person_ids))


def discard(location: Location) -> None:
    for folder in _each(location):
        shutil.rmtree(folder, ignore_errors=True)


def _each(location: Location) -> Iterator[Path]:
    """Under their lock. What a builder left when it was killed is deleted on the way."""
    try:
        for draft in folder_of(location).glob("*.draft"):
            with suppress(Timeout), locked(draft, "build", timeout=0):
                shutil.rmtree(draft, ignore_errors=True)
        for folder in folder_of(location).glob("*.list"):
            with locked(folder):
                yield folder
    except OSError as error:
        raise StoreError(f"Cannot erase from {folder_of(location)}: {error.strerror}") from None


def _mapped(path: Path, kind: np.dtype[Any], mode: Any, count: int) -> NDArray[Any]:
    if path.stat().st_size != count * kind.itemsize:
        raise ValueError("it is cut short")
    return np.asarray(np.memmap(path, kind, mode)) if count else np.empty(0, kind)


def _checks(rows: NDArray[Any], names: NDArray[Any], bounds: NDArray[Any]) -> NDArray[Any]:
    words = rows.view("<u4").reshape(len(rows), rows.itemsize // 4)
    sums: NDArray[Any] = words[:, 1:].sum(axis=1, dtype=np.uint32)
    return sums + np.add.reduceat(names, bounds[:-1], dtype=np.uint32) if len(rows) else sums
