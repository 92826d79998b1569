"""A million people on the list: `python -m benchmarks.large_list`. It needs 4 GB of disk."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from sightlist import InputError, Sightlist
from sightlist.gallery.index import threshold
from sightlist.pipeline import queries
from sightlist_calibration.vectors import unit
from tests import crowds, datasets, model_files


def embed(sightlist, photos):
    runtime = sightlist.runtime
    found = runtime.each(lambda photo: queries.portrait(runtime.engine, photo), photos)
    return [None if isinstance(one, InputError) else one.looks[0].embedding for one in found]


def run(data, *arguments):
    """Its lines of JSON, wall seconds, and peak megabytes."""
    command = [sys.executable, "-m", "sightlist", "--json", "--data", data, *arguments]
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    lines, peak = [], 0.0
    while process.poll() is None:  # a child's own rusage would start from this process's size
        status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
        peak = max(peak, int(status.split()[0]) / 1024 if status else 0)
        try:
            lines = process.communicate(timeout=0.2)[0].splitlines()
        except subprocess.TimeoutExpired:
            continue
    assert process.returncode == 0
    return list(map(json.loads, lines)), time.perf_counter() - began, peak


def search(sightlist, everyone, probes):
    runtime = sightlist.runtime
    runtime.loop.submit(runtime.watchlist.refresh()).result()
    gallery, centre = runtime.watchlist.gallery, runtime.engine.centre
    exact = faiss.IndexFlatIP(runtime.engine.dimensions)
    exact.add(vectors := centre(everyone).astype(np.float32))
    bar = threshold(runtime.models.tail, 0.001, len(everyone))
    # The hardest cases: made to lie just over the threshold from a random person.
    targets = vectors[:: len(vectors) // 5000]
    aside = np.roll(targets, 1, axis=0)
    aside = unit(aside - targets * np.sum(aside * targets, axis=1, keepdims=True))
    faint = (bar + 0.002) * targets + np.sqrt(1 - (bar + 0.002) ** 2) * aside
    for kind, wanted in (("real second photos", centre(probes)), ("just over it", faint)):
        wanted = wanted.astype(np.float32)
        truth = exact.search(wanted, 1)[0][:, 0]
        began = time.thread_time()
        matches = [gallery.search(vector)[0] for vector in wanted]
        each, over = (time.thread_time() - began) / len(wanted) * 1000, truth >= bar
        scores, margins = np.array([(match.score, match.margin) for match in matches]).T
        found = (np.abs(scores + margins - truth) < 1e-4)[over]
        print(f"Threshold {bar}, {kind}: {found.sum()} of {over.sum()} found, {each:.2f} ms each")
        print(f"  {(scores >= bar).sum()} pass it after normalization")
    began = time.thread_time()
    for vector in wanted[:50]:
        exact.search(vector[None], 1)
    print(f"Exact FAISS: {(time.thread_time() - began) * 20:.1f} ms each")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000)
    count, portal = parser.parse_args().people, datasets.root() / "portal"
    with TemporaryDirectory() as scratch:
        os.environ |= {"SIGHTLIST_MODELS": str(model_files.folder()), "SIGHTLIST_CACHE": scratch}
        large, small = Path(scratch, "large"), Path(scratch, "small")
        with Sightlist(small) as sightlist:
            shapes = embed(sightlist, [own[0] for own in datasets.lfw("fit").values()])
            pairs = [own[:2] for own in datasets.lfw("test").values() if len(own) > 1]
            pairs = zip(*(embed(sightlist, [p[i] for p in pairs]) for i in (0, 1)), strict=True)
            planted, probes = np.swapaxes([p for p in pairs if all(e is not None for e in p)], 0, 1)
        shapes = np.array([embedding for embedding in shapes if embedding is not None])
        everyone = np.vstack([planted, crowds.like(shapes, count - len(planted))])
        for data, size in ((small, 1000), (large, count)):
            file = crowds.save(Path(scratch, "people.npz"), everyone[:size])
            _, seconds, peak = run(data, "people", "import-embeddings", file)
            print(f"Importing {size:,}: {seconds:.0f} s, {peak:.0f} MB")

        for start in ("First start", "Start from the snapshot"):
            _, seconds, peak = run(large, "identify", portal / "stills/person01.jpg")
            print(f"{start}, to the end of `identify`: {seconds:.1f} s, {peak:.0f} MB")
        with Sightlist(large) as sightlist:
            search(sightlist, everyone, probes)

        costs = {small: [], large: []}
        for data in costs:
            run(data, "enroll", portal / "stills")
        for data in [*costs] * 3:
            (*hits, summary), _, peak = run(data, "watch", *[portal / "portal.mp4"] * 8)
            costs[data].append((summary["cpu_seconds"], summary["seconds"], peak, len(hits) / 8))
        (cpu, wall, _, few), (more_cpu, more_wall, peak, many) = np.median(
            [*costs.values()], axis=1
        )
        print(f"Portal: {more_cpu / cpu - 1:+.1%} CPU time, {more_wall / wall - 1:+.1%} wall time")
        print(f"  {peak:.0f} MB; hits a copy, of 24 listed: {many:g}, and {few:g} among 1,000")


if __name__ == "__main__":
    main()
