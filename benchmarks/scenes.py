"""The main job against decoding alone, by scene, size, codec and number of files.

Usage: python -m benchmarks.scenes [FOLDER]. A FOLDER keeps the clips for the next run.
"""

import logging
import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line has it

from benchmarks import comparing, footage
from benchmarks.accuracy import Stage
from tests import datasets

ROUNDS = 3


def row(sightlist, label, clip, copies=1):
    """Decoding and watching take turns."""
    rounds = []
    for _ in range(ROUNDS if copies == 1 else 1):
        floor = comparing.decoding(clip)
        list(run := sightlist.watch(*[clip] * copies))
        summary = run.summary
        cost = summary.cpu_seconds / summary.frames
        rounds.append((floor * 1000, cost * 1000, cost / floor, summary.frames / summary.seconds))
    *costs, speed = map(median, zip(*rounds, strict=True))
    return label, *(f"{value:.2f}" for value in costs), f"{speed:,.0f}"


def main():
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as name:
        clips = Path(sys.argv[1] if sys.argv[1:] else name)
        clips.mkdir(exist_ok=True)
        portal = datasets.root() / "portal/portal.mp4"
        cases = [(label, footage.clip(clips, label)) for label in footage.SCENES] + [
            ("A meeting, 720p at 60 Hz, B-frames", datasets.root() / "clips/four_people.mp4"),
            ("Visitors, 432p at 10 Hz, B-frames", datasets.root() / "clips/one_by_one.mp4"),
            ("The portal", portal),
            ("The portal, 32 copies at once", portal, 32),
        ]
        with Stage(Path(name)).sightlist() as sightlist:
            sightlist.enroll(*sorted((datasets.root() / "portal/stills").iterdir())[:12])
            rows = [row(sightlist, *case) for case in cases]
    head = "Scene", "Decoding, CPU ms a frame", "Sightlist", "Ratio", "Frames a second"
    print(comparing.table(head, rows))


if __name__ == "__main__":
    main()
