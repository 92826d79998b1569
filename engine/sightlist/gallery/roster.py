"""A gallery, and what it takes to keep it true to the store."""

import heapq
from collections.abc import Collection
from datetime import UTC, datetime

from sightlist.gallery.compressed import Compressed
from sightlist.gallery.entries import Guests, entry_of
from sightlist.gallery.entry import Entry, EntryKey
from sightlist.gallery.index import Gallery
from sightlist.store.templates import Revision


class Roster:
    def __init__(
        self, gallery: Gallery, guests: Guests, revision: Revision, base: Compressed | None = None
    ) -> None:
        self.gallery, self.revision = gallery, revision
        self._guest_entries = {name: entry_of(name, media) for name, media in guests.items()}
        self._merged_guest_names: dict[int, str] = {}
        """By the id of each stored person whose template includes a guest's faces."""
        self._exact_ids: set[int] = set()
        """The stored people in the gallery's exact part."""
        self._due: list[tuple[datetime, int]] = []
        """A heap of expiries, which may also hold some that have since been changed."""
        gallery.base = base
        gallery.update(list(self._guest_entries.values()), [])

    @property
    def exact(self) -> int:
        return len(self._exact_ids)

    def holding(self, person_ids: Collection[int]) -> list[int]:
        base = self.gallery.base
        return [key for key in person_ids if key in self._exact_ids] + (
            base.holding(person_ids) if base else []
        )

    def replace(self, person_ids: Collection[int], stored: list[Entry]) -> None:
        """Replace the entries of `person_ids` with `stored`. Ids not in `stored` are removed."""
        if self.gallery.base:
            self.gallery.base.remove(person_ids)
        merged_before = set(self._merged_guest_names.values())
        self._exact_ids.difference_update(person_ids)
        for person_id in person_ids:
            self._merged_guest_names.pop(person_id, None)
        for entry in stored:
            self._exact_ids.add(person_id := entry.person_id or 0)
            if entry.merged_guest_name:
                self._merged_guest_names[person_id] = entry.merged_guest_name
            if entry.expires:
                heapq.heappush(self._due, (entry.expires, person_id))
        merged = set(self._merged_guest_names.values())
        removed_keys: list[EntryKey] = [*person_ids, *(merged - merged_before)]
        restored = [self._guest_entries[name] for name in merged_before - merged]
        self.gallery.update(stored + restored, removed_keys)

    def expire(self) -> None:
        now, expired = datetime.now(UTC), set()
        base_changed = self.gallery.base and self.gallery.base.expire(now.timestamp())
        while self._due and self._due[0][0] <= now:
            expires, key = heapq.heappop(self._due)
            entry = self.gallery.get(key)
            if entry and entry.expires == expires:
                expired.add(key)
        if expired or base_changed:
            self.replace(expired, [])
