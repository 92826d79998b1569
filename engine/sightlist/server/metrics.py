"""A run's figures in Prometheus's format. No listed person is named in them."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from operator import attrgetter

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from sightlist.alerts.false_alerts import ObservedFalseAlerts
from sightlist.operation import Operation
from sightlist.options import get_choices
from sightlist.status import State, StreamStatus
from sightlist.timing import Delays

_COUNTS = {
    "frames": ("frames", "Frames received."),
    "analysed": ("frames_analysed", "Frames analysed."),
    "dropped": ("frames_dropped", "Frames that were due, and given up under overload."),
    "damaged": ("frames_damaged", "Frames that arrived damaged."),
    "reconnects": ("reconnects", "Connections after the first."),
    "tracks": ("tracks", "Faces that came and went."),
    "hits": ("hits", "Hits announced."),
}
_FALSE_ALERT_GAUGES = {
    "track_count": ("review_period_tracks", "Tracks searched in the review period."),
    "expected_count": ("false_alerts_expected", "In the review period, at the configured rate."),
    "rejected_count": ("hits_rejected", "Hits of the review period that were rejected."),
    "pending_count": ("hits_pending", "Hits of the review period that are not reviewed."),
    "rate.value": ("false_alert_ratio", "Rejected hits per track."),
    "rate.low": ("false_alert_ratio_low", "Its lower 95% bound."),
    "rate.high": ("false_alert_ratio_high", "Its upper 95% bound, if pending hits are false."),
    "is_over_rate": ("false_alert_rate_exceeded", "1 if clearly over the configured rate."),
}


def render(operation: Operation) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Run(operation))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Run(Collector):
    def __init__(self, operation: Operation) -> None:
        self._operation = operation

    def collect(self) -> Iterator[Metric]:
        usage, summary = self._operation.watch.usage(), self._operation.watch.summary
        yield from _of_streams(summary.streams)
        observations = self._operation.false_alerts.observations
        yield from _collect_false_alerts(summary.streams, observations)
        yield _counter("stage_cpu_seconds", "Processor time.", "stage", usage.stage_seconds)
        delays = HistogramMetricFamily(
            "sightlist_stage_latency_seconds", "A live frame's time in a stage.", labels=["stage"]
        )
        for stage, (*counts, total) in usage.delays.items():
            edges = *map(str, Delays.EDGES), "+Inf"
            delays.add_metric([stage], list(zip(edges, accumulate(counts), strict=True)), total)
        yield delays

        receivers = self._operation.dispatcher.statuses()
        waiting = {r.name: float(r.waiting) for r in receivers}
        yield _gauge("outbox_depth", "Messages not yet delivered.", "receiver", waiting)
        delivered = {r.name: float(r.delivered) for r in receivers}
        yield _counter("delivered", "Messages delivered.", "receiver", delivered)
        up = {r.name: float(not r.error) for r in receivers}
        yield _gauge("receiver_up", "0 if the last attempt failed.", "receiver", up)
        yield GaugeMetricFamily("sightlist_store_up", "0 if it fails.", not usage.store_error)
        yield GaugeMetricFamily(
            "sightlist_gpu_fault",
            "1 if a GPU extra is installed but the GPU is unusable.",
            bool(self._operation.watch.gpu_error),
        )
        yield GaugeMetricFamily("sightlist_hits_unstored", "Announced, not stored.", usage.unstored)


def _of_streams(streams: list[StreamStatus]) -> Iterator[Metric]:
    for field, (name, text) in _COUNTS.items():
        yield _counter(name, text, "stream", {s.name: getattr(s, field) for s in streams})
    states = GaugeMetricFamily(
        "sightlist_camera_state", "1 for its present state.", labels=["stream", "state"]
    )
    for stream in streams:
        for state in get_choices(State):
            states.add_metric([stream.name, state], stream.state == state)
    yield states
    poor = {s.name: s.health.poor_share for s in streams if s.health}
    yield _gauge("poor_tracks_ratio", "Recent tracks too poor to judge.", "stream", poor)


def _collect_false_alerts(
    streams: list[StreamStatus], observations: Mapping[str, ObservedFalseAlerts]
) -> Iterator[Metric]:
    observed_streams = [stream.name for stream in streams if stream.name in observations]
    for attribute, (name, text) in _FALSE_ALERT_GAUGES.items():
        values = {key: float(attrgetter(attribute)(observations[key])) for key in observed_streams}
        yield _gauge(name, text, "stream", values)


def _counter(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"sightlist_{name}", text, labels=[label]), values)


def _gauge(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"sightlist_{name}", text, labels=[label]), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: dict[str, float]) -> Metric:
    for key, value in values.items():
        family.add_metric([key], value)
    return family
