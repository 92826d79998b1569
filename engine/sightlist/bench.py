"""How fast this machine runs the main job."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

from sightlist.api import Sightlist
from sightlist.backends.cuda.speed import EngineSpeed, engine_speeds
from sightlist.camera import Camera, cameras_of
from sightlist.errors import InputError
from sightlist.pipeline.run import Watch
from sightlist.status import Latency, Summary
from sightlist.video import address

_LOAD = 0.7
_MAX_LIVE = 256


@dataclass(frozen=True)
class Report:
    backend: str
    decoders: list[str]
    streams: int
    frames: int
    analysed: int
    hits: int
    frames_per_second: float
    cpu_ms_per_frame: float
    cores_busy: float
    realtime_cameras: float
    """Seconds of video done in a second."""
    stage_ms_per_frame: dict[str, float]
    live_cameras: int
    live_dropped: int
    latency_ms: Latency | None
    engines: list[EngineSpeed]


def bench(
    sightlist: Sightlist,
    clips: Sequence[Path],
    watchlist: Path | None,
    *,
    copies: int,
    live: int | None,
    seconds: float,
    engines: bool,
    every_frame: bool = False,
    workers: int | None = None,
    follow: Callable[[Watch], object] = list,
) -> Report:
    """Run `copies` of each clip flat out for throughput, then play `live` of them at their own
    speed for `seconds`, for latency. By default, that is 70% of what the first run could hold.

    `follow` takes each run to its end.
    """
    urls = [camera.url for camera in cameras_of(clips)]
    if not all(map(address.is_file, urls)):
        raise InputError("The benchmark takes video files. Record the camera first.")

    def run(cameras: list[Camera], limit: float | None = None) -> Summary:
        with sightlist.watch(
            *cameras, watchlist=watchlist, every_frame=every_frame, workers=workers
        ) as watch:
            timer = Timer(limit or 0, watch.stop)
            if limit:
                timer.start()
            try:
                follow(watch)
            finally:
                timer.cancel()
        for stream in watch.summary.streams:
            if stream.state == "failed":
                raise InputError(f"No benchmark without {stream.name}.")
        return watch.summary

    sightlist.runtime.engine.backend.warm_up()  # so that no worker is timed while it builds
    fast = run([Camera(url=url) for url in urls * copies])
    held = sum(s.offset + 1 / (s.frame_rate or math.inf) for s in fast.streams) / fast.seconds
    count = live or min(max(int(held * _LOAD), 1), _MAX_LIVE)
    paced = run([Camera(url=urls[i % len(urls)], realtime=True) for i in range(count)], seconds)

    runtime = sightlist.runtime
    stages = fast.stage_seconds | {"other": fast.cpu_seconds - sum(fast.stage_seconds.values())}
    return Report(
        backend=sightlist.backend,
        decoders=sorted({stream.decoder for stream in fast.streams if stream.decoder}),
        streams=len(fast.streams),
        frames=fast.frames,
        analysed=fast.analysed,
        hits=fast.hits,
        frames_per_second=round(fast.frames / fast.seconds, 1),
        cpu_ms_per_frame=round(fast.cpu_seconds / fast.frames * 1000, 3),
        cores_busy=round(fast.cpu_seconds / fast.seconds, 2),
        realtime_cameras=round(held, 1),
        stage_ms_per_frame={k: round(v / fast.frames * 1000, 3) for k, v in stages.items()},
        live_cameras=count,
        live_dropped=paced.dropped,
        latency_ms=paced.latency_ms,
        engines=engine_speeds(gpu, runtime.models) if engines and (gpu := runtime.gpu) else [],
    )
