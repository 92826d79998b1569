"""How enrolment scales: 1,000 and 10,000 LFW photos through the command line, start-up included.

Usage: python -m benchmarks.enrolment

LFW's pairs have 7,701 photos. The rest are mirror images, under names of their own. Each run has a
fresh store in the temporary folder (TMPDIR), whose disk therefore counts.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from tests import datasets

SIZES = 1_000, 10_000


def lay_out(folder, count):
    originals = sorted((datasets.root() / "lfw/images").glob("*/*.jpg"))
    random.Random(0).shuffle(originals)
    for number in range(count):
        mirrored, index = divmod(number, len(originals))
        photo = originals[index]
        path = folder / f"{photo.parent.name}{' mirrored' * mirrored}" / photo.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if mirrored:
            cv2.imwrite(str(path), cv2.flip(cv2.imread(str(photo)), 1))
        else:
            path.symlink_to(photo.absolute())


def enrol(count):
    """Seconds, CPU seconds, and the files of each status."""
    with TemporaryDirectory() as name:
        lay_out(photos := Path(name, "photos"), count)
        command = [sys.executable, "-m", "sightlist", "enroll", photos, "--json", "--device", "cpu"]
        start, before = time.perf_counter(), os.times()
        run = subprocess.run([*command, "--data", Path(name, "data")], capture_output=True)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    tally = Counter(json.loads(line)["status"] for line in run.stdout.splitlines())
    if tally.total() != count:
        raise SystemExit(run.stderr.decode())
    return seconds, cpu, tally


def main():
    enrol(10)  # fills the cache of prepared models
    costs = []
    for count in SIZES:
        seconds, cpu, tally = enrol(count)
        costs.append((seconds, cpu))
        print(
            f"{count:,} photos: {seconds:.1f} s, {count / seconds:.0f} a second, "
            f"{cpu / count * 1000:.1f} CPU ms each, {dict(tally)}"
        )
    wall, cpu = (large / small for small, large in zip(*costs, strict=True))
    print(f"{SIZES[1]:,} cost {wall:.1f} times {SIZES[0]:,}, and {cpu:.1f} times the CPU time.")


if __name__ == "__main__":
    main()
