"""Three times as many RTSP cameras as the machine holds: `python -m benchmarks.overload`."""

import argparse
import logging
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cameras import senders, steady
from sightlist import Sightlist
from sightlist.options import RATE
from tests import datasets, model_files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=float, nargs="+", default=[3])
    parser.add_argument("--seconds", type=float, default=60)
    options, portal = parser.parse_args(), datasets.root() / "portal"
    logging.disable(logging.WARNING)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        sightlist = stack.enter_context(Sightlist(scratch, model_files.folder()))
        sightlist.enroll(portal / "stills")
        list(run := sightlist.watch(*[portal / "portal.mp4"] * 8))
        capacity = sum(stream.offset for stream in run.summary.streams) / run.summary.seconds
        print(f"Capacity: {capacity:.1f} cameras.")
        urls = stack.enter_context(senders(scratch))
        for times in options.times:
            report(*steady(sightlist, urls, round(times * capacity), options.seconds))


def report(before, after):
    def growth(field):
        pairs = zip(before.streams, after.streams, strict=True)
        return np.array([getattr(b, field) - getattr(a, field) for a, b in pairs])

    analysed, dropped, elapsed = (
        growth("analysed"),
        growth("dropped"),
        after.seconds - before.seconds,
    )
    lost = dropped / (analysed + dropped)
    print(
        f"{len(after.streams)} cameras: frame age {after.latency_ms}\n"
        f"  lost: {lost.mean():.1%}, from {lost.min():.1%} to {lost.max():.1%} a camera\n"
        f"  analysed a camera: {analysed.min()} to {analysed.max()}, mean {analysed.mean():.0f}\n"
        f"  analysed or counted as dropped: "
        f"{(analysed + dropped).mean() / (elapsed * RATE):.1%} of the frames due\n"
        f"  received: at least {growth('frames').min() / elapsed:.1f} frames a second a camera\n"
        f"  hits: {after.hits - before.hits}, reconnects: {growth('reconnects').sum()}"
    )


if __name__ == "__main__":
    main()
