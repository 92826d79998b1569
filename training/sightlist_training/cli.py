"""`sightlist-train`."""

import logging
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from sightlist.cli.help import configure_help
from sightlist.cli.output import Messages, count, say, show, show_json, step_progress
from sightlist.errors import SettingsError, SightlistError
from sightlist.options import Device, require_writable
from sightlist_training.recipes import RECIPES, Job, recipe_of

log = logging.getLogger("sightlist")
app = typer.Typer(
    help="Train a detector, a landmark network or an embedder for Sightlist.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

_NEXT = {
    "detector": "Use it with --detector {} and a --landmarks model.",
    "landmarks": "Use it with --landmarks {}",
    "embedder": "It has no threshold yet. Run: sightlist measure FOLDER --embedder {}",
}


def _option(metavar: str, text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, **settings)


_Models = Annotated[
    Path | None, _option("DIR", "Where the default models are, to label (SIGHTLIST_MODELS).")
]
_Changes = Annotated[
    list[str] | None, _option("KEY=VALUE", "Change the recipe. Can be repeated.", "--set")
]


@app.command()
def run(
    job: Annotated[Job, typer.Argument(help="What to train.")],
    data: Annotated[
        Path, typer.Argument(help="An annotation file, or a folder of photos to model-label.")
    ],
    out: Annotated[Path, _option("DIR", "The run's folder, and the model's name. It resumes.")],
    recipe: Annotated[str, _option("NAME", "See `sightlist-train recipes`.")] = "small",
    changes: _Changes = None,
    images: Annotated[
        Path | None, _option("DIR", "Where the annotation file's photos are.")
    ] = None,
    validation: Annotated[
        Path | None, _option("DATA", "Validate on this, and not on a twentieth of the data.")
    ] = None,
    validation_images: Annotated[Path | None, _option("DIR", "Where its photos are.")] = None,
    aligned: Annotated[
        bool, typer.Option("--aligned", help="An embedder's photos are aligned crops already.")
    ] = False,
    pretrained: Annotated[
        bool, typer.Option("--pretrained", help="Download the backbone's ImageNet weights.")
    ] = False,
    start_from: Annotated[
        Path | None, _option("FILE", "Another run's checkpoint.pt, or torchvision's SSD300.")
    ] = None,
    device: Annotated[Device, typer.Option(help="Where to train.")] = "auto",
    workers: Annotated[int, _option("N", "Processes that read photos.", min=0)] = 0,
    models: _Models = None,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Train a network, and write it as an ONNX file with its card."""
    chosen = recipe_of(job, recipe, changes or ())
    if missing := [name for name in ("torch", "torchvision", "timm") if not find_spec(name)]:
        raise SettingsError(
            f"Training needs {', '.join(missing)}. In Sightlist's checkout, run: "
            "pip install '.[training]'"
        )
    from sightlist_training.job import train
    from sightlist_training.sources import Source

    with step_progress() as progress:
        trained = train(
            chosen,
            Source(data, images, aligned, models, device),
            out,
            validation=Source(validation, validation_images, aligned, models, device)
            if validation
            else None,
            pretrained=pretrained,
            start_from=start_from,
            device=device,
            workers=workers,
            progress=progress,
        )
    if trained and json:
        show_json(trained)
    elif trained:
        show(_NEXT[job].format(trained.card))


@app.command()
def label(
    folder: Annotated[Path, typer.Argument(help="Photos, at any depth.")],
    out: Annotated[Path, _option("FILE", "The annotation file to write.")],
    models: _Models = None,
) -> None:
    """Write the default detector's boxes and landmarks, for several runs to share."""
    from sightlist_training import annotations, labelling

    if out.exists():
        raise SettingsError(f"{out} exists. Delete it, or give another --out.")
    require_writable(out.parent)
    with step_progress() as progress:
        photos = labelling.label(folder, models, progress)
    annotations.write_annotations(out, photos)
    faces = count(sum(len(photo.faces) for photo in photos), "model-labelled face")
    say(f"Wrote {faces} in {count(len(photos), 'photo')}. Train on: {out} --images {folder}")


@app.command()
def recipes() -> None:
    """Print each recipe, with the keys that --set takes."""
    for job, named in RECIPES.items():
        for name, recipe in named.items():
            show_json(job=job, recipe=name, **recipe.model_dump())


configure_help(
    app,
    ["run embedder people/ --out runs/embedder", "label photos/ --out labels.txt", "recipes"],
)


def main() -> None:
    log.addHandler(Messages())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="sightlist-train")
    except (SightlistError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
