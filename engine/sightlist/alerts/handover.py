"""Go on with a camera's sightings where another pipeline left off, so that nobody alerts twice."""

import asyncio
import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sightlist.alerts.sightings import Sighting, distance
from sightlist.camera import Camera
from sightlist.errors import StoreError
from sightlist.store.hits import Hits

SAVE_INTERVAL_SECONDS = 5.0
"""How often an open sighting is saved, and so how stale its record can be after a crash."""
_MAX_DOWNTIME_SECONDS = 40.0
_FIRST_MATCH_SECONDS = 3.0  # from the first frame to the match of a face that is in it
_IN_VIEW_SECONDS = 1.0
_PATIENCE = 2.0


class Interruption(NamedTuple):
    """When a camera's previous pipeline stopped analyzing it."""

    time: datetime
    is_flushed: bool
    """It saved its open sightings as it stopped."""


class Handover:
    def __init__(self, hits: Hits, camera: Camera, interruption: Interruption) -> None:
        self._hits, self._camera = hits, camera
        staleness_seconds = 0 if interruption.is_flushed else SAVE_INTERVAL_SECONDS
        self._in_view_since = interruption.time - timedelta(
            seconds=_IN_VIEW_SECONDS + staleness_seconds
        )
        self._began = datetime.now(UTC)
        self._taken: set[str] = set()

    async def continued_by(self, sighting: Sighting) -> str | None:
        """The id of the hit that this sighting already has. In doubt, it gets its own.

        A sighting continues within `cooldown`, or if the person was in view both when the
        previous pipeline stopped and when this one started.
        """
        moment, cooldown = sighting.look.moment, self._camera.cooldown
        if not cooldown or moment.offset > max(cooldown, _FIRST_MATCH_SECONDS):
            return None
        since = moment.time - timedelta(seconds=cooldown)
        if moment.offset <= _FIRST_MATCH_SECONDS:
            earliest = since - timedelta(seconds=_MAX_DOWNTIME_SECONDS)
            since = min(since, max(self._in_view_since, earliest))
        query = asyncio.to_thread(self._hits.stays, self._camera.stream, sighting.entry.key, since)
        try:
            async with asyncio.timeout(_PATIENCE):
                stays = await query
        except (TimeoutError, StoreError):
            return None
        box = moment.in_source(sighting.box)
        gaps = {key: (moment.time - stay.last_seen).total_seconds() for key, stay in stays.items()}
        widths = {
            key: distance(stay.last_box, box, gaps[key], stay.poster)
            for key, stay in stays.items()
            if key not in self._taken and stay.last_seen < self._began + timedelta(seconds=1)
        }
        nearest = min(widths, key=widths.__getitem__, default=None)
        if nearest is None or widths[nearest] == math.inf:
            return None
        self._taken.add(nearest)
        sighting.best_score = max(sighting.best_score, stays[nearest].best_score)
        sighting.earlier = stays[nearest].last_offset + gaps[nearest] - moment.offset
        return nearest
