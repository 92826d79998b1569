"""Read the card or the INT8 ranges that a user names."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sightlist import names
from sightlist.errors import ModelError, explain
from sightlist.options import PathLike
from sightlist_export.card import BUILT_IN, Card, DetectorCard, EmbedderCard, FaceCard, LandmarkCard

_MAX_BYTES = 4_000_000


def find_card[Kind: (DetectorCard, EmbedderCard, LandmarkCard)](
    kind: type[Kind], choice: PathLike
) -> Kind:
    """A built-in card by name, or a JSON file. A model beside the latter gets its full path."""
    choice = os.fspath(choice)
    if choice.lower().endswith(".json"):
        card = read_json(kind, path := Path(choice).expanduser())
        beside = (path.parent / card.file).absolute()
        return card.model_copy(update={"file": str(beside)}) if beside.is_file() else card
    known = {
        path.stem: path
        for path in sorted(BUILT_IN.iterdir())
        if (b'"strides"' in path.read_bytes()) == (kind is DetectorCard)
    }
    if choice.lower() not in known:
        job = "detector" if kind is DetectorCard else "embedder"
        raise ModelError(
            f"There is no {job} named '{choice}'.{names.suggestion(choice, known)} "
            f"Use {', '.join(known)}, or the path of your own card, ending in .json."
        )
    return read_json(kind, known[choice.lower()])


def find_placer(choice: PathLike) -> FaceCard:
    """The card of a model that places landmarks: a landmark network, or a detector."""
    path = Path(choice).expanduser()
    if path.suffix.lower() == ".json" and read_json(_Placer, path).family == "all-in-one":
        return find_card(LandmarkCard, choice)
    return find_card(DetectorCard, choice)


class _Placer(BaseModel):
    family: Literal["all-in-one", "yunet", "scrfd"]


def read_json[Content: BaseModel](kind: type[Content], path: Path) -> Content:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ModelError(f"{path}: larger than {_MAX_BYTES:,} bytes")
        return kind.model_validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise ModelError(f"{path}: not a text file; save it as UTF-8") from None
    except ValidationError as error:
        # The wrong family, or a misspelt key, is the cause of the other errors.
        problem = min(
            error.errors(), key=lambda e: (e["loc"] != ("family",), e["type"] != "extra_forbidden")
        )
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            message = f"unknown key '{key}'.{names.suggestion(key, kind.model_fields)}"
        else:
            message = f"{key}: {explain(problem)}" if key else explain(problem)
        raise ModelError(f"{path}: {message}") from None


def origin(card: Card) -> str:
    if card.hub_repo:
        return f"{card.file}  from https://huggingface.co/{card.hub_repo}"
    return f"{card.file}  from {card.source}" if card.source else card.file
