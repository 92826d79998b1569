"""The host-side ceiling of a GPU deployment: what one worker's Python can sustain.

Usage: python -m benchmarks.host [STREAMS]

Decoding and inference are answered from a recording of the portal clip. All else runs: the readers,
the CUDA backend's own Python, tracking, a search among 1,000 people, and the store.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a worker

import numpy as np

from benchmarks.accuracy import Stage
from benchmarks.comparing import table
from sightlist import Camera, Sightlist
from tests import datasets
from tests.standins.replay import Recording

RATE = 9  # so that 5,000 decoded frames a second are 1,500 analysed ones


def once(sightlist, recording, cameras):
    hits = list(run := sightlist.watch(*cameras))
    assert len(hits) == len(cameras) * len(recording.hits)
    summary = run.summary
    looks = sum(stream.looks for stream in summary.streams)
    return [count / summary.seconds for count in (summary.frames, summary.analysed, looks)]


def main():
    streams = int(sys.argv[1]) if sys.argv[1:] else 64
    camera = Camera(url=datasets.root() / "portal/portal.mp4", rate=RATE)
    with TemporaryDirectory() as name:
        Stage(folder := Path(name))
        with Sightlist(folder / "base", device="cpu") as sightlist:
            sightlist.enroll(*sorted((datasets.root() / "portal/stills").iterdir())[:12])
        with Sightlist(folder / "base", device="cpu") as sightlist:
            recording = Recording(sightlist, camera)
        with recording.replayed(), Sightlist(folder / "base", device="cuda") as sightlist:
            rates = [once(sightlist, recording, [camera] * streams) for _ in range(5)]
    labels = "Frames decoded", "Frames analysed", "Looks"
    spreads = np.percentile(rates, (50, 0, 100), axis=0).T
    rows = [(k, *(f"{n:,.0f}" for n in row)) for k, row in zip(labels, spreads, strict=True)]
    print(table(("A second", "Median of five runs", "Least", "Most"), rows))


if __name__ == "__main__":
    main()
