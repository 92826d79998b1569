"""The command that fits thresholds to a site."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.models import show_measurement
from sightlist.cli.output import say, show, show_json, step_progress
from sightlist.errors import SettingsError

if TYPE_CHECKING:
    from sightlist.results import CameraCalibration, Interval

log = logging.getLogger(__name__)


def calibrate(
    common: Common,
    footage: Annotated[
        list[str] | None, typer.Argument(help="Recordings, folders or camera URLs. No labels.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Watch these cameras, or take their settings."),
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="The stream that all the footage is from.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=7 * 86_400, help="How long to watch a live camera.")
    ] = 3600,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back the last calibration, or --camera's last.")
    ] = False,
    labelled: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, fit TPE to these people and write a new card."),
    ] = None,
    cohort: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With --labelled: unlabeled photos, as for `measure`."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")] = Path(
        "sightlist-calibration"
    ),
) -> None:
    """Fit each camera's threshold to its own passers-by, day and night apart. No face is kept."""
    if bool(footage or config) + undo + bool(labelled) != 1:
        raise SettingsError("Give footage or --config, or else --undo, or else --labelled.")
    if cohort and not labelled:
        raise SettingsError("--cohort is for use with --labelled.")
    with common.open() as sightlist, step_progress() as progress:
        if labelled:
            result = sightlist.measure(
                labelled, out=out, tpe=True, cohort=cohort, progress=progress
            )
            show_measurement(common, result)
        elif undo:
            for stream in sightlist.undo_calibration(camera):
                show_json(stream=stream, status="undone") if common.json else show(
                    f"undone  {stream}"
                )
        else:
            reports = sightlist.calibrate(
                *footage or (),
                config=config,
                camera=camera,
                seconds=seconds,
                out=out,
                progress=progress,
            )
            for report in reports:
                _show(common, report)
            streams = ", ".join(sorted({f"'{r.stream}'" for r in reports if not r.skipped}))
            say(f"From the next `watch`, it applies to {streams}. The report is in {out}.")
            if footage and not camera:
                log.warning("No stream of another name uses it. Give --camera to choose the name.")
            if any(report.errors for report in reports):
                raise typer.Exit(1)


def _show(common: Common, report: "CameraCalibration") -> None:
    def hourly(interval: "Interval") -> str:
        return f"{interval.value:.2g} ({interval.low:.2g} to {interval.high:.2g})"

    title = f"{report.stream}, by {report.mode}"
    if common.json:
        show_json(report)
    if report.skipped:
        log.warning("%s is not calibrated: %s.", title, report.skipped)
    elif not common.json and report.false_alerts_an_hour and report.false_alerts_an_hour_before:
        show(f"{title}: {report.people:,} people, {report.tracks_an_hour:,.0f} tracks an hour")
        show(f"  threshold             {report.threshold:.3f}, was {report.threshold_before:.3f}")
        now, before = map(hourly, (report.false_alerts_an_hour, report.false_alerts_an_hour_before))
        show(f"  false alerts an hour  {now}, was {before}")
        if report.extra_misses is not None:
            show(f"  likely extra misses   {100 * report.extra_misses:+.1f} points")
