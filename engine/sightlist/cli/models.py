"""Commands that prepare models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import say, show, show_json, show_table, step_progress
from sightlist.errors import GateError
from sightlist.options import METHOD, Method

if TYPE_CHECKING:
    from sightlist.exporting.job import ExportReport
    from sightlist.exporting.measuring import Measurement

_Footage = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="A clip, photo, folder or camera URL. Can be repeated."),
]
_Method = Annotated[Method, typer.Option(help="How INT8 ranges are chosen.")]


def export(
    common: Common,
    footage: _Footage = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take footage from these cameras too.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "sightlist-export"
    ),
    onnx_only: Annotated[
        bool, typer.Option("--onnx-only", help="Write the graphs and report. It takes no GPU.")
    ] = False,
    method: _Method = METHOD,
    seconds: Annotated[
        float, typer.Option(min=1, max=86_400, help="How long to watch a live camera.")
    ] = 60,
) -> None:
    """Build TensorRT engines at --precision fp16 or int8, if they prove as accurate as FP32."""
    from sightlist.exporting.job import ExportReport

    try:
        with common.open() as sightlist, step_progress() as progress:
            report = sightlist.export(
                *footage or (),
                config=config,
                out=out,
                onnx_only=onnx_only,
                method=method,
                seconds=seconds,
                progress=progress,
            )
    except GateError as error:
        refusal = ExportReport(sightlist.engine_precision, error.failures, verdicts=error.verdicts)
        _show(common, refusal)
        raise
    _show(common, report)
    for note in report.unchecked:
        say(f"Not checked: {note}.")
    say(f"Passed. Wrote {', '.join(Path(file).name for file in report.files)} to {out}.")
    if report.calibrations:
        say(f"To use this calibration, add --precision int8 --ranges {out / 'ranges.json'}")
    raise typer.Exit(int(bool(report.errors)))


def measure(
    common: Common,
    folder: Annotated[Path, typer.Argument(help="Photos of many people, as Name.jpg or Name/.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the cards.")] = Path(
        "sightlist-cards"
    ),
    footage: _Footage = None,
    method: _Method = METHOD,
    cohort: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Unlabeled photos of every group, to normalize scores."),
    ] = None,
) -> None:
    """Complete the cards of --detector and --embedder: strangers' scores and INT8 ranges."""
    with common.open() as sightlist, step_progress() as progress:
        result = sightlist.measure(
            folder, *footage or (), out=out, method=method, cohort=cohort, progress=progress
        )
    show_measurement(common, result)
    raise typer.Exit(int(bool(result.errors)))


def show_measurement(common: Common, result: "Measurement") -> None:
    if common.json:
        show_json(result)
        return
    show(f"Measured on {result.people:,} people. `verify` would use {result.threshold:.3f}.")
    if result.second_photos:
        show(f"It recognises {result.recognised:,} of {result.second_photos:,} second photos.")
    if result.misses_with_tpe is not None:
        with_it, without = result.misses_with_tpe, result.misses_without_tpe
        show(f"Of new people, {with_it:.1%} are missed with TPE and {without:.1%} without.")
    options = zip(("--detector", "--embedder", "--landmarks"), result.cards, strict=False)
    show("Use the cards with " + " ".join(f"{option} {card}" for option, card in options))


def _show(common: Common, report: "ExportReport") -> None:
    if common.json:
        show_json(**report.as_dict())
    elif report.verdicts:
        rows = (
            (v.model, v.subject, c.name, c.value, c.limit, "ok" if c.passed else "FAILED")
            for v in report.verdicts
            for c in v.checks
            if c.passed is not None
        )
        show_table(("Model", "Subject", "Check", "Value", "Limit", ""), rows)
