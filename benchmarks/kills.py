"""100 kills of `enroll` and `watch` at random moments: `python -m benchmarks.kills`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from sightlist import demo
from tests import kills, model_files
from tests.scenes import Actor, film


def main():
    os.environ["SIGHTLIST_MODELS"] = str(model_files.folder())
    with TemporaryDirectory() as scratch:
        portrait, clip = Path(scratch, "Grace.jpg"), Path(scratch, "door.mp4")
        cv2.imwrite(str(portrait), demo.LISTED.read())
        film(clip, [Actor(demo.LISTED.cut_out(), 0, 2)])
        confirmed, missing = kills.endure(Path(scratch), portrait, clip, 100)
    counts = " and ".join(f"{len(found):,} {kind}" for kind, found in confirmed.items())
    print(f"{counts} were confirmed. Missing afterwards: {len(missing)}.")


if __name__ == "__main__":
    main()
