"""The IJB protocols: templates of many images, compared 1:1 and searched 1:N."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from sightlist.api import Sightlist
from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist.evaluation.ijb_meta import Protocol, Shot, read_protocol
from sightlist.evaluation.photos import each
from sightlist.models.alignment import aligned_view
from sightlist.options import PathLike
from sightlist.pipeline import media, queries
from sightlist.pipeline.engine import Engine
from sightlist.tracking.template import fuse
from sightlist_calibration.list_reference import MAX_SAMPLE_SIZE, ListReference
from sightlist_calibration.matching import SearchScores, pair_scores, score_search, search
from sightlist_calibration.metrics import Curve, pair_curve
from sightlist_export.progress import Progress, quietly


@dataclass(frozen=True)
class EndToEnd:
    """With the probes detected and aligned by Sightlist. The galleries keep the given points."""

    images: int
    refused_images: int
    refused_templates: int
    """Those left with no image. They match nobody."""
    search: dict[str, SearchScores]


@dataclass(frozen=True)
class IjbReport:
    images: int
    templates: int
    tar_at_far: Curve | None
    search: dict[str, SearchScores]
    """By gallery."""
    end_to_end: EndToEnd | None


def evaluate_ijb(
    sightlist: Sightlist,
    folder: PathLike,
    *,
    end_to_end: bool = False,
    progress: Progress = quietly,
) -> IjbReport:
    """`folder` holds `meta/` and `loose_crop/`. Only one vector a template is kept in memory."""
    protocol = read_protocol(Path(folder))
    if end_to_end and not protocol.galleries:
        raise InputError(
            f"{folder}: --end-to-end needs the 1:N lists, such as *_1N_gallery_G1.csv."
        )
    shots, pairs = protocol.shots, protocol.pairs
    shape = protocol.templates, sightlist.runtime.engine.dimensions
    vectors = each(sightlist, partial(_given, protocol), shots, "Embedding", progress)
    templates, _ = _templates(shots, vectors, shape)
    tar = wild = None
    engine = sightlist.runtime.engine
    if pairs is not None:
        progress("Scoring", 0, 1)
        tar = pair_curve(
            pair_scores(templates, pairs["left"], pairs["right"], engine.cohort), pairs["same"]
        )
    if end_to_end:
        probed = [shot for shot in shots if shot.template in protocol.probes]
        found = each(sightlist, partial(_detected, protocol), probed, "Detecting", progress)
        probes, used = _templates(probed, found, shape)
        empty = len(protocol.probes) - int(probes.any(axis=1).sum())
        wild = EndToEnd(
            len(probed), len(probed) - used, empty, _search(engine, protocol, probes, templates)
        )
    return IjbReport(
        len(shots), len(templates), tar, _search(engine, protocol, templates, templates), wild
    )


async def _given(protocol: Protocol, engine: Engine, shot: Shot) -> Floats:
    path = protocol.images / shot.image
    try:
        frame = await media.load(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    points = [(x, y) for x, y in protocol.landmarks[shot.image].reshape(5, 2).tolist()]
    crops = await engine.crop([aligned_view(frame, points, engine.embedder.size)])
    (embedding,) = await engine.embed(crops)
    return engine.centre(embedding)


async def _detected(protocol: Protocol, engine: Engine, shot: Shot) -> Floats | None:
    subject = await queries.portrait(engine, protocol.images / shot.image)
    return None if isinstance(subject, InputError) else subject.vector


def _templates(
    shots: Sequence[Shot], vectors: Iterable[Floats | None], shape: tuple[int, int]
) -> tuple[Floats, int]:
    """Averaged within each medium, then across them. Also gives the number of images used."""
    templates, used = np.zeros(shape, np.float32), 0
    usable = ((shot, v) for shot, v in zip(shots, vectors, strict=True) if v is not None)
    for row, images in groupby(usable, lambda image: image[0].template):
        parts = [[v for _, v in medium] for _, medium in groupby(images, lambda i: i[0].medium)]
        templates[row] = fuse([fuse(medium) for medium in parts])
        used += sum(map(len, parts))
    return templates, used


def _search(
    engine: Engine, protocol: Protocol, probes: Floats, templates: Floats
) -> dict[str, SearchScores]:
    vectors, people = probes[[*protocol.probes]], np.array([*protocol.probes.values()])
    results = {}
    for name, gallery in protocol.galleries.items():
        listed, model = templates[[*gallery]], engine.cohort
        if tail := engine.embedder.impostor_tail:
            step = -(-len(listed) // MAX_SAMPLE_SIZE)
            model = ListReference(listed[::step], engine.cohort, tail)
        listed_people = np.array([*gallery.values()])
        results[name] = score_search(search(vectors, people, listed, listed_people, model))
    return results
