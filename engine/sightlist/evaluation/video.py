"""Tracks and alerts on a clip, against its truth."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from sightlist.api import Sightlist
from sightlist.arrays import Floats
from sightlist.camera import Camera, cameras_of
from sightlist.errors import InputError, SettingsError
from sightlist.evaluation import labels
from sightlist.evaluation.mot import read_boxes
from sightlist.evaluation.photos import labelled_files
from sightlist.options import PathLike
from sightlist.results import Enrolment, Hit
from sightlist.status import StreamStatus
from sightlist.timing import StageClock
from sightlist.video.reader import Reader
from sightlist.video.samples import Moment, Sample
from sightlist_calibration.drift import overlaps
from sightlist_calibration.tracks import TrackScores, score_tracks
from sightlist_export.progress import Progress, quietly

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alerts:
    listed: int
    present: int
    """The listed people who are in the truth."""
    missed: list[str]
    repeats: int
    """Right alerts after a person's first."""
    false_alerts: int
    unlabelled: int
    """Of the false alerts, those on a face that the truth does not have."""
    false_alerts_an_hour: float
    seconds_to_alert: dict[str, float]
    """For each person found, from the first labelled frame to the face of the first alert."""
    median_seconds_to_alert: float | None


@dataclass(frozen=True)
class VideoReport:
    frames: int
    analysed: int
    seconds: float
    tracking: TrackScores
    alerts: Alerts | None


def evaluate_video(
    sightlist: Sightlist,
    clip: Camera | PathLike,
    truth: PathLike,
    *,
    watchlist: PathLike | None = None,
    names: PathLike | None = None,
    every_frame: bool = False,
    iou: float = 0.5,
    progress: Progress = quietly,
) -> VideoReport:
    """Watch `clip` for the people in `watchlist` alone. The stored list and hits are not used."""
    camera, *others = cameras_of([clip])
    if others or not camera.repeatable:
        raise InputError("Evaluation takes one video file, not a camera or a folder of clips.")
    if names and not watchlist:
        raise SettingsError("--names is for use with --watchlist.")
    if not 0 < iou <= 1:
        raise SettingsError(f"The IoU is above 0 and at most 1; got {iou:g}.")
    boxes = read_boxes(Path(truth))
    listed = list(labelled_files(Path(watchlist))) if watchlist else []
    people = _people(boxes, listed, names)
    moments = sightlist.runtime.loop.submit(_analysed(camera, every_frame, progress)).result()
    frames, offsets = [m.frame + 1 for m in moments], [m.offset for m in moments]
    if (last := boxes[:, 0].max(initial=0)) > frames[-1]:
        log.warning("%s goes on to frame %d, but the clip ends at %d.", truth, last, frames[-1])
    hits, tracks, status = _watch(sightlist, camera, watchlist, every_frame, progress)
    scores, matches = score_tracks(boxes[np.isin(boxes[:, 0], frames)], tracks, iou)
    seconds, alerts = status.offset + 1 / (status.frame_rate or np.inf), None
    if watchlist:
        starts = {number: boxes[boxes[:, 1] == number, 0].min() for number in people}
        arrivals = {
            number: float(np.interp(start, frames, offsets))
            for number, start in starts.items()
            if start <= frames[-1]
        }
        shown = [(hit, _truth_id(hit, boxes, matches, iou)) for hit in hits]
        alerts = _alerts(shown, len(listed), people, arrivals, seconds)
    return VideoReport(status.frames, status.analysed, round(seconds, 3), scores, alerts)


def _people(boxes: Floats, listed: Sequence[str], names: PathLike | None) -> dict[int, str]:
    """The truth ids of listed people."""
    ids = set(boxes[:, 1].astype(int).tolist())
    given = labels.read_names(Path(names), listed) if names else {}
    named = set(given.values())
    people = {
        **labels.numbered((name for name in listed if name not in named), ids - set(given)),
        **{number: name for number, name in given.items() if name and number in ids},
    }
    if listed and ids and not people:
        log.warning("No truth id is a listed person's, so every alert is false. See --names.")
    return people


async def _analysed(camera: Camera, every_frame: bool, progress: Progress) -> list[Moment]:
    """The frames that `watch` analyses. Its track file shows only those with a face."""
    status, moments = StreamStatus(camera.stream), []
    reader = Reader(camera.in_software(), status, StageClock(), every_frame=every_frame)
    try:
        while isinstance(sample := await reader.samples.next(), Sample):
            moments.append(sample.moment)
            progress("Reading", int(status.offset), int(status.duration or 0))
    except InputError as error:
        raise InputError(f"{camera.url}: {error}") from None
    finally:
        await reader.close()
    return moments


def _watch(
    sightlist: Sightlist,
    camera: Camera,
    watchlist: PathLike | None,
    every_frame: bool,
    progress: Progress,
) -> tuple[list[Hit], Floats, StreamStatus]:
    settings, done = sightlist.runtime.settings, 0

    def enrolled(_: Enrolment, total: int) -> None:
        nonlocal done
        progress("Enrolling", done := done + 1, total)

    with (
        TemporaryDirectory() as scratch,
        Sightlist(
            Path(scratch, "data"),
            settings.models,
            detector=settings.detector,
            embedder=settings.embedder,
            landmarks=settings.landmarks,
            ranges=settings.ranges,
            device=settings.device,
            precision=settings.precision,
            false_alert_rate=settings.false_alert_rate,
        ) as apart,
    ):
        folder = Path(scratch, "tracks")
        run = apart.watch(
            camera, watchlist=watchlist, tracks=folder, every_frame=every_frame, progress=enrolled
        )
        while run.running:
            (status,) = run.summary.streams
            progress("Watching", int(status.offset), int(status.duration or 0))
            time.sleep(0.05)
        hits, (status,) = list(run), run.summary.streams
        if status.state == "failed":
            raise InputError(status.error)
        return hits, read_boxes(next(folder.iterdir())), status


def _truth_id(hit: Hit, boxes: Floats, matches: NDArray[np.int64], iou: float) -> int | None:
    """Who is at the hit's box, or else whom its track followed at the nearest labelled time."""
    here = boxes[boxes[:, 0] == hit.frame + 1]
    shared = overlaps(np.array([hit.box]), here[:, 2:])[0]
    if shared.max(initial=0) >= iou:
        return int(here[shared.argmax(), 1])
    followed = matches[matches[:, 2] == hit.track]
    return int(followed[abs(followed[:, 0] - hit.frame - 1).argmin(), 1]) if len(followed) else None


def _alerts(
    shown: Sequence[tuple[Hit, int | None]],
    listed: int,
    people: Mapping[int, str],
    arrivals: Mapping[int, float],
    seconds: float,
) -> Alerts:
    right = [(hit, n) for hit, n in shown if n is not None and people.get(n) == hit.person]
    delays: dict[str, float] = {}
    for hit, number in right:
        delays.setdefault(hit.person, round(max(hit.offset - arrivals[number], 0), 3))
    present, false = {people[number] for number in arrivals}, len(shown) - len(right)
    return Alerts(
        listed=listed,
        present=len(present),
        missed=sorted(present - set(delays)),
        repeats=len(right) - len(delays),
        false_alerts=false,
        unlabelled=sum(number is None for _, number in shown),
        false_alerts_an_hour=3600 * false / seconds,
        seconds_to_alert=delays,
        median_seconds_to_alert=round(median(delays.values()), 3) if delays else None,
    )
