"""Choices and defaults that the command line needs before anything heavy is imported."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAliasType, get_args

import platformdirs

from sightlist.errors import SettingsError

type Device = Literal["auto", "cpu", "cuda"]
type Precision = Literal["auto", "fp32", "fp16", "bf16", "int8"]
type Method = Literal["minmax", "percentile", "entropy"]
type Role = Literal["viewer", "operator", "administrator"]
"""Each may do all that those before it may."""
type PathLike = str | os.PathLike[str]
type Choice = PathLike | Sequence[PathLike]
"""A model's name or card, or several to use together."""

DETECTOR, EMBEDDER = "yunet", "sface"
METHOD: Method = "percentile"
FALSE_ALERT_RATE = 0.001
HOST, PORT = "127.0.0.1", 8420
RATE = 6
MIN_FACE = 36
MIN_SCORE = 0.6


def get_choices(alias: TypeAliasType) -> tuple[Any, ...]:
    """The values of `type alias = Literal[...]`. `get_args(alias)` itself is empty."""
    return get_args(alias.__value__)


def check(option: str, value: str, alias: TypeAliasType) -> None:
    if value not in (choices := get_choices(alias)):
        raise SettingsError(f"The {option} is one of {', '.join(choices)}.")


def require_writable(folder: Path) -> None:
    """Fail before slow work, not after it. The folder need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SettingsError(f"Cannot write to {folder}: {nearest} is not a folder that allows it.")


def models_folder(chosen: PathLike | None) -> Path | None:
    return _folder(chosen, "SIGHTLIST_MODELS")


def cache_folder() -> Path:
    return _folder(None, "SIGHTLIST_CACHE") or platformdirs.user_cache_path("sightlist")


def _folder(chosen: PathLike | None, variable: str) -> Path | None:
    value = chosen or os.environ.get(variable)
    return Path(value).expanduser() if value else None
