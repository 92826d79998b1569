"""The CPU backend."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import cast

import cv2

from sightlist.arrays import Floats, Image
from sightlist.backends.base import Candidates, Crop, Search
from sightlist.backends.cpu.network import Runs
from sightlist.backends.cpu.resample import resample
from sightlist.timing import StageClock, cores
from sightlist.video.frame import View
from sightlist_export.cuda import Gpu

_WARM_COPIES = 4


class CpuBackend:
    """One batch a core, one item at a time: on a CPU that is as fast as a batched tensor."""

    batch_size = 4
    interval = 0.0
    gpu: Gpu | None = None

    def __init__(
        self, description: str, scanner: Runs, close_up: Runs, embedder: Runs, clock: StageClock
    ) -> None:
        cv2.setNumThreads(1)  # the pool already has a thread on each core
        self.description, self.depth, self._clock = description, cores(), clock
        self._scanner, self._close_up, self._embedder = scanner, close_up, embedder
        self._pool = ThreadPoolExecutor(self.depth, "sightlist-cpu")

    def warm_up(self) -> None:
        copies = min(self.depth, _WARM_COPIES)
        networks = [self._scanner, *[self._embedder, self._close_up] * copies]
        list(self._pool.map(lambda network: network.prepare(copies), networks))

    def detect(self, searches: Sequence[Search]) -> Future[list[Candidates]]:
        return self._submit("detect", self._detect, searches)

    def crop(self, views: Sequence[View]) -> Future[list[Crop]]:
        return self._submit("align", _crop, views)

    def embed(self, crops: Sequence[Crop]) -> Future[list[Floats]]:
        return self._submit("embed", self._embed, crops)

    def download(self, items: Sequence[Crop | View]) -> Future[list[Image]]:
        return self._submit("download", _download, items)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit[Item, Result](
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Future[list[Result]]:
        def run() -> list[Result]:
            with self._clock.stage(stage):
                return [work(item) for item in items]

        return self._pool.submit(run)

    def _detect(self, search: Search) -> Candidates:
        network = self._close_up if search.close_up else self._scanner
        if search.recurs:
            network = network.sized((search.view.height, search.view.width))
        with network.run(resample(search.view)) as (scores, offsets):
            return Candidates.above(search.min_score, scores, offsets)

    def _embed(self, crop: Crop) -> Floats:
        with self._embedder.run(cast(Image, crop.pixels)) as (embedding,):
            return embedding.copy()


def _crop(view: View) -> Crop:
    image = resample(view)
    margin = view.width // 4
    middle = image[margin:-margin, margin:-margin]
    blue, green, red = cv2.split(middle)
    colour = cv2.norm(blue, green, cv2.NORM_L1) + cv2.norm(green, red, cv2.NORM_L1)
    grey = cv2.cvtColor(middle, cv2.COLOR_BGR2GRAY)
    edges = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item()
    return Crop(image, edges / max(cv2.meanStdDev(grey)[1].item(), 1.0), colour / grey.size)


def _download(item: Crop | View) -> Image:
    return resample(item) if isinstance(item, View) else cast(Image, item.pixels)
