"""Commands that run the main job."""

import errno
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import (
    discard_output,
    file_progress,
    format_person,
    get_result_stream,
    reserve_stdout,
    say,
    show,
    show_json,
)
from sightlist.cli.queries import Thorough
from sightlist.cli.status import follow, totals
from sightlist.errors import SettingsError
from sightlist.options import MIN_FACE, RATE

if TYPE_CHECKING:
    from sightlist.api import Sightlist
    from sightlist.pipeline.run import Watch
    from sightlist.results import Hit

log = logging.getLogger(__name__)

Sources = Annotated[
    list[str] | None,
    typer.Argument(help="Video files, folders, RTSP or HTTP URLs, or /dev/videoN."),
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Cameras and their settings: streams.yaml.")
]
Guests = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Add the people in DIR, for this run only.")
]
EveryFrame = Annotated[
    bool, typer.Option("--every-frame", help="Detect in every frame and embed every face.")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT, or `auto`."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, help="Share the cameras among so many processes.", show_default="as needed"
    ),
]


def watch(
    common: Common,
    sources: Sources = None,
    config: Config = None,
    watchlist: Guests = None,
    tracks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write MOTChallenge <stream>.txt here.")
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write <stream>.mp4 with boxes here.")
    ] = None,
    no_blur: Annotated[
        bool,
        typer.Option("--no-blur", help="Show unlisted people in --annotate too. It is logged."),
    ] = False,
    every_frame: EveryFrame = False,
    thorough: Thorough = False,
    workers: Workers = None,
    cluster: Cluster = None,
    rate: Annotated[
        float | None,
        typer.Option(help="Frames of each SOURCE to analyse a second.", show_default=str(RATE)),
    ] = None,
    min_face: Annotated[
        float | None,
        typer.Option(
            metavar="PX",
            help="The smallest face wanted in each SOURCE.",
            show_default=str(MIN_FACE),
        ),
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(
            help="The true frame rate of each SOURCE, for raw streams without timing.",
            show_default="as declared",
        ),
    ] = None,
) -> None:
    """Watch cameras or files, and print one hit for each sighting of a listed person."""
    from sightlist.camera import cameras_of

    options = {"rate": rate, "min_face": min_face, "fps": fps, "thorough": thorough or None}
    settings = {key: value for key, value in options.items() if value is not None}
    _require_either(sources, config)
    if settings and not sources:
        raise SettingsError(
            "With --config, set `rate`, `min_face`, `fps` and `thorough` in the file's streams."
        )
    cameras = cameras_of(sources, **settings) if sources else []
    with common.open() as sightlist:
        _run(
            common,
            sightlist,
            *cameras,
            config=config,
            watchlist=watchlist,
            tracks=tracks,
            annotate=annotate,
            blur=not no_blur,
            every_frame=every_frame,
            workers=workers,
            cluster=cluster,
        )


def probe(common: Common, sources: Sources = None, config: Config = None) -> None:
    """Try each camera for a moment, and report its codec, size and frame rate, or its fault."""
    _require_either(sources, config)
    failed = False
    with common.open() as sightlist:
        for found in sightlist.probe(*sources or [], config=config):
            failed |= found.error is not None
            title = found.stream + ("" if found.stream == found.address else f" ({found.address})")
            video = (
                f"{found.codec}, {found.width}x{found.height}, {found.frame_rate} frames a second"
            )
            if common.json:
                show_json(found)
            else:
                show(f"{'failed' if found.error else 'ok':6}  {title}: {found.error or video}")
    raise typer.Exit(int(failed))


def _require_either(sources: list[str] | None, config: Path | None) -> None:
    if not sources and not config:
        raise SettingsError("Name a video file or camera URL, or give --config streams.yaml.")


def demo(
    common: Common,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write the scene and the annotated video.")
    ] = Path("sightlist-demo"),
) -> None:
    """Run the main job on a built-in scene. Your own list and hits are not touched."""
    from sightlist.demo import LISTED, UNLISTED, compose

    with TemporaryDirectory() as scratch, common.open(Path(scratch)) as sightlist:
        _ = sightlist.backend  # a missing model fails before the scene is composed
        say(f"{LISTED.name} is on the list; {UNLISTED.name} is not. Both pass two cameras.")
        say(f"Composing the scene in {out / 'scene'}.")
        watchlist, cameras = compose(out / "scene")
        _run(common, sightlist, *cameras, watchlist=watchlist, annotate=out)
    say(f"Annotated video: {', '.join(str(out / camera.name) for camera in cameras)}")
    say(f"It is redacted except for listed faces. The original is in {out / 'scene'}.")


def _run(common: Common, sightlist: "Sightlist", *sources: Any, **options: Any) -> None:
    with reserve_stdout():
        with file_progress("Starting", lambda _: None) as progress:
            run = sightlist.watch(*sources, progress=progress, **options)
        report(common, run)


def report(common: Common, run: "Watch") -> None:
    """Print each hit, and the summary at the end."""
    unprinted = 0

    def each(hit: "Hit") -> None:
        nonlocal unprinted
        try:
            _show_hit(common, hit)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                if not run.has_other_consumers:  # as in `sightlist watch door.mp4 | head -1`
                    raise
                discard_output(get_result_stream())
            if (unprinted := unprinted + 1) == 1:  # the receivers must still get theirs
                log.error("Hits cannot be printed: %s. The run goes on.", error.strerror)

    is_complete = follow(run, each)
    summary = run.summary
    if common.json:
        show_json(summary, type="summary")
    elif summary.frames:
        say(f"{totals(summary)}.")
    # A stopped service sends its backlog at the next start, but a finished run may have none.
    has_failed = unprinted or (is_complete and summary.undelivered)
    if has_failed or run.gpu_error or summary.has_losses or summary.filter_errors:
        raise typer.Exit(1)


def _show_hit(common: Common, hit: "Hit") -> None:
    if common.json:
        show_json(hit, type="hit")
    else:
        where = f"{hit.stream} at {hit.offset:.1f} s"
        scores = f"score {hit.score:.2f}, threshold {hit.threshold:.2f}"
        note = "" if hit.stored else "  (not stored yet)"
        who = format_person(hit.person, hit.person_id)
        show(f"{hit.time.astimezone():%H:%M:%S}  {who}  {where}  {scores}{note}")
