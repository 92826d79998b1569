"""Whether a camera that is online is also of any use."""

import math
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

import numpy as np

from sightlist.gallery.entries import grade_of
from sightlist.status import Health
from sightlist.store.track_counts import TrackCount
from sightlist.tracking.tracker import Track

_RECENT_TRACKS = 200
_GLIMPSE = 0.5  # seconds: a shorter track is the detector's doubt more often than a person
_POOR = 0.2
_HOURS = 24
_SHORTEST_WATCH = 10.0
_FLUSH_SECONDS = 15.0


class TrackCounter:
    """Counts one run's searched tracks by UTC day: the denominator of the false-alert rate."""

    def __init__(
        self, run_id: uuid.UUID, stream: str, rate: float, save: Callable[[TrackCount], None]
    ) -> None:
        now = datetime.now(UTC)
        self._count = TrackCount(str(run_id), stream, now, _get_day_end(now), 0, rate)
        self._save, self._is_dirty, self._flush_deadline = save, False, 0.0
        self._counted_ids: dict[Track, int] = {}

    def update(self, searched_tracks: Iterable[Track], ended_tracks: Iterable[Track]) -> None:
        """Count a track at its first search, and again when an identity switch changes its id."""
        for track in searched_tracks:
            if track.template and self._counted_ids.get(track) != track.id:
                self._counted_ids[track] = track.id
                self._increment(track.seen.time)
        for track in ended_tracks:
            self._counted_ids.pop(track, None)

    def _increment(self, timestamp: datetime) -> None:
        if timestamp >= self._count.end_time:
            self.flush()
            end_time = _get_day_end(timestamp)
            self._count = self._count._replace(
                start_time=end_time - timedelta(1), end_time=end_time, track_count=0
            )
        self._count = self._count._replace(track_count=self._count.track_count + 1)
        self._is_dirty = True

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._flush_deadline:
            self.flush()

    def flush(self) -> None:
        if self._is_dirty:
            self._is_dirty, self._flush_deadline = False, time.monotonic() + _FLUSH_SECONDS
            self._save(self._count)


def _get_day_end(timestamp: datetime) -> datetime:
    return timestamp.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(1)


class Survey:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._tracks: deque[tuple[float, bool]] = deque(maxlen=_RECENT_TRACKS)
        self._searched: dict[int, int] = {}
        """Tracks by the hour of the source."""

    def add(self, track: Track) -> None:
        """One that has ended."""
        if track.template:
            hour = int(track.seen.offset // 3600)
            self._searched[hour] = self._searched.get(hour, 0) + 1
        # A face that is too small is never confirmed. But unlike a pattern on a wall, it moves.
        moved = math.dist(track.box.centre, track.first_box.centre) > track.largest
        if (track.confirmed or moved) and track.seen.offset - track.began >= _GLIMPSE:
            poor = not track.template or grade_of(track.template.looks).quality < _POOR
            self._tracks.append((track.largest, poor))

    def health(self, offset: float) -> Health | None:
        if not self._tracks:
            return None
        first = max(int(offset // 3600) - _HOURS, 0)
        self._searched = {hour: count for hour, count in self._searched.items() if hour >= first}
        hourly = sum(self._searched.values()) / max(offset - 3600 * first, _SHORTEST_WATCH) * 3600
        sizes, poor = np.array(self._tracks).T
        small, usual, large = np.percentile(sizes, (10, 50, 90)).round().astype(int).tolist()
        return Health(
            tracks=len(sizes),
            face_px=(small, usual, large),
            poor_share=round(float(poor.mean()), 3),
            tracks_an_hour=round(hourly, 1),
            false_alerts_a_day=float(f"{24 * hourly * self._rate:.2g}"),
        )
