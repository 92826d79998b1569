"""The engines' own speed, by precision and batch size."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

from sightlist.backends.cuda.backend import engine_loaders
from sightlist.models.graphs import Models
from sightlist.options import get_choices
from sightlist_export.cuda import NON_BLOCKING, Gpu
from sightlist_export.executor import Executor
from sightlist_export.model import Precision
from sightlist_export.profiles import Profile, Shape

_BATCHES = (1, 4, 16, 64)
_SECONDS = 0.15
_MOST_RUNS = 200


@dataclass(frozen=True)
class EngineSpeed:
    """With the input already on the device."""

    model: str
    input: str
    precision: str
    batch: int
    latency_ms: float
    """The median, of a batch that is waited for."""
    images_per_second: float
    """With batches queued back to back."""


def engine_speeds(gpu: Gpu, models: Models) -> list[EngineSpeed]:
    """Missing engines are built. The detector gets the scan of a 1080p frame."""
    with gpu.current():
        return sorted(_speeds(gpu, models), key=lambda speed: speed.model)


def _speeds(gpu: Gpu, models: Models) -> Iterator[EngineSpeed]:
    cards = models.detector.card, models.embedder.card
    profiles = Profile.holding(1, 1), Profile.square(models.embedder.card.size)
    for precision in get_choices(Precision):
        loaders = engine_loaders(gpu, models, precision)
        for card, profile, load in zip(cards, profiles, loaders, strict=True):
            if precision == "int8" and not card.int8_ranges:
                continue
            executor, (_, height, width, _) = load(profile), profile.shapes()[1]
            for batch in (size for size in _BATCHES if size <= executor.profile.batch):
                latency, period = _time(gpu, executor, (batch, height, width, 3))
                figures = round(latency * 1000, 3), round(batch / period, 1)
                yield EngineSpeed(card.name, f"{width}x{height}", precision, batch, *figures)


def _time(gpu: Gpu, executor: Executor, shape: Shape) -> tuple[float, float]:
    stream, (hosts, devices) = gpu.cuda.Stream(NON_BLOCKING), executor.allocate(shape)
    gpu.cuda.memset_d8_async(devices[0], 128, hosts[0].nbytes, stream)

    def timed(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            executor.enqueue(int(devices[0]), [int(buffer) for buffer in devices[1:]], stream)
        stream.synchronize()
        return (time.perf_counter() - start) / runs

    timed(1)  # the first run of a shape sets it up
    runs = min(max(int(_SECONDS / timed(1)), 1), _MOST_RUNS)
    return statistics.median(timed(1) for _ in range(runs)), timed(runs)
