"""Score a camera's passers-by against the list, and keep only statistics of them."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass, field

import numpy as np

from sightlist.alerts.decider import TESTS_PER_TRACK
from sightlist.arrays import Floats
from sightlist.camera import Camera
from sightlist.errors import InputError
from sightlist.gallery.entries import grade_of
from sightlist.gallery.index import Gallery, comparisons
from sightlist.gallery.margins import SAME_PERSON, Crowd
from sightlist.gallery.watchlist import Watchlist
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.follower import Follower
from sightlist.results import CameraCalibration, Interval
from sightlist.status import StreamStatus
from sightlist.video import address
from sightlist.video.reader import Reader
from sightlist_calibration.cohort import OffsetModel
from sightlist_calibration.site import MIN_TRACKS, fit_stretch

MAX_TRACKS = 20_000
MIN_LIST_SIZE = 5
_KEPT_SCORES = 40
_LISTED = 0.15  # a passer-by this far over the threshold is taken for the listed person


@dataclass
class Passers:
    """Of one camera by day or by night, in memory only."""

    faces: list[Floats] = field(default_factory=list)
    seconds: float = 0.0


async def passers_by(
    engine: Engine, camera: Camera, seconds: float, advance: Callable[[StreamStatus], object]
) -> tuple[dict[bool, Passers], str | None]:
    """Return them by whether it is night, and an error if any video could not be read.

    Time with nobody in view goes to the mode of the latest face.
    """
    status, found = StreamStatus(camera.stream), {False: Passers(), True: Passers()}
    reader = Reader(camera, status, engine.clock, gpu=engine.backend.gpu)
    deadline = asyncio.get_running_loop().call_later(
        seconds, lambda: reader.stop() if reader.samples.live else None
    )
    night, counted, error = False, 0.0, None
    try:
        async with aclosing(Follower(engine, camera, reader, status).steps()) as steps:
            async for step in steps:
                for template in (track.template for track in step.ended if track.template):
                    night = grade_of(template.looks).night
                    found[night].faces.append(template.vector)
                    found[night].seconds += step.offset - counted
                    counted = step.offset
                if sum(len(passers.faces) for passers in found.values()) >= MAX_TRACKS:
                    reader.stop()
                advance(status)
    except InputError as cause:
        error = f"{address.label(camera.url)}: {cause}"
    finally:
        deadline.cancel()
    if not status.frames:
        error = error or status.error or f"{address.label(camera.url)}: no video came"
    found[night].seconds += max(status.offset - counted, 0)
    return found, error


async def fit(
    watchlist: Watchlist,
    camera: Camera,
    night: bool,
    passers: Passers,
    mate_scores: tuple[float, ...],
) -> tuple[CameraCalibration, Crowd | None, Floats]:
    """The report, the calibration if there were enough people, and each one's best score."""
    gallery, rate = watchlist.gallery, camera.false_alert_rate or watchlist.rate
    mode = "night" if night else "day"
    before = watchlist.crowd(camera.stream, night)
    old = watchlist.threshold(TESTS_PER_TRACK, rate, before.stretch, camera.lists)
    lists, strangers = camera.lists, list[Floats]()
    if (list_size := gallery.size(lists)) < MIN_LIST_SIZE:
        reason = f"it takes {MIN_LIST_SIZE} people on the camera's lists, and there are {list_size}"
    else:
        unlisted = _remove_listed(gallery, passers.faces, old, lists)
        strangers = _remove_repeats(gallery.cohort, unlisted)
        reason = f"it takes {MIN_TRACKS} different unlisted people, and {len(strangers)} passed"
    if len(strangers) < MIN_TRACKS:
        return (
            CameraCalibration(camera.stream, mode, len(strangers), old, skipped=reason),
            None,
            np.empty(0),
        )

    mean = np.mean(strangers, axis=0)
    crowd = Crowd(mean, len(strangers))

    def scores(vector: Floats, among: Crowd) -> list[float]:
        return [
            match.score for match in gallery.search(vector, _KEPT_SCORES, crowd=among, lists=lists)
        ]

    others = (
        crowd.tracks - 1
    )  # a later stranger is no part of the mean, so leave each one out of it
    best = np.array(
        [scores(v, Crowd((mean * crowd.tracks - v) / others, others)) for v in strangers]
    )
    stretch = fit_stretch(watchlist.tail, best, list_size)
    crowd.stretch = stretch.safe
    new = watchlist.threshold(TESTS_PER_TRACK, rate, crowd.stretch, camera.lists)
    earlier = fit_stretch(
        watchlist.tail, np.array([scores(v, before) for v in strangers]), list_size
    )
    traffic = len(passers.faces) * 3600 / max(passers.seconds, 1)

    def hourly(threshold: float, factors: tuple[float, ...]) -> Interval:
        searches = comparisons(list_size, TESTS_PER_TRACK, floor=False)
        rates = (traffic * watchlist.tail.stretched(f).rate(threshold, searches) for f in factors)
        return Interval(*(float(f"{value:.3g}") for value in rates))

    def missed(threshold: float, among: Crowd) -> float:
        margin = np.mean(
            [gallery.search(v, crowd=among, lists=lists)[0].margin for v in strangers[:1000]]
        )
        return float(
            np.interp(threshold + margin, mate_scores, np.linspace(0, 1, len(mate_scores)))
        )

    report = CameraCalibration(
        camera.stream,
        mode,
        len(strangers),
        old,
        threshold=new,
        tracks_an_hour=round(traffic, 1),
        false_alerts_an_hour_before=hourly(old, earlier),
        false_alerts_an_hour=hourly(new, stretch),
        extra_misses=round(missed(new, crowd) - missed(old, before), 4) if mate_scores else None,
    )
    return report, crowd, best[:, 0]


def _remove_listed(
    gallery: Gallery, vectors: list[Floats], threshold: float, lists: Collection[str]
) -> list[Floats]:
    """Without the tracks of people on `lists` who clearly passed, weaker tracks included."""
    matches = [gallery.search(vector, lists=lists)[0] for vector in vectors]
    present = {match.entry.key for match in matches if match.score >= threshold + _LISTED}
    return [
        vector
        for vector, match in zip(vectors, matches, strict=True)
        if match.entry.key not in present or match.score < threshold - _LISTED
    ]


def _remove_repeats(cohort: OffsetModel, vectors: list[Floats]) -> list[Floats]:
    """Someone who passes again and again counts once, so that the mean is nobody's face."""
    if not vectors:
        return []
    matrix, is_first = np.array(vectors), np.ones(len(vectors), bool)
    offsets = cohort.compute_offsets(matrix)
    for index, vector in enumerate(vectors):
        if is_first[index]:
            later = slice(index + 1, None)
            scores = matrix[later] @ vector - offsets[later] - offsets[index]
            is_first[later] &= scores < SAME_PERSON
    return list(matrix[is_first])
