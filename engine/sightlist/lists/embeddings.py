"""Read a file of embeddings that were computed elsewhere, and check that they are this model's."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from sightlist import names
from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist_export.card import EmbedderCard

MAX_BYTES = 20_000_000_000
_FEWEST_TO_JUDGE = 10
_HOW = "Write it with numpy.savez(file, names=..., embeddings=...)"


def read_embeddings(path: Path, card: EmbedderCard) -> tuple[list[str], Floats]:
    """At length 1. A fault anywhere refuses the whole file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: more than {MAX_BYTES // 10**9} GB when unpacked.")
        with np.load(path, allow_pickle=False) as arrays:
            given, vectors = arrays["names"], arrays["embeddings"]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except KeyError:
        raise InputError(f"{path}: it needs the arrays names and embeddings. {_HOW}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path}: not an .npz file, or a damaged one. {_HOW}.") from None
    except ValueError:
        raise InputError(f"{path}: its arrays hold objects. Give names `.astype(str)`.") from None

    if given.ndim != 1 or given.dtype.kind not in "Uiu" or not len(given):
        raise InputError(f"{path}: names must be a row of text or of whole numbers.")
    if vectors.dtype.kind != "f" or vectors.shape != (len(given), card.dimensions):
        raise InputError(
            f"{path}: embeddings must be floats of the shape {[len(given), card.dimensions]}, for "
            f"these names and {card.name}; got {vectors.dtype} {list(vectors.shape)}."
        )
    vectors = vectors.astype(np.float32, copy=False)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if len(bad := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))):
        raise InputError(f"{path}: embedding {bad[0]} is zero or not finite.")
    vectors /= lengths[:, None]
    _require_this_model(path, vectors, card)
    cleaned = []
    for row, name in enumerate(given.tolist()):
        try:
            cleaned.append(names.clean_person_name(str(name)))
        except InputError as error:
            raise InputError(f"{path}, name {row}: {error}.") from None
    return cleaned, vectors


def _require_this_model(path: Path, vectors: Floats, card: EmbedderCard) -> None:
    """A model's embeddings all lean towards its mean, and another's do not."""
    if len(vectors) >= _FEWEST_TO_JUDGE and card.mean_embedding and len(card.members) == 1:
        mean = np.array(card.mean_embedding)
        if vectors.mean(axis=0, dtype=np.float64) @ mean < 0.4 * mean @ mean:
            raise InputError(
                f"{path}: these do not look like the raw output of {card.name}. Embeddings of "
                "different models cannot be compared."
            )
