"""The options that every command takes, before or after its name."""

import functools
import gc
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sightlist.options import DETECTOR, EMBEDDER, FALSE_ALERT_RATE, Device, Precision

if TYPE_CHECKING:
    from sightlist.api import Sightlist


def _option(text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Common options", **settings)


@dataclass(frozen=True)
class Common:
    data: Annotated[
        str | None,
        _option("The store's folder, or a postgresql:// URL (SIGHTLIST_DATA).", metavar="DIR|URL"),
    ] = None
    models: Annotated[
        Path | None,
        _option("Take the models from here, not from the hub (SIGHTLIST_MODELS).", metavar="DIR"),
    ] = None
    detector: Annotated[
        str | None,
        _option(
            "A model's name or card. Commas join several.", metavar="CARD", show_default=DETECTOR
        ),
    ] = None
    embedder: Annotated[
        str | None,
        _option(
            "A model's name or card. Commas join several.", metavar="CARD", show_default=EMBEDDER
        ),
    ] = None
    landmarks: Annotated[
        str | None, _option("A landmark network or detector, for close-ups.", metavar="CARD")
    ] = None
    ranges: Annotated[
        Path | None, _option("INT8 ranges from an export: its ranges.json.", metavar="FILE")
    ] = None
    device: Annotated[Device | None, _option("Where to run.", show_default="auto")] = None
    precision: Annotated[
        Precision | None, _option("The networks' arithmetic.", show_default="auto")
    ] = None
    false_alert_rate: Annotated[
        float | None,
        _option(
            "The share of passing strangers that may raise an alert.",
            metavar="R",
            show_default=str(FALSE_ALERT_RATE),
        ),
    ] = None
    json: Annotated[bool, _option("Print one JSON object a line.", "--json")] = False

    def open(self, data: Path | None = None) -> "Sightlist":
        from sightlist.api import Sightlist

        # What was imported lives until the end. Searching it for garbage, during the imports and
        # at the exit, would be a third of a short command's time.
        gc.freeze()
        gc.enable()
        rate = self.false_alert_rate
        return Sightlist(
            data or self.data,
            self.models,
            detector=self.detector,
            embedder=self.embedder,
            landmarks=self.landmarks,
            ranges=self.ranges,
            device=self.device or "auto",
            precision=self.precision or "auto",
            false_alert_rate=FALSE_ALERT_RATE if rate is None else rate,
        )


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the fields of `Common` in place of the command's first parameter."""
    shared = inspect.signature(Common).parameters
    _, *own = inspect.signature(command).parameters.values()
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)

    @functools.wraps(command)
    def run(context: typer.Context, **values: Any) -> None:
        chosen = context.ensure_object(dict)
        for name, parameter in shared.items():
            if (value := values.pop(name)) is not parameter.default:
                chosen[name] = value
        command(Common(**chosen), **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (context, *own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
