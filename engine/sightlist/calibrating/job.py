"""`sightlist calibrate`."""

import io
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from sightlist import names
from sightlist.arrays import Floats
from sightlist.calibrating.cameras import MIN_LIST_SIZE, Passers, fit, passers_by
from sightlist.camera import Camera, cameras_of
from sightlist.errors import InputError, SettingsError
from sightlist.options import PathLike
from sightlist.results import CameraCalibration
from sightlist.runtime import Runtime
from sightlist.status import StreamStatus
from sightlist_export.cache import write_whole
from sightlist_export.progress import Progress

log = logging.getLogger(__name__)


def sources_of(
    footage: Sequence[Camera | PathLike], configured: list[Camera], name: str | None
) -> list[Camera]:
    if name is None:
        if footage and configured:
            raise SettingsError("Say with --camera which of the streams the footage is from.")
        return cameras_of([*footage, *configured])
    name, streams = names.person(name), {camera.stream: camera for camera in configured}
    if configured and name not in streams:
        raise SettingsError(f"No stream is named '{name}'.{names.suggestion(name, streams)}")
    if not footage:
        return cameras_of([streams[name]] if configured else [])
    cameras = []
    for source in cameras_of(footage):
        file_settings = source.model_dump(include={"url", "fps", "video_track"}, exclude_none=True)
        update = {"name": name, "realtime": False, "video_track": None} | file_settings
        cameras.append(streams.get(name, source).model_copy(update=update))
    return cameras


def calibrate(
    runtime: Runtime,
    cameras: Sequence[Camera],
    seconds: float,
    out: Path | None,
    progress: Progress,
) -> list[CameraCalibration]:
    """Sources with one name are one camera's footage."""
    watchlist, loop, engine = runtime.watchlist, runtime.loop, runtime.engine
    loop.submit(watchlist.refresh()).result()
    if len(watchlist.gallery) < MIN_LIST_SIZE:
        raise InputError(
            f"Passers-by are scored against the list. Enrol {MIN_LIST_SIZE} people first."
        )
    watchlist.crowds = runtime.calibrations.current()

    def advance(status: StreamStatus) -> None:
        progress(f"Watching {status.name}", int(status.offset), int(status.duration or seconds))

    jobs = (passers_by(engine, camera, seconds, advance) for camera in cameras)
    at_once = engine.backend.depth + sum(not camera.repeatable for camera in cameras)
    pooled: dict[tuple[str, bool], Passers] = {}
    errors: dict[str, list[str]] = {camera.stream: [] for camera in cameras}
    for camera, (modes, error) in zip(cameras, loop.in_order(jobs, at_once), strict=True):
        if error:
            log.error("%s", error)
            errors[camera.stream].append(error)
        for night, passers in modes.items():
            if passers.faces or not (night or modes[True].faces):
                pool = pooled.setdefault((camera.stream, night), Passers())
                pool.faces += passers.faces
                pool.seconds += passers.seconds

    by_name, mates = {camera.stream: camera for camera in cameras}, engine.embedder.mate_scores
    fits = {
        key: loop.submit(fit(watchlist, by_name[key[0]], key[1], passers, mates)).result()
        for key, passers in pooled.items()
    }
    reports = [replace(r, errors=tuple(errors[r.stream])) for r, *_ in fits.values()]
    if not (crowds := {key: crowd for key, (_, crowd, _) in fits.items() if crowd}):
        lines = "".join(f"\n  {r.stream}, by {r.mode}: {r.skipped}" for r in reports)
        lines += "".join(f"\n  {error}" for messages in errors.values() for error in messages)
        raise InputError(f"Too few people passed, so nothing has changed:{lines}")
    if out:
        write_whole(
            out / "calibration.json", json.dumps(list(map(asdict, reports)), indent=1).encode()
        )
        write_whole(
            out / "calibration.png", _plot([(r, s) for r, crowd, s in fits.values() if crowd])
        )
    runtime.calibrations.add(crowds)
    return reports


def _plot(fits: Sequence[tuple[CameraCalibration, Floats]]) -> bytes:
    from matplotlib.figure import Figure

    columns = min(len(fits := fits[:24]), 3)
    rows = -(-len(fits) // columns)
    figure = Figure(figsize=(5 * columns, 3.6 * rows), layout="constrained")
    for index, (report, scores) in enumerate(fits, 1):
        axes = figure.add_subplot(rows, columns, index, yscale="log")
        shares = np.arange(len(scores), 0, -1) / len(scores)
        axes.step(np.sort(scores), shares, label=f"{len(scores):,} passers-by")
        axes.axvline(report.threshold_before, color="grey", linestyle=":", label="threshold before")
        axes.axvline(report.threshold or 0, color="tab:red", linestyle="--", label="threshold now")
        axes.set(xlabel="best score against the list", ylabel="share that scores higher")
        axes.set_title(f"{report.stream}, by {report.mode}", parse_math=False)
        axes.legend(fontsize="small", loc="lower left")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
