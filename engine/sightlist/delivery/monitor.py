"""Turn a run's state into faults that begin and end."""

import math
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sightlist.delivery.events import Fault, FaultKind
from sightlist.pipeline.run import Usage
from sightlist.status import FilterError

_GRACE = {"camera": 5.0}  # seconds: a camera that is back at once is not worth waking anyone for
_AGGREGATE_KINDS = ("filter", "receiver")
"""One such fault covers several names, so a changed detail is announced again."""
_MAX_FILTER_DETAILS = 20
_LOW_DISK, _ENOUGH_DISK = 100e6, 200e6

_Key = tuple[FaultKind, str | None]


class Monitor:
    def __init__(self, data: Path | None) -> None:
        self.active: dict[_Key, Fault] = {}
        self._data = data
        self._since: dict[_Key, float] = {}

    def check(
        self,
        usage: Usage,
        config_error: str | None,
        gpu_error: str | None,
        filter_errors: Iterable[FilterError],
        receiver_error: str | None,
        false_alert_errors: Mapping[str, str],
        last: bool,
    ) -> Iterator[Fault]:
        """What has begun or ended since the last call."""
        now, present = time.monotonic(), dict(self._conditions(usage, config_error, gpu_error))
        present |= _group_filter_errors(filter_errors)
        present |= {("false_alerts", name): detail for name, detail in false_alert_errors.items()}
        if receiver_error:
            present["receiver", None] = receiver_error
        self._since = {key: self._since.get(key, now) for key in present}
        unsure = {s.name for s in usage.streams if s.state not in ("running", "finished")}
        failed = {s.name for s in usage.streams if s.state == "failed"}
        active = dict(self.active)
        for key, detail in present.items():
            lasting = now - self._since[key] >= _GRACE.get(key[0], 0) or key[1] in failed
            changed = key[0] in _AGGREGATE_KINDS and key in active and active[key].detail != detail
            if (key not in active or changed) and lasting:
                active[key] = Fault(*key, active=True, detail=detail)
                yield active[key]
        for key in [key for key in active if key not in present and key[1] not in unsure]:
            if not last:
                yield Fault(*key, active=False, detail=active.pop(key).detail)
        self.active = active

    def _conditions(
        self, usage: Usage, config_error: str | None, gpu_error: str | None
    ) -> Iterator[tuple[_Key, str]]:
        for stream in usage.streams:
            if stream.error and stream.state in ("down", "waiting", "failed"):
                yield ("camera", stream.name), stream.error
            if stream.overloaded:
                yield ("overload", stream.name), "it is losing frames to overload"
            if stream.lossy:
                yield ("damage", stream.name), "its video arrives damaged"
        if usage.store_error:
            yield ("store", None), usage.store_error
        if config_error:
            yield ("config", None), config_error
        if gpu_error:
            yield ("gpu", None), gpu_error
        with suppress(OSError):
            free = shutil.disk_usage(self._data).free if self._data else math.inf
            if free < (_ENOUGH_DISK if ("disk", None) in self.active else _LOW_DISK):
                yield ("disk", None), f"{free / 1e6:.0f} MB are free in the data folder"


def _group_filter_errors(errors: Iterable[FilterError]) -> dict[_Key, str]:
    """One fault for each camera, and one for all receivers."""
    details: dict[_Key, list[str]] = {}
    for error in errors:
        detail = error.detail if error.stream else str(error)
        details.setdefault(("filter", error.stream), []).append(detail)
    return {key: " ".join(parts[:_MAX_FILTER_DETAILS]) for key, parts in details.items()}
