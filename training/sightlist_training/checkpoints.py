"""All that a run needs to go on, in one file."""

import io
from pathlib import Path
from typing import Any, TypedDict, cast

import torch
from torch import Tensor

from sightlist.errors import InputError, SettingsError
from sightlist.evaluation.photos import require
from sightlist_export.cache import write_whole

_FREE = ("steps", "validate_every")  # these may change when a run resumes


class Checkpoint(TypedDict):
    settings: dict[str, Any]
    """The recipe, and a digest of the data."""
    step: int
    history: list[dict[str, float]]
    network: dict[str, Tensor]
    loss: dict[str, Tensor]
    optimiser: dict[str, Any]
    scaler: dict[str, Any]


def save(file: Path, checkpoint: Checkpoint) -> None:
    torch.save(checkpoint, content := io.BytesIO())
    write_whole(file, content.getvalue())


def resumable(file: Path, settings: dict[str, Any]) -> Checkpoint | None:
    """The checkpoint, if there is one. It must be of the same run."""
    if not file.exists():
        return None
    content = _load(file)
    if content.keys() != Checkpoint.__annotations__.keys():
        raise InputError(f"{file}: not a checkpoint of sightlist-train.")
    theirs = content["settings"]
    if changed := [k for k, v in settings.items() if k not in _FREE and theirs.get(k) != v]:
        raise SettingsError(
            f"{file} is of a run that differs in: {', '.join(changed)}. Give the same to resume "
            "it, or another --out."
        )
    if content["step"] > settings["steps"]:
        raise SettingsError(
            f"{file} is at step {content['step']:,} already, which is past `steps`."
        )
    return cast(Checkpoint, content)


def weights_in(file: Path) -> dict[str, Tensor]:
    """A checkpoint's network, or a bare state dictionary."""
    require([file])
    content = _load(file)
    weights = content.get("network", content)
    if not isinstance(weights, dict) or not all(isinstance(v, Tensor) for v in weights.values()):
        raise InputError(f"{file}: neither a checkpoint nor a network's weights.")
    return weights


def _load(file: Path) -> dict[str, Any]:
    """Only tensors and plain values: a file can run no code."""
    try:
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception as error:  # of zip, pickle and PyTorch, which share no base
        raise InputError(f"{file}: damaged, or not a file of PyTorch weights.") from error
