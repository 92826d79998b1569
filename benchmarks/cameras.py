"""Latency against the number of live portal cameras, for Sightlist and its peers."""

import logging
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import comparing
from benchmarks.accuracy import Stage
from sightlist import Camera, Sightlist
from tests import datasets
from tests.servers import MediaMtx

SENDERS = 8
"""They start at different moments, so that the cameras' key frames do not coincide."""
COUNTS, PEER_COUNTS = (1, 4, 8, 12, 16, 20, 24, 32), (1, 2, 3, 4, 6, 8)
SETTLING, SECONDS = 8, 23.5  # once through the clip


@contextmanager
def senders(folder):
    """The addresses of RTSP cameras that show the portal."""
    with ExitStack() as stack:
        server, urls = stack.enter_context(MediaMtx(folder)), []
        for number in range(SENDERS):
            clip = datasets.root() / "portal/portal.mp4"
            urls.append(stack.enter_context(server.camera(f"cam{number}", clip)))
            time.sleep(2 / SENDERS)
        yield urls


def steady(sightlist, urls, count, seconds):
    """The summaries before and after so many seconds of a run that has settled."""
    with sightlist.watch(
        *(Camera(name=str(i), url=urls[i % SENDERS]) for i in range(count))
    ) as run:
        time.sleep(SETTLING)
        run.latencies.clear()
        before = run.summary
        time.sleep(seconds)
        return before, run.summary


def ours(data, urls, count):
    logging.disable(logging.WARNING)
    with Sightlist(data) as sightlist:
        before, after = steady(sightlist, urls, count, SECONDS)
    dropped, analysed = after.dropped - before.dropped, after.analysed - before.analysed
    busy = (after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds)
    return after.latency_ms.p50, after.latency_ms.p99, dropped / (dropped + analysed), busy


def measure(folder, insightface):
    Stage(folder)
    with Sightlist(folder / "base") as sightlist:
        sightlist.enroll(*sorted((datasets.root() / "portal/stills").iterdir())[:12])
    results = {"Sightlist": {}}
    # In a process of its own, because the senders are threads of this one.
    with (
        senders(folder) as urls,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        for count in COUNTS:
            results["Sightlist"][count] = pool.submit(ours, folder / "base", urls, count).result()
    peers = comparing.Peers(folder, insightface)
    for peer in (name for name in peers.names if name.count(",") == 1):
        for count in PEER_COUNTS:
            ages = peers.run("live", peer, datasets.root() / "portal/portal.mp4", count)
            results.setdefault(peer, {})[count] = tuple(1000 * np.percentile(ages, (50, 99)))
            if max(ages) > 3:
                break
    return results


def plot(results, path):
    axes = comparing.chart("y", xlabel="Cameras", ylabel="Latency at p99, ms")
    for label, runs in results.items():
        colour = comparing.COLOURS[comparing.library(label)]
        marker = "s" if "every" in label else "o"
        axes.plot(
            list(runs), [run[1] for run in runs.values()], marker=marker, color=colour, label=label
        )
    for count, (_, late, dropped, _) in results["Sightlist"].items():
        if dropped >= 0.005:
            place = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
            axes.annotate(f"{dropped:.0%} dropped", (count, late), fontsize="x-small", **place)
    axes.set(xticks=COUNTS, yticks=(10, 30, 100, 300, 1000, 3000), xlim=(0, COUNTS[-1] + 3))
    axes.legend(fontsize="small", loc="lower right")
    axes.figure.savefig(path)


def main():
    options = comparing.arguments(__doc__)
    with TemporaryDirectory() as folder:
        results = measure(Path(folder), options.insightface)
    rows = [
        (count, f"{usual:.0f}", f"{late:.0f}", f"{dropped:.1%}", f"{busy:.2f}")
        for count, (usual, late, dropped, busy) in results["Sightlist"].items()
    ]
    print(comparing.table(("Cameras", "p50, ms", "p99, ms", "Dropped", "Cores busy"), rows))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
