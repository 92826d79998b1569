"""The data of `benchmarks.training`, in the formats that users bring.

LFW's "fit" half trains and its "test" half is scored. WIDER FACE's events with even numbers train,
and the odd ones are scored. Faces in LFW are model-labelled, by the default detector.
"""

import cv2
import numpy as np

from sightlist.evaluation.lfw import read_pairs
from sightlist.evaluation.widerface import read_truth
from sightlist_training.annotations import read_annotations, write_annotations
from sightlist_training.labelling import label
from tests import datasets

SCENE = 512
SCENES = {"fit": 400, "test": 100}
WIDER_REPEATS = 5  # so that real photos are about half of the detector's examples


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_symlink():
        path.symlink_to(target.absolute())


def people(folder, half):
    """The labelled photos of one half, which `folder/half/` holds as a folder for each person."""
    if not (file := folder / f"{half}.txt").exists():
        for name, photos in datasets.lfw(half).items():
            link(folder / half / name, photos[0].parent)
        write_annotations(file, label(folder / half))
    return read_annotations(file, folder / half)


def wider(half):
    """Each present image of the half, with all its boxes."""
    truth = read_truth(datasets.root() / "widerface")["hard"]
    return {
        path: labels.boxes
        for path, labels in truth.items()
        if path.exists() and int(path.parent.name.split("-")[0]) % 2 == (half == "test")
    }


def wider_to_score(folder):
    """Laid out for `sightlist evaluate widerface`."""
    link(folder / "wider/truth", datasets.root() / "widerface/truth")
    for path in wider("test"):
        link(folder / "wider/images" / path.parent.name, path.parent)
    return folder / "wider"


def boxes(folder, half):
    """An annotation file in WIDER FACE's format: the scenes, and for "fit" WIDER's images too."""
    if (file := folder / f"boxes-{half}.txt").exists():
        return file
    photos, random, entries = people(folder, half), np.random.default_rng(0), []
    (folder / "scenes").mkdir(exist_ok=True)
    for number in range(SCENES[half]):
        image, rows = _scene(photos, random)
        cv2.imwrite(str(folder / (name := f"scenes/{half}-{number}.jpg")), image)
        entries.append((name, rows))
    for path, found in wider(half).items() if half == "fit" else ():
        link(folder / (name := f"scenes/{path.name}"), path)
        entries += [(name, [(*box, 0) for box in found])] * WIDER_REPEATS
    lines = []
    for name, rows in entries:
        lines += [name, str(len(rows))]
        lines += ["{:.0f} {:.0f} {:.0f} {:.0f} 0 0 0 {} 0 0".format(*row) for row in rows]
    file.write_text("\n".join(lines) + "\n")
    return file


def _scene(photos, random):
    """Tiles of 64 to 256 px, each a part of a photo. Rows are a box and WIDER's `invalid`."""
    image, rows, tiles = np.zeros((SCENE, SCENE, 3), np.uint8), [], [(0, 0, SCENE)]
    while tiles:
        x, y, side = tiles.pop()
        if random.random() < {512: 1, 256: 0.65, 128: 0.35}.get(side, 0):
            half = side // 2
            tiles += [(x + dx, y + dy, half) for dx in (0, half) for dy in (0, half)]
            continue
        photo = photos[random.integers(len(photos))]
        pixels = photo.read()
        part = round(len(pixels) * random.uniform(0.65, 1))
        left, top = random.integers(len(pixels) - part + 1, size=2)
        cut = pixels[top : top + part, left : left + part]
        image[y : y + side, x : x + side] = cv2.resize(
            cut, (side, side), None, 0, 0, cv2.INTER_AREA
        )
        for index, box in enumerate(np.vstack([photo.faces[:, :4], photo.unsure])):
            low, high = (np.clip(c - (left, top), 0, part) for c in (box[:2], box[:2] + box[2:]))
            if shown := (high - low).prod() / box[2:].prod():
                invalid = int(index >= len(photo.faces) or shown < 0.6)
                rows.append((*(low * side / part + (x, y)), *((high - low) * side / part), invalid))
    return image, rows


def pairs(folder):
    """A pairs.txt of LFW's standard pairs whose people are both in the "test" half.

    Each fold keeps its first n matched and n mismatched ones, with the largest n that all allow.
    """
    allowed, kinds = datasets.lfw("test"), []
    for fold in read_pairs(datasets.root() / "lfw"):
        own = [pair for pair in fold if all(photo.parent.name in allowed for photo in pair[:2])]
        kinds += [[pair for pair in own if pair.same == same] for same in (True, False)]
    count = min(map(len, kinds))
    lines = [f"{len(kinds) // 2} {count}"]
    for pair in (pair for kind in kinds for pair in kind[:count]):
        (name, first), (other, second) = (photo.stem.rsplit("_", 1) for photo in pair[:2])
        lines.append(" ".join([name, first, *[other] * (not pair.same), second]))
    (file := folder / "pairs.txt").write_text("\n".join(lines) + "\n")
    return file
