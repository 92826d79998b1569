"""LFW's pairs, in folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightlist.api import Sightlist
from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist.evaluation.photos import require, subjects
from sightlist.evaluation.text import records
from sightlist.options import PathLike
from sightlist_calibration.matching import pair_scores
from sightlist_calibration.metrics import Curve, fold_accuracy, pair_curve, standard_error
from sightlist_calibration.space import fit_space
from sightlist_export.progress import Progress, quietly, steps


class Pair(NamedTuple):
    left: Path
    right: Path
    same: bool


@dataclass(frozen=True)
class PairScores:
    accuracy: float
    standard_error: float
    folds: list[float]
    tar_at_far: Curve


@dataclass(frozen=True)
class LfwReport:
    pairs: int
    photos: int
    refused_photos: int
    refused_pairs: int
    """They count as non-matches."""
    fitted: PairScores
    """Normalized scores, with the mean fitted for each fold on the people of the others."""
    raw: PairScores
    """The plain cosine of the network's embeddings."""


def read_pairs(folder: Path, file: Path | None = None) -> list[list[Pair]]:
    """The pairs of each fold."""
    images = folder / "images" if (folder / "images").is_dir() else folder
    file, header = file or folder / "pairs.txt", list[int]()

    def photo(name: str, number: str) -> Path:
        return images / name / f"{name}_{int(number):04}.jpg"

    def parse(fields: list[str]) -> Pair | None:
        if not header:
            folds, half = map(int, fields)
            header.extend((folds, 2 * half))
            return None
        name, first, other, second = [*fields[:2], *fields[::2]] if len(fields) == 3 else fields
        return Pair(photo(name, first), photo(other, second), name == other)

    form = "'folds size' on the first line, then 'name 1 2' or 'name 1 other 2'"
    pairs = [pair for pair in records(file, parse, form) if pair]
    folds, size = header or (0, 0)
    if folds < 2 or not pairs or len(pairs) != folds * size:
        raise InputError(
            f"{file}: expected two or more folds, as large as its first line says. It gives "
            f"{folds} of {size} pairs, and {len(pairs)} pairs follow."
        )
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]


def evaluate_lfw(
    sightlist: Sightlist,
    folder: PathLike,
    *,
    pairs: PathLike | None = None,
    progress: Progress = quietly,
) -> LfwReport:
    """`folder` holds `pairs.txt`, and the people's folders or `images/` with them."""
    folds = read_pairs(Path(folder), Path(pairs) if pairs else None)
    every = [pair for fold in folds for pair in fold]
    photos = sorted({photo for pair in every for photo in pair[:2]})
    require(photos)
    embeddings = np.zeros((len(photos), sightlist.runtime.engine.embedder.dimensions), np.float32)
    for row, subject in enumerate(subjects(sightlist, photos, progress)):
        if not isinstance(subject, InputError):
            embeddings[row] = subject.looks[0].embedding
    usable = np.asarray(embeddings.any(axis=1))
    people = np.unique([photo.parent.name for photo in photos], return_inverse=True)[1]
    rows = {photo: row for row, photo in enumerate(photos)}
    left, right = np.array([(rows[pair.left], rows[pair.right]) for pair in every]).T
    same = np.array([pair.same for pair in every])

    engine = sightlist.runtime.engine
    offsets = engine.cohort.compute_offsets(engine.centre(embeddings))

    def fitted(fold: NDArray[np.intp]) -> Floats:
        others = usable & ~np.isin(people, people[[left[fold], right[fold]]])
        if not others.any():
            raise InputError("No usable photo is of someone outside a fold, so nothing can be fit.")
        space = fit_space(embeddings[others], people[others])
        cosines = pair_scores(space.apply(embeddings) * usable[:, None], left, right)
        return np.asarray(cosines - offsets[left] - offsets[right])

    raw, parts = pair_scores(embeddings, left, right), np.split(np.arange(len(every)), len(folds))
    return LfwReport(
        pairs=len(every),
        photos=len(photos),
        refused_photos=int((~usable).sum()),
        refused_pairs=int(np.isinf(raw).sum()),
        fitted=judged(fitted, same, parts, progress),
        raw=judged(lambda _: raw, same, parts, quietly),
    )


def judged(
    scores_for: Callable[[NDArray[np.intp]], Floats],
    same: NDArray[np.bool_],
    folds: Sequence[NDArray[np.intp]],
    progress: Progress,
) -> PairScores:
    """`scores_for` scores every pair, having learnt nothing from the given fold."""
    accuracies, held_out = [], np.empty(len(same))
    for fold in steps(progress, "Scoring", folds):
        scores = scores_for(fold)
        accuracies.append(fold_accuracy(scores, same, fold))
        held_out[fold] = scores[fold]
    mean, error = float(np.mean(accuracies)), standard_error(accuracies)
    return PairScores(mean, error, accuracies, pair_curve(held_out, same))
