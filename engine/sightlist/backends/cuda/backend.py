"""The CUDA backend."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

from sightlist.arrays import Floats, Image
from sightlist.backends.base import Candidates, Crop, Search
from sightlist.backends.cuda import batches
from sightlist.backends.cuda.kernels import Kernels
from sightlist.backends.cuda.lane import Lane, Shared
from sightlist.backends.cuda.memory import Memory
from sightlist.models.detection import CLOSE_UP
from sightlist.models.graphs import Models
from sightlist.timing import StageClock
from sightlist.video.frame import View
from sightlist_export.card import AnyCard
from sightlist_export.cuda import NON_BLOCKING, Gpu
from sightlist_export.engines import Recipe
from sightlist_export.executor import Executor
from sightlist_export.gate import Gate
from sightlist_export.model import Model, Precision
from sightlist_export.profiles import Profile

_DEPTH = 2


class _Lanes:
    """The lanes of one kind of work, each with a thread to wait for it."""

    def __init__(
        self, shared: Shared, clock: StageClock, load: Callable[[Profile], Executor]
    ) -> None:
        self._gpu, self._clock = shared.gpu, clock
        self._pool = ThreadPoolExecutor(_DEPTH, "sightlist-cuda")
        self._free: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        for _ in range(_DEPTH):
            self._free.put(Lane(shared, load))

    def submit[Item, Result](
        self,
        stage: str,
        work: Callable[[Lane, Sequence[Item]], list[Result]],
        items: Sequence[Item],
    ) -> Future[list[Result]]:
        return self._pool.submit(self._run, stage, work, items)

    def load(self, profile: Profile) -> None:
        for _ in range(_DEPTH):  # they take turns
            self._run("load", lambda lane, _: [lane.executor(profile)], [profile])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        while not self._free.empty():
            self._free.get()

    def _run[Item, Result](
        self,
        stage: str,
        work: Callable[[Lane, Sequence[Item]], list[Result]],
        items: Sequence[Item],
    ) -> list[Result]:
        lane, results = self._free.get(), None
        try:
            with self._clock.stage(stage), self._gpu.current():
                try:
                    results = work(lane, items) if items else []
                    return results
                finally:
                    lane.release(failed=results is None)
        finally:
            self._free.put(lane)


class CudaBackend:
    """Scans, close-ups, crops and embeddings have two streams each, and uploads one. So while one
    batch runs, the next is being uploaded and the last is being embedded."""

    batch_size = 64
    depth = _DEPTH
    interval = 0.003

    def __init__(self, gpu: Gpu, models: Models, precision: Precision, clock: StageClock) -> None:
        self.description = f"TensorRT {gpu.trt.__version__} on {gpu.name} ({precision})"
        self.gpu: Gpu | None = gpu
        self._gpu, self._side = gpu, models.embedder.card.size
        detector, embedder = engine_loaders(gpu, models, precision)
        with gpu.current():
            self._memory = Memory(gpu.cuda)
            shared = Shared(gpu, Kernels(gpu), self._memory, gpu.cuda.Stream(NON_BLOCKING))
            self._scans, self._close_ups, self._pixels, self._embeddings = self._all = [
                _Lanes(shared, clock, load) for load in (detector, detector, detector, embedder)
            ]

    def warm_up(self) -> None:
        self._scans.load(Profile.holding(1, 1))
        self._close_ups.load(Profile.square(CLOSE_UP))
        self._embeddings.load(Profile.square(self._side))

    def detect(self, searches: Sequence[Search]) -> Future[list[Candidates]]:
        close = all(search.close_up for search in searches)
        return (self._close_ups if close else self._scans).submit(
            "detect", batches.detect, searches
        )

    def crop(self, views: Sequence[View]) -> Future[list[Crop]]:
        return self._pixels.submit("align", partial(batches.crop, self._memory), views)

    def embed(self, crops: Sequence[Crop]) -> Future[list[Floats]]:
        return self._embeddings.submit("embed", batches.embed, crops)

    def download(self, items: Sequence[Crop | View]) -> Future[list[Image]]:
        return self._pixels.submit("download", batches.download, items)

    def close(self) -> None:
        with self._gpu.current():
            for lanes in self._all:
                lanes.close()
            self._memory.close()


def engine_loaders(
    gpu: Gpu, models: Models, precision: Precision
) -> list[Callable[[Profile], Executor]]:
    """For the detector and the embedder. A missing engine is built and gated first."""

    def index_of(model: Model[AnyCard]) -> int:
        return models.distinct.index(model)

    @cache
    def every() -> list[Gate]:
        from sightlist.exporting.gates import gates_at_hand

        return gates_at_hand(models)

    @cache
    def recipe(index: int, profile: Profile) -> Recipe:
        return Recipe(gpu, models.distinct[index], precision, profile)

    def load(index: int, profile: Profile) -> Executor:
        return recipe(index, profile).load(lambda: every()[index])

    def detector(profile: Profile) -> Executor:
        return load(index_of(models.landmarks if profile.fixed else models.detector), profile)

    return [detector, partial(load, index_of(models.embedder))]
