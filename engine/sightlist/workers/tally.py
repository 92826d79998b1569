"""Add up what a succession of pipelines report."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from sightlist.alerts.handover import Interruption
from sightlist.camera import Camera
from sightlist.pipeline.run import Usage
from sightlist.status import State, StreamStatus

log = logging.getLogger(__name__)

TRIES = 3
"""A file that was being read at so many deaths is given up."""
DONE = ("finished", "failed")
_COUNTS = ("frames", "analysed", "dropped", "damaged", "reconnects", "tracks", "looks")


class History:
    """A run's streams, each as it was when it last left a pipeline. Its owner holds a lock."""

    def __init__(self) -> None:
        self.cameras: dict[str, Camera] = {}
        self._earlier: dict[str, StreamStatus] = {}
        self._interruptions: dict[str, Interruption] = {}
        self._deaths: Counter[str] = Counter()

    def update(self, cameras: Iterable[Camera]) -> list[str]:
        """Gives the streams that were changed or removed. A changed one is counted afresh."""
        before, self.cameras = self.cameras, {camera.stream: camera for camera in cameras}
        ended = [name for name, camera in before.items() if self.cameras.get(name) != camera]
        for name in ended:
            self._earlier[name] = StreamStatus(name)
            del self._deaths[name]
            if name in self.cameras:
                self._interruptions[name] = Interruption(datetime.now(UTC), is_flushed=True)
            else:
                self._interruptions.pop(name, None)
        self._earlier = {k: status for k, status in self._earlier.items() if k in self.cameras}
        return ended

    def statuses(self, latest: Iterable[StreamStatus]) -> list[StreamStatus]:
        """Of every stream, given what the present pipelines report."""
        present = {status.name: status for status in latest}
        return [self._continued(name, present.get(name)) for name in self.cameras]

    def keep(
        self, name: str, latest: Iterable[StreamStatus], report_time: datetime
    ) -> StreamStatus:
        """The stream leaves the pipeline whose last report, at `report_time`, was `latest`."""
        own = next((status for status in latest if status.name == name), None)
        if name not in self._interruptions or (own and own.analysed):
            self._interruptions[name] = Interruption(report_time, is_flushed=False)
        self._earlier[name] = replace(self._continued(name, own))
        return self._earlier[name]

    def mourn(self, name: str, error: str) -> None:
        """After `keep`, if that pipeline died."""
        if (status := self._continued(name, None)).state in DONE:
            return
        if self.cameras[name].repeatable and status.state not in ("waiting", "stopped"):
            self._deaths[name] += 1
        state: State = "failed" if self._deaths[name] >= TRIES else "waiting"
        self._earlier[name] = replace(status, state=state, error=error, node=None)
        if state == "failed":
            log.error("%s: %s. It is given up after %d tries.", name, error, TRIES)

    def unfinished(self) -> list[Camera]:
        done = {name for name, status in self._earlier.items() if status.state in DONE}
        return [camera for name, camera in self.cameras.items() if name not in done]

    def resumed(self, cameras: Iterable[Camera]) -> dict[str, Interruption]:
        """Those that a pipeline has had before."""
        return {
            c.stream: self._interruptions[c.stream]
            for c in cameras
            if c.stream in self._interruptions
        }

    def _continued(self, name: str, latest: StreamStatus | None) -> StreamStatus:
        """A camera's counts run on through a restart. A file's start again, as the file does."""
        before = self._earlier.get(name)
        if not (before and latest) or self.cameras[name].repeatable:
            return latest or before or StreamStatus(name)
        return replace(latest, **{k: getattr(before, k) + getattr(latest, k) for k in _COUNTS})


def added(parts: Sequence[Usage], streams: list[StreamStatus], unstored_count: int = 0) -> Usage:
    stages = {stage for part in parts for stage in part.stage_seconds}
    return Usage(
        streams,
        sum(part.cpu_seconds for part in parts),
        {stage: sum(part.stage_seconds.get(stage, 0) for part in parts) for stage in stages},
        unstored_count,
        next((part.store_error for part in parts if part.store_error), None),
        {
            stage: np.sum([p.delays[stage] for p in parts if stage in p.delays], axis=0).tolist()
            for stage in {stage for part in parts for stage in part.delays}
        },
    )
