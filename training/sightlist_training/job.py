"""A whole run: from data to an ONNX file and its card."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from sightlist import options
from sightlist.errors import SettingsError
from sightlist.evaluation.photos import require
from sightlist.options import Device
from sightlist_export.card import NAME
from sightlist_export.progress import Progress, quietly
from sightlist_training import checkpoints
from sightlist_training.annotations import Photo
from sightlist_training.detector.network import Dpssd
from sightlist_training.detector.task import DetectorTask
from sightlist_training.embedder.network import Embedder
from sightlist_training.embedder.task import EmbedderTask
from sightlist_training.landmarks.task import LandmarkTask
from sightlist_training.loop import Trainer
from sightlist_training.machine import open_machine
from sightlist_training.publishing import publish
from sightlist_training.recipes import DetectorRecipe, EmbedderRecipe, LandmarkRecipe, Recipe
from sightlist_training.sources import Source, digest, hold_out, readable
from sightlist_training.task import Task

log = logging.getLogger("sightlist")


@dataclass(frozen=True)
class Trained:
    card: str
    history: list[dict[str, float]]
    """At each validation: the step, the mean losses since the last, and the task's figures."""


def train(
    recipe: Recipe,
    data: Source,
    out: Path,
    *,
    validation: Source | None = None,
    pretrained: bool = False,
    start_from: Path | None = None,
    device: Device = "auto",
    workers: int = 0,
    progress: Progress = quietly,
) -> Trained | None:
    """Resumes the run in `out`, whose name the model takes. Under `torchrun`, only the first
    process gives a result."""
    name, file = out.resolve().name, out / "checkpoint.pt"
    if not re.fullmatch(NAME, name):
        raise SettingsError("--out names the model too: use letters, digits, '-', '_' and '.'.")
    if data.aligned and not isinstance(recipe, EmbedderRecipe):
        raise SettingsError("--aligned is for embedders.")
    options.require_writable(out)
    resuming = file.exists()
    for own in () if resuming else (out / f"{name}.onnx", out / f"{name}.json"):
        if own.exists():
            raise SettingsError(f"{own} would be overwritten. Give another --out.")
    require([start_from] if start_from and not resuming else [])
    _try_backbone(recipe)
    with open_machine(device, recipe.precision == "mixed") as machine:
        with machine.first_goes_first():
            photos = data.photos(out / "labels.txt", progress, resuming)
            if validation:
                held_out = validation.photos(out / "validation-labels.txt", progress, resuming)
                if not machine.rank:
                    _warn_of_overlap(recipe, photos, held_out)
            else:
                kind = EmbedderTask if isinstance(recipe, EmbedderRecipe) else Task
                photos, held_out = hold_out(photos, kind.group)
            held_out = readable(held_out)
            task = task_of(recipe, photos, held_out, data.aligned)
            settings = recipe.model_dump() | {"data": digest(photos)}
            checkpoint = checkpoints.resumable(file, settings)
            torch.manual_seed(recipe.seed)
            objective = task.objective(pretrained and not checkpoint)
        if start_from and not checkpoint:
            task.adopt(objective.network, checkpoints.weights_in(start_from), start_from)
        trainer = Trainer(task, objective, recipe, machine)
        if checkpoint:
            trainer.restore(checkpoint)
        if not machine.rank:
            log.info(
                "%s on %s: %s examples, and %s photos to validate on.",
                f"Resuming after step {trainer.step:,}" if checkpoint else "Training",
                *(machine, f"{len(task):,}", f"{len(held_out):,}"),
            )
        trainer.run(file, settings, workers, quietly if machine.rank else progress)
    if machine.rank:
        return None
    return Trained(str(publish(task, objective.network, out, name)), trainer.history)


def _try_backbone(recipe: Recipe) -> None:
    """One that does not suit the recipe fails now, and not after hours of labelling."""
    if isinstance(recipe, DetectorRecipe):
        Dpssd(recipe.backbone, recipe.width)
    elif isinstance(recipe, EmbedderRecipe):
        Embedder(recipe)


def _warn_of_overlap(recipe: Recipe, photos: Sequence[Photo], held_out: Sequence[Photo]) -> None:
    resolved = cache(Path.resolve)
    by_person = isinstance(recipe, EmbedderRecipe)

    def key(photo: Photo) -> str:
        return EmbedderTask.group(photo) if by_person else f"{resolved(photo.folder)}/{photo.name}"

    if both := set(map(key, held_out)).intersection(map(key, photos)):
        log.warning(
            "%s in both the data and --validation: %s, such as %s. Its figures will be too good.",
            *("People" if by_person else "Photos", f"{len(both):,}", min(both)),
        )


def task_of(
    recipe: Recipe, photos: Sequence[Photo], held_out: Sequence[Photo], aligned: bool = False
) -> Task:
    if isinstance(recipe, DetectorRecipe):
        return DetectorTask(recipe, photos, held_out)
    if isinstance(recipe, LandmarkRecipe):
        return LandmarkTask(recipe, photos, held_out)
    assert isinstance(recipe, EmbedderRecipe)
    return EmbedderTask(recipe, photos, held_out, aligned)
