"""Measure the built-in cards whose files are at hand, and rewrite them.

Usage: python -m benchmarks.fit_cards [ranges] [recognizability] [scores] [--embedder NAME]

The labeled people are LFW's "fit" half, and the cohort is FairFace's. INT8 ranges also see the
clips of a meeting and of a room. An embedder keeps its `mean_embedding`: stored camera calibrations
are in that space.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sightlist import Sightlist
from sightlist.exporting.recognizability import measure_recognizability
from sightlist.exporting.score_statistics import embed_images, fit_score_statistics
from sightlist.models.cards import find_card, read_json
from sightlist.models.graphs import Models
from sightlist_export.card import BUILT_IN, DetectorCard, EmbedderCard
from sightlist_export.progress import quietly
from tests import datasets

PARTS = ["ranges", "recognizability", "scores"]
# A pair's embedder is measured behind its detector, so the default pair comes last.
PAIRS = [
    ("scrfd-2.5g", "sface"),
    ("scrfd-500m", "sface"),
    ("yunet", "mobilefacenet"),
    ("yunet", "sface"),
]


def update_card(card_type, name, fields):
    card = find_card(card_type, name).model_copy(update=fields)
    (BUILT_IN / f"{name}.json").write_text(card.to_json())


def fit_ranges(models_directory, detector, embedder):
    clips = [datasets.root() / "clips" / name for name in ("four_people.mp4", "one_by_one.mp4")]
    with TemporaryDirectory() as people, TemporaryDirectory() as output_directory:
        for name, photos in datasets.lfw("fit").items():
            Path(people, name).symlink_to(photos[0].parent.absolute())
        with Sightlist(models=models_directory, detector=detector, embedder=embedder) as sightlist:
            paths = sightlist.measure(people, *clips, out=output_directory).cards
        for card_type, path in zip((DetectorCard, EmbedderCard), paths, strict=True):
            card = read_json(card_type, Path(path))
            fields = {"fingerprint": card.fingerprint, "int8_ranges": card.int8_ranges}
            update_card(card_type, card.name, fields)


def fit_non_face_classifier(models_directory, embedder):
    image_paths = list(datasets.read_fairface_labels("fit"))[2000:]
    image_paths += [photos[0] for photos in datasets.lfw("fit").values()][:800:2]
    models = Models.open(models_directory, embedder=embedder)
    classifier = measure_recognizability(models, image_paths, quietly)
    update_card(EmbedderCard, embedder, {"recognizability": classifier})


def fit_scores(models_directory, embedder):
    models = Models.open(models_directory, embedder=embedder)
    people = [photos[:2] for photos in datasets.lfw("fit").values()]
    labeled = embed_images(models, people, True, quietly, "")
    singles = [[photo] for photo in datasets.read_fairface_labels("fit")]
    unlabeled = embed_images(models, singles, False, quietly, "").embeddings
    rows = np.ones(len(labeled.people), bool)
    statistics = fit_score_statistics(models.embedder.card.space(), labeled, rows, unlabeled)
    update_card(EmbedderCard, embedder, statistics.to_card_fields())
    print(f"{embedder}: {len(statistics.cohort.weights)} centroids, {statistics.tail}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--embedder")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    pairs = [pair for pair in PAIRS if arguments.embedder in (None, pair[1])]
    with TemporaryDirectory() as directory:
        models_directory = datasets.all_models(Path(directory))
        for detector, embedder in pairs if "ranges" in parts else ():
            fit_ranges(models_directory, detector, embedder)
        for embedder in dict.fromkeys(name for _, name in pairs):
            if "recognizability" in parts:
                fit_non_face_classifier(models_directory, embedder)
            if "scores" in parts:
                fit_scores(models_directory, embedder)


if __name__ == "__main__":
    main()
