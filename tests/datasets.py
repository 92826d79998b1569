"""The public data sets in SIGHTLIST_DATASETS, for tests and benchmarks."""

import csv
import os
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from tests import model_files

# LFW has these people under another name too. The names tell, but for the last: it is
# model-labelled, by a score of 0.79 against a photo of Diana Taurasi.
SECOND_NAMES = {
    *("Dai_Chul_Chyung", "Odai_Hussein", "Hasan_Wirayuda", "Wang_Nan", "Joseph_Blatter"),
    *("Prince_Felipe", "Cristina_Fernandez", "John_Gruden", "Shavon_Earp"),
}


def root():
    if not os.environ.get("SIGHTLIST_DATASETS"):
        raise SystemExit(
            "Set SIGHTLIST_DATASETS to the data sets' folder: see docs/contributing.md"
        )
    return Path(os.environ["SIGHTLIST_DATASETS"])


@cache
def lfw(half):
    """Photos by person. Cards are fitted on the half "fit"; all else uses the half "test"."""
    wanted = {"fit": 0, "test": 1}[half]
    return {
        folder.name: sorted(folder.iterdir())
        for folder in sorted((root() / "lfw/images").iterdir())
        if zlib.crc32(folder.name.encode()) % 2 == wanted and folder.name not in SECOND_NAMES
    }


@cache
def read_fairface_labels(half):
    """`age`, `gender` and `race` by photo. The half "fit" is images 1 to 5,000."""
    with (root() / "fairface/labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    selected = {"fit": rows[:5000], "test": rows[5000:]}[half]
    return {root() / "fairface" / row["file"]: row for row in selected}


def portal_person(frame, box):
    """Whom the portal's labels put at this box, in a frame counted from 0, or None."""
    rows = _portal_truth()
    rows = rows[rows[:, 0] == frame + 1]
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    misses = np.hypot(rows[:, 2] + rows[:, 4] / 2 - x, rows[:, 3] + rows[:, 5] / 2 - y)
    if not len(rows) or misses.min() > box[2] / 2:
        return None
    return f"person{int(rows[misses.argmin(), 1]):02}"


@cache
def _portal_truth():
    return np.loadtxt(root() / "portal/truth.txt", delimiter=",")


def all_models(folder):
    """Fill a folder with links to the default models and the data sets' other ones."""
    for source in (model_files.folder(), root() / "models"):
        for file in source.glob("*.onnx"):
            (folder / file.name).symlink_to(file.absolute())
    return folder
