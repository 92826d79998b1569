"""One listed person, as they are searched for."""

import zlib
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Floats
from sightlist.lists import DEFAULT_LIST

type EntryKey = int | str
"""A stored person's id, or the name of a guest, who has no id."""


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    vector: Floats
    person_id: int | None
    """In the store; None for someone who is listed for one run only."""
    list: str = DEFAULT_LIST
    expires: datetime | None = None
    merged_guest_name: str | None = None
    """The key of the guest whose faces the template includes."""

    @property
    def key(self) -> EntryKey:
        return self.name if self.person_id is None else self.person_id


def hash_person_ids[Ids: (int, NDArray[np.int64])](person_ids: Ids) -> Ids:
    """Fibonacci hashing to 31 bits. The lowest hashes are an even sample of any range of ids."""
    return person_ids * 1327217885 % 2**31


def hash_key(key: EntryKey) -> int:
    return hash_person_ids(key if isinstance(key, int) else zlib.crc32(key.encode()))
