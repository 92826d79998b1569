"""Make a sighting's hit, and keep its record up to date."""

import math
import uuid
from collections.abc import Sequence

from sightlist.alerts import links
from sightlist.alerts.handover import SAVE_INTERVAL_SECONDS, Handover
from sightlist.alerts.ledger import Ledger
from sightlist.alerts.sightings import Sighting
from sightlist.camera import Camera
from sightlist.pipeline.engine import Engine
from sightlist.results import Hit
from sightlist.store.hits import Stay
from sightlist.video import photos
from sightlist.video.redaction import redact_snapshot


class Recorder:
    """For one camera."""

    def __init__(
        self,
        engine: Engine,
        ledger: Ledger,
        run: uuid.UUID,
        camera: Camera,
        handover: Handover | None,
    ) -> None:
        self._handover = handover
        self._engine, self._ledger, self._run, self._camera = engine, ledger, run, camera
        self._saved: dict[Sighting, tuple[str, float]] = {}

    async def begin(self, sighting: Sighting, scene: bytes | None) -> None:
        look, stream, recorder = sighting.look, self._camera.stream, self._camera.recorder
        if self._handover and (earlier := await self._handover.continued_by(sighting)):
            self._saved[sighting] = earlier, -math.inf
            return
        key = stream, look.moment.frame, sighting.track.id, sighting.entry.key
        hit = Hit(
            id=str(uuid.uuid5(self._run, repr(key))),
            stream=stream,
            track=sighting.track.id,
            person=sighting.entry.name,
            score=round(sighting.score, 4),
            threshold=sighting.threshold,
            time=look.moment.time,
            offset=round(look.moment.offset, 3),
            frame=look.moment.frame,
            box=look.moment.in_source(look.box),
            stored=True,
            person_id=sighting.entry.person_id,
            list=sighting.entry.list,
            link=links.link(recorder, stream, look.moment.time) if recorder else None,
        )
        (image,) = await self._engine.download([look.crop])
        self._ledger.add(hit, photos.encode(redact_snapshot(image), ".jpg"), scene)
        self._saved[sighting] = hit.id, look.moment.offset

    def update(self, current: Sequence[Sighting], settle: bool) -> None:
        """Save what has changed: now and then while a sighting is `current`, or now to `settle`."""
        for sighting, (hit_id, saved) in list(self._saved.items()):
            seen, over = sighting.seen, sighting not in current
            if seen.offset - saved > (0 if over or settle else SAVE_INTERVAL_SECONDS):
                box = seen.in_source(sighting.box)
                stay = Stay(
                    seen.time,
                    round(seen.offset + sighting.earlier, 3),
                    round(sighting.best_score, 4),
                    box,
                    sighting.poster,
                )
                self._ledger.extend(hit_id, stay)
                self._saved[sighting] = hit_id, seen.offset
            if over:
                del self._saved[sighting]
