"""Each camera's observed false-alert rate: rejected hits per searched track."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sightlist.delivery.events import Fault
from sightlist.errors import StoreError
from sightlist.results import Interval
from sightlist.store import settings
from sightlist.store.database import Database
from sightlist.store.track_counts import ReviewedDay, read_reviewed_days
from sightlist_calibration.monitoring import DailyCounts, compute_count_bounds, is_rate_exceeded

log = logging.getLogger(__name__)

_WINDOW = timedelta(days=30)
_MIN_REFRESH_SECONDS = 2.0
_MAX_QUERY_TIME_FRACTION = 0.02


@dataclass(frozen=True)
class ObservedFalseAlerts:
    """All counts are of one period: from `since`, at most 30 days ago, until now."""

    since: datetime
    track_count: int
    expected_count: float
    """False alerts, at the rates that were configured, if all tracks were of strangers."""
    rejected_count: int
    pending_count: int
    rate: Interval
    """Rejected hits per track. The upper bound counts every pending hit as false."""
    is_over_rate: bool


class FalseAlertMonitor:
    def __init__(self, database: Database, open_faults: Iterable[Fault]) -> None:
        """`open_faults` are those of an earlier run, which stay open until the first refresh."""
        self.observations: dict[str, ObservedFalseAlerts] = {}
        self.faults = {str(f.stream): f.detail for f in open_faults if f.kind == "false_alerts"}
        """The detail of each stream that is over its rate."""
        self._database, self._query_seconds = database, 0.0

    def refresh(self) -> None:
        """Raises `StoreError`."""
        start = time.perf_counter()
        with self._database.read() as connection:
            since = max(datetime.now(UTC) - _WINDOW, settings.get_retention_cutoff(connection))
            days = read_reviewed_days(connection, since)
        self._query_seconds = time.perf_counter() - start
        observations = {
            stream: _summarize_days(stream_days, was_over_rate=stream in self.faults)
            for stream, stream_days in _group_by_stream(days).items()
        }
        self.observations = observations
        faults = {k: _describe_fault(v) for k, v in observations.items() if v.is_over_rate}
        for stream in faults.keys() - self.faults.keys():
            log.warning("%s: %s.", stream, faults[stream])
        self.faults = faults

    def refresh_periodically(self, ended: threading.Event) -> None:
        """Reviews can come from any process. The interval grows with the cost of the query."""
        while not ended.wait(
            max(self._query_seconds / _MAX_QUERY_TIME_FRACTION, _MIN_REFRESH_SECONDS)
        ):
            with suppress(StoreError):  # which the run reports
                self.refresh()


def _group_by_stream(days: Iterable[ReviewedDay]) -> dict[str, list[ReviewedDay]]:
    groups = defaultdict(list)
    for day in days:
        groups[day.stream].append(day)
    return groups


def _summarize_days(days: Sequence[ReviewedDay], was_over_rate: bool) -> ObservedFalseAlerts:
    track_count = sum(day.track_count for day in days)
    rejected_count = sum(day.rejected_count for day in days)
    pending_count = sum(day.pending_count for day in days)
    estimates = rejected_count, *compute_count_bounds(rejected_count, pending_count)
    counts = [DailyCounts(d.expected_count, d.rejected_count, d.pending_count) for d in days]
    return ObservedFalseAlerts(
        since=days[0].start_time,
        track_count=track_count,
        expected_count=float(f"{sum(day.expected_count for day in days):.3g}"),
        rejected_count=rejected_count,
        pending_count=pending_count,
        rate=Interval(*(float(f"{min(value / track_count, 1):.3g}") for value in estimates)),
        is_over_rate=is_rate_exceeded(counts, was_over_rate),
    )


def _describe_fault(observed: ObservedFalseAlerts) -> str:
    return (
        f"it is over its false-alert rate. Since {observed.since:%Y-%m-%d}, reviewers rejected "
        f"{observed.rejected_count:,} hits in {observed.track_count:,} tracks, against "
        f"{observed.expected_count:g} expected. Run `sightlist calibrate` and `people audit`"
    )
