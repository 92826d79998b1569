"""What each camera sends, or why it does not."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from sightlist.camera import Camera
from sightlist.config import Site
from sightlist.errors import InputError
from sightlist.status import FilterError
from sightlist.timing import StageClock
from sightlist.video import address
from sightlist.video.decoded import Decoded
from sightlist.video.source import Source

_AT_ONCE = 64
_SECONDS = 2.0
_LONGEST_WAIT = 15.0  # for a key frame


@dataclass(frozen=True)
class Probe:
    stream: str
    address: str
    """A camera's `host:port`, or a file's path."""
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    frame_rate: float | None = None
    """A camera's is measured; a file's is the one that it states."""
    error: str | None = None


def probe(site: Site, filter_errors: Iterable[FilterError]) -> Iterator[Probe]:
    """One result for each camera, then one for each receiver that has `filter_errors`."""
    details = defaultdict[tuple[str | None, str | None], list[str]](list)
    for error in filter_errors:
        details[error.stream, error.receiver].append(error.detail)
    with ThreadPoolExecutor(_AT_ONCE, "sightlist-probe") as pool:
        for result in pool.map(_probe, site.streams):
            problems = [f"{result.error}."] if result.error else []
            if unmatched := details.get((result.stream, None)):
                yield replace(result, error=" ".join(problems + unmatched))
            else:
                yield result
    for receiver in site.receivers:
        if unmatched := details.get((None, receiver.name)):
            yield Probe(receiver.name, "{}:{}".format(*receiver.address), error=" ".join(unmatched))


def _probe(camera: Camera) -> Probe:
    names = camera.stream, address.label(camera.url)
    try:
        with closing(Source(camera.in_software())) as source:
            picture = _first(source).picture
            rate = _measured_rate(source) if source.live else 1 / source.period
            return Probe(*names, source.codec, picture.width, picture.height, round(rate, 1))
    except InputError as error:
        return Probe(*names, error=str(error))


def _first(source: Source) -> Decoded:
    clock, deadline = StageClock(), time.perf_counter() + _LONGEST_WAIT
    for packet in source.packets(clock):
        if pictures := source.decode(packet, now := time.perf_counter(), clock):
            return pictures[0]
        if now > deadline:
            raise InputError(f"no key frame came in {_LONGEST_WAIT:.0f} s")
    raise InputError(source.undecodable())


def _measured_rate(source: Source) -> float:
    """What piled up during the connection comes in a burst, and is left out."""
    start, times = time.perf_counter() + 0.3, list[float]()
    for packet in source.packets(StageClock()):
        if packet.size and (now := time.perf_counter()) > start:
            times.append(now)
            if now - times[0] >= _SECONDS:
                return (len(times) - 1) / (now - times[0])
    raise InputError("the stream ended")
