"""Run the `small` recipes, and score them on images and people that they did not train on.

Usage: python -m benchmarks.training [FOLDER [PART...]]

It needs the extra `training`, and downloads ResNet-18. FOLDER keeps the data and the runs, which
resume. The parts are train, detector, landmarks, embedders, classical and chain.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import classical
from benchmarks import training_data as data
from sightlist import InputError, Sightlist
from sightlist.evaluation import evaluate_widerface
from sightlist.evaluation.photos import each, subjects
from sightlist.evaluation.widerface import read_truth
from sightlist.models.cards import find_card
from sightlist.pipeline import media
from sightlist_calibration.drift import overlaps
from sightlist_calibration.matching import pair_scores
from sightlist_calibration.metrics import Picture, average_precision, found_at
from sightlist_calibration.space import JointSpace, Space, fit_space
from sightlist_calibration.tpe import fit_tpe
from sightlist_export.card import EmbedderCard
from sightlist_export.progress import quietly
from sightlist_training.annotations import read_annotations
from sightlist_training.landmarks.task import point_error
from tests import datasets

EMBEDDERS = {
    "crystal": [],
    "softmax": ["loss=softmax"],
    "cosface": ["loss=cosface", "size=80", "seed=1", "steps=400"],
}
FUSED = ("crystal", "cosface")
CALIBRATED_ON = 1400


def command(package, *arguments):
    """Gives its JSON lines."""
    words = [sys.executable, "-m", package, *map(str, arguments), "--json"]
    lines = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout
    return list(map(json.loads, lines.splitlines()))


def card(folder, name):
    return str(folder / name / f"{name}.json")


def chain_of(folder, embedders=()):
    options = {"detector": card(folder, "dpssd"), "landmarks": card(folder, "landmarks")}
    return options | ({"embedder": [card(folder, name) for name in embedders]} if embedders else {})


def train(folder):
    boxes = data.boxes(folder / "data", "fit")
    faces = folder / "data/fit.txt", "--images", folder / "data/fit"
    runs = {"dpssd": ["detector", boxes, "--pretrained"], "landmarks": ["landmarks", *faces]}
    for name, changes in EMBEDDERS.items():
        runs[name] = ["embedder", *faces, "--pretrained", *(f"--set={c}" for c in changes)]
    for name, arguments in runs.items():
        (result,) = command("sightlist_training", "run", *arguments, "--out", folder / name)
        print(name, result["history"][-1], flush=True)


def detector(folder):
    truth = read_truth(datasets.root() / "widerface")["hard"].values()
    sizes = np.vstack([labels.boxes[:, 2:] for labels in truth])
    aspects = np.divide(*sizes[sizes.min(axis=1) > 0].T)
    print(
        f"WIDER FACE's {len(aspects):,} validation boxes: mean width over height "
        f"{aspects.mean():.3f}; {(aspects > 1).mean():.1%} are wider than tall"
    )
    scenes = read_annotations(data.boxes(folder / "data", "test"))
    for name, options in (("DPSSD", chain_of(folder)), ("YuNet", {})):
        with Sightlist(**options) as sightlist:
            report = evaluate_widerface(sightlist, data.wider_to_score(folder / "data"))
            found = sightlist.detect(*(s.folder / s.name for s in scenes), min_score=0.1)
        composed = average_precision(map(_picture, scenes, found))
        levels = " / ".join(f"{level.ap:.3f}" for level in report.levels.values())
        print(f"{name}: AP {levels} on {report.images} of WIDER's images;", end=" ")
        print(f"{composed:.3f} on {len(scenes)} scenes from LFW", flush=True)


def _picture(scene, detection):
    boxes = np.array([face.box for face in detection.faces]).reshape(-1, 4)
    scores = np.array([face.score for face in detection.faces])
    truth = np.vstack([scene.faces[:, :4], scene.unsure])
    return Picture(boxes, scores, truth, np.arange(len(scene.faces)))


def landmarks(folder):
    """Behind DPSSD, in every fourth photo of the "test" half that has one face."""
    photos = [photo for photo in data.people(folder / "data", "test") if len(photo.faces) == 1][::4]

    async def error(engine, photo):
        frame = await media.load(photo.folder / photo.name)
        faces = await engine.with_landmarks(frame, await media.find_faces(engine, frame))
        boxes = np.array([face.box for face in faces]).reshape(-1, 4)
        for face, (shared,) in zip(faces, overlaps(boxes, photo.faces[:, :4]), strict=True):
            if shared >= 0.5 and face.landmarks:
                return point_error(np.array(face.landmarks), photo.faces[0, 4:])
        return np.nan

    with Sightlist(**chain_of(folder)) as sightlist:
        errors = np.array(list(each(sightlist, error, photos, "", quietly)))
    print(
        f"Landmarks: mean error {np.nanmean(errors):.1%} of the eye distance, median "
        f"{np.nanmedian(errors):.1%}; none for {np.isnan(errors).sum()} of {len(errors)} faces"
    )


def _embedded(folder, photos):
    """Behind DPSSD and the landmark network. Gives each embedder's rows, and which are usable."""
    widths = [find_card(EmbedderCard, card(folder, name)).dimensions for name in EMBEDDERS]
    rows = np.zeros((len(photos), sum(widths)), np.float32)
    with Sightlist(**chain_of(folder, EMBEDDERS)) as sightlist:
        for row, subject in enumerate(subjects(sightlist, photos, quietly)):
            if not isinstance(subject, InputError):
                rows[row] = subject.looks[0].embedding
    parts = np.split(rows, np.cumsum(widths[:-1]), axis=1)
    return dict(zip(EMBEDDERS, map(classical.unit, parts), strict=True)), rows.any(axis=1)


def embedders(folder):
    """As in the paper, TPE is fitted on training people: here, those with two photos or more."""
    protocol = classical.Protocol(data.pairs(folder / "data"))
    known = [photos[:10] for photos in datasets.lfw("fit").values() if len(photos) > 1]
    fitting, kept = _embedded(folder, [photo for photos in known for photo in photos])
    owners = np.repeat(range(len(known)), list(map(len, known)))[kept]
    scored, usable = _embedded(folder, protocol.photos)
    print(f"{len(protocol.same):,} pairs of {len(usable):,} photos; {(~usable).sum()} refused")
    spaces = {}
    for name, rows in fitting.items():
        spaces[name, False] = plain = fit_space(rows[kept], owners)
        spaces[name, True] = Space(plain.mean, fit_tpe(plain.apply(rows[kept]), owners))
    left, right = np.triu_indices(usable.sum(), 1)
    same = protocol.people[usable][left] == protocol.people[usable][right]
    for names in [*zip(EMBEDDERS), FUSED]:
        for tpe in (False, True):
            space = JointSpace([spaces[name, tpe] for name in names])
            vectors = space.apply(np.hstack([scored[name] for name in names]))
            result = protocol.judge(lambda v, _, __, *rows: pair_scores(v, *rows), vectors, usable)
            every = (vectors[usable] @ vectors[usable].T)[left, right]
            tar = f"  TAR at FAR 1%, every pair: {found_at(0.01, every[~same], every[same]):.1%}"
            classical.show(" + ".join(names) + ", TPE" * tpe, result, tar)


def baselines(folder):
    for result in classical.accuracies(classical.Protocol(data.pairs(folder / "data"))):
        classical.show(*result)


def chain(folder):
    """The commands that a user would run: TPE and thresholds, the gate, and the portal clip."""
    cards, portal = folder / "cards", datasets.root() / "portal"
    for photos in list(datasets.lfw("test").values())[:CALIBRATED_ON]:  # people new to them
        for photo in photos[:3]:
            data.link(folder / "data/others" / photo.parent.name / photo.name, photo)
    # Once is enough for DPSSD's card, and YuNet is quicker.
    for name, finder in zip(FUSED, (card(folder, "dpssd"), "yunet"), strict=True):
        if not (cards / f"{name}.json").exists():
            own = ["--detector", finder, "--landmarks", card(folder, "landmarks")]
            own += ["--embedder", card(folder, name), "--labelled", folder / "data/others"]
            print(*command("sightlist", "calibrate", *own, "--out", cards), flush=True)
    both = ",".join(str(cards / f"{name}.json") for name in FUSED)
    options = [*(f"--{k}={cards / Path(v).name}" for k, v in chain_of(folder).items())]
    options += ["--embedder", both, "--data", folder / "list"]
    (report,) = command("sightlist", "export", "--onnx-only", "--out", folder / "export", *options)
    print("Export at FP16:", "passed" if report["passed"] else report["failures"], flush=True)
    for still in sorted((portal / "stills").iterdir())[::2]:
        data.link(folder / "listed" / still.name, still)
    for rate in (0.001, 0.1):
        watched = portal / "portal.mp4", "--watchlist", folder / "listed"
        *hits, _ = command("sightlist", "watch", *watched, "--false-alert-rate", rate, *options)
        right = [
            h["person"] for h in hits if datasets.portal_person(h["frame"], h["box"]) == h["person"]
        ]
        print(f"Portal at a false-alert rate of {rate}: found {len(set(right))} of 12,", end=" ")
        print(f"with {len(hits) - len(right)} other hits", flush=True)


PARTS = {
    "train": train,
    "detector": detector,
    "landmarks": landmarks,
    "embedders": embedders,
    "classical": baselines,
    "chain": chain,
}


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else "sightlist-training").absolute()
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
