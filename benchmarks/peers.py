"""Speed and accuracy of Sightlist and its peers, on the portal clip with 1,000 people listed."""

import json
import resource
import shutil
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks import comparing
from benchmarks.accuracy import Stage
from sightlist import Sightlist
from sightlist_calibration.vectors import unit
from tests import datasets

THRESHOLD = 0.363  # OpenCV's, for SFace
BASE = "OpenCV, every frame"
OURS = {
    "Sightlist": (8, []),
    "Sightlist --rate 3": (8, ["--rate", "3"]),
    "Sightlist --every-frame": (4, ["--every-frame"]),
}


class Result(NamedTuple):
    cost: float
    right: int
    with_start: float | None = None
    at_best: int | None = None


def right(namings, listed, people):
    """Of `people`, the listed who got their own name and no other, and strangers who got none."""
    names = {person: set() for person in people}
    for truth, name in namings:
        if truth:
            names[truth].add(name)
    return sum(given == {person} & listed for person, given in names.items())


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ours(stores, clip, people, copies, options):
    loop = whole = frames = judged = 0
    for data, listed in stores:
        command = sys.executable, "-m", "sightlist", "watch", "--json", "--data", data, *options
        before = children_seconds()
        output = subprocess.check_output([*command, *[clip] * copies], text=True)
        whole += children_seconds() - before
        *hits, summary = map(json.loads, output.splitlines())
        loop, frames = loop + summary["cpu_seconds"], frames + summary["frames"]
        namings = [(datasets.portal_person(h["frame"], h["box"]), h["person"]) for h in hits]
        judged += right(namings, listed, people)
    return Result(loop / frames, judged, with_start=whole / frames)


def theirs(watched, enrolled, halves, people):
    """Each face takes its nearest name, if that passes the threshold."""
    truths = [datasets.portal_person(number, box) for number, box, _ in watched["faces"]]
    vectors, searches = unit(np.array([face[2] for face in watched["faces"]])), []
    for listed in halves:
        names = [name for name in enrolled if name in listed or name not in people]
        scores = vectors @ unit(np.array([enrolled[name] for name in names])).T
        nearest = [names[index] for index in scores.argmax(axis=1)]
        searches.append((listed, list(zip(truths, nearest, scores.max(axis=1), strict=True))))

    def judged(threshold):
        return sum(
            right([face[:2] for face in faces if face[2] >= threshold], listed, people)
            for listed, faces in searches
        )

    best = max(map(judged, np.arange(0.3, 0.9, 0.005)))
    return Result(watched["cost"], judged(THRESHOLD), at_best=best)


def measure(folder, insightface):
    clip = datasets.root() / "portal/portal.mp4"
    stills = {path.stem: path for path in sorted((datasets.root() / "portal/stills").iterdir())}
    halves, stage, stores = [set(list(stills)[start::2]) for start in (0, 1)], Stage(folder), []
    for number, listed in enumerate(halves):
        stores.append((data := shutil.copytree(folder / "base", folder / str(number)), listed))
        with Sightlist(data) as sightlist:
            sightlist.enroll(*(stills[name] for name in listed))
            list(sightlist.watch(clip))  # fills the caches
    results = {label: ours(stores, clip, stills, *how) for label, how in OURS.items()}

    photos = {name: str(path) for name, path in (stage.photos | stills).items()}
    (folder / "photos.json").write_text(json.dumps(photos))
    peers, enrolled = comparing.Peers(folder, insightface), {}
    for peer in peers.names:
        if (library := comparing.library(peer)) not in enrolled:
            enrolled[library] = peers.run("enrol", peer, folder / "photos.json")
        results[peer] = theirs(peers.run("watch", peer, clip), enrolled[library], halves, stills)
    return dict(sorted(results.items(), key=lambda item: item[1].cost)), comparing.decoding(clip)


def plot(results, floor, path):
    axes = comparing.chart("x", xlabel="CPU ms a frame", ylabel="People judged rightly, of 48")
    axes.axvline(floor * 1000, color="grey", linestyle=":", label="Decoding alone")
    for (label, result), marker in zip(results.items(), cycle("osD^v<>PX*")):
        cost = result.cost * 1000
        style = {"color": comparing.COLOURS[comparing.library(label)], "marker": marker}
        axes.plot(cost, result.right, linestyle="", markersize=8, label=label, **style)
        if result.at_best:
            axes.plot([cost] * 2, [result.right, result.at_best], ":", fillstyle="none", **style)
    axes.set(ylim=(0, 50), xticks=(1, 2, 5, 10, 20, 50, 100))
    axes.set_title("Hollow marks: at the threshold that is best in hindsight", fontsize="small")
    axes.legend(fontsize="small", loc="lower left")
    axes.figure.savefig(path)


def main():
    options = comparing.arguments(__doc__)
    with TemporaryDirectory() as folder:
        results, floor = measure(Path(folder), options.insightface)

    def cells(cost):
        return (f"{cost * 1000:.2f}", f"{results[BASE].cost / cost:.1f}") if cost else ("", "")

    rows = [("Decoding alone", *cells(floor), "", "", "", "")]
    for label, result in results.items():
        costs = *cells(result.cost), *cells(result.with_start)
        rows.append((label, *costs, result.right, result.at_best or ""))
    speeds = "CPU ms a frame", "Speed", "With start-up", "Speed"
    print(comparing.table(("Loop", *speeds, "Right, of 48", "In hindsight"), rows))
    if options.plot:
        plot(results, floor, options.plot)


if __name__ == "__main__":
    main()
