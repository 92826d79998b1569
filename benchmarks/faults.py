"""How soon hits resume after each fault of a camera: `python -m benchmarks.faults`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from sightlist import Sightlist, demo
from tests import faults, model_files
from tests.portraits import EILEEN

LENGTHS = (3.1, 4.6, 6.3, 11.2)
"""Of the faults, in seconds: they end at different points between key frames and retries."""


def enrol_portraits(sightlist, folder):
    """Gives their head-and-shoulders pictures."""
    for name, portrait in (("Grace", demo.LISTED), ("Eileen", EILEEN)):
        cv2.imwrite(str(folder / f"{name}.jpg"), portrait.read())
        sightlist.enroll(folder / f"{name}.jpg")
    return demo.LISTED.cut_out(), EILEEN.cut_out()


def main():
    with TemporaryDirectory() as scratch, Sightlist(scratch, model_files.folder()) as sightlist:
        films = faults.clips(Path(scratch), enrol_portraits(sightlist, Path(scratch)))
        runs = [faults.endure(sightlist, Path(scratch), films, length) for length in LENGTHS]
    for case in faults.CASES:
        seconds = " ".join(f"{run[case].seconds:4.1f}" for run in runs)
        print(f"{case:28} {seconds} s   {runs[-1][case].during.error or ''}")


if __name__ == "__main__":
    main()
