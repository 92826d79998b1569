"""Whether the asked false-alert rate holds, and what is found at it, on LFW's "test" half.

Usage: python -m benchmarks.false_alerts [stills] [misses] [weighting] [parade]
"""

import logging
import sys
import zlib
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.stats import binomtest

from sightlist import Camera, InputError, Sightlist
from sightlist.gallery.entries import entry_of
from sightlist.gallery.index import Gallery, threshold
from sightlist.pipeline import queries
from sightlist.tracking.template import fuse, fuse_looks
from sightlist.video.photos import read_photo
from sightlist_calibration.metrics import found_at
from tests import datasets, degrade
from tests.scenes import parade as film_parade

RATES, LISTS, DRAWS = (0.01, 0.001), (10, 100, 1000), 10
# The share of the list that is degraded, how, and how the probes are.
CONDITIONS = {
    "photos": (0, "photo", "photo"),
    "camera grabs, all of the list too": (1, "camera", "camera"),
    "infrared, a tenth of the list too": (0.1, "infrared", "infrared"),
}


def picture(photo, kind, face=None):
    if kind == "photo":
        return read_photo(photo)
    random = np.random.default_rng(zlib.crc32(f"{photo.name} {kind} {face}".encode()))
    return degrade.camera(read_photo(photo), random, kind == "infrared", face)


class Lab:
    def __init__(self, sightlist, folder):
        self.sightlist, self.folder, self.people = sightlist, folder, datasets.lfw("test")
        self.engine = sightlist.runtime.engine

    def subjects(self, photos, kind="photo", face=None):
        """By photo, for those that enrolment takes."""
        jobs = (queries.portrait(self.engine, picture(photo, kind, face)) for photo in photos)
        found = zip(photos, self.sightlist.runtime.loop.in_order(jobs, 8), strict=True)
        return {photo: subject for photo, subject in found if not isinstance(subject, InputError)}

    def create_gallery(self):
        return Gallery(self.engine.dimensions, self.engine.cohort, self.engine.models.tail)

    def order(self, draw):
        return list(np.random.default_rng(draw).permutation(list(self.people)))


def stills(lab):
    """Ten random lists of each size. Intervals resample the strangers, who recur among them."""
    firsts = [photos[0] for photos in lab.people.values()]
    subjects = cache(lambda kind: {p.parent.name: s for p, s in lab.subjects(firsts, kind).items()})
    print("| Stills | List | Asked 1% | Asked 0.1% |")
    for label, (share, listed_as, seen_as) in CONDITIONS.items():
        for size in LISTS:
            best = np.full((len(lab.people), DRAWS), np.nan)
            for draw in range(DRAWS):
                gallery, names = lab.create_gallery(), lab.order(draw)[:size]
                sources = [
                    subjects(listed_as if i < share * size else "photo") for i in range(size)
                ]
                pairs = zip(names, sources, strict=True)
                gallery.update([entry_of(n, [s[n].looks]) for n, s in pairs if n in s], [])
                for row, name in enumerate(lab.people):
                    if (probe := subjects(seen_as).get(name)) and not gallery.get(name):
                        best[row, draw] = gallery.search(probe.vector)[0].score
            cells, trials = [], np.isfinite(best).sum(axis=1)
            draws = np.random.default_rng(0).integers(len(best), size=(1000, len(best)))
            for rate in RATES:
                named = (best >= threshold(lab.engine.models.tail, rate, size)).sum(axis=1)
                bounds = np.quantile(named[draws].sum(1) / trials[draws].sum(1), (0.025, 0.975))
                cells.append(cell(named.sum(), trials.sum(), bounds))
            print(f"| {label} | {size:,} |", " | ".join(cells), "|", flush=True)


def misses(lab):
    """With 1,000 listed from one photo each, at a measured 1% of false alerts, over ten splits."""
    found = lab.subjects([photo for photos in lab.people.values() for photo in photos])
    embed = lab.engine.embed([subject.looks[0].crop for subject in found.values()])
    plain = dict(zip(found, lab.sightlist.runtime.loop.submit(embed).result(), strict=True))
    results = {"plain cosine": [], "Sightlist": [], "Sightlist, at a requested 1%": []}
    for draw in range(DRAWS):
        listed = [p for name in lab.order(draw) if (p := lab.people[name][0]) in found][:1000]
        names, probes = [photo.parent.name for photo in listed], sorted(found.keys() - set(listed))
        scores = np.array([plain[p] for p in probes]) @ np.array([plain[p] for p in listed]).T
        gallery = lab.create_gallery()
        gallery.update([entry_of(p.parent.name, [found[p].looks]) for p in listed], [])
        matches = [gallery.search(found[p].vector)[0] for p in probes]
        truth = np.array([photo.parent.name for photo in probes])
        for label, best, named in (
            ("plain cosine", scores.max(axis=1), np.array(names)[scores.argmax(axis=1)]),
            ("Sightlist", np.array([m.score for m in matches]), [m.entry.name for m in matches]),
        ):
            mated = np.isin(truth, names)
            mates = np.where(truth == named, best, -np.inf)[mated]
            results[label].append(1 - found_at(0.01, best[~mated], mates))
        requested_threshold = threshold(lab.engine.models.tail, 0.01, len(listed))
        results["Sightlist, at a requested 1%"].append((mates < requested_threshold).mean())
    for label, values in results.items():
        print(f"{label}: {np.mean(values):.2%} missed ({min(values):.2%} to {max(values):.2%})")


def weighting(lab):
    """Templates of one fair look and two tiny ones, against 500 listed, at a measured 1%."""
    mated = [photos for photos in lab.people.values() if len(photos) > 1][:500]
    strangers = [photos[0] for photos in lab.people.values() if len(photos) == 1][:500]
    listed = lab.subjects([photos[0] for photos in mated])
    probes = [photos[1] for photos in mated] + strangers
    sizes = [lab.subjects(probes, "camera", face) for face in (70, 30, 26)]
    looks = {p: own for p in probes if (own := [s[p].looks[0] for s in sizes if p in s])}
    names, truth = (np.array([p.parent.name for p in photos]) for photos in (listed, looks))
    for label, join in (
        ("plain mean", lambda ls: fuse([k.vector for k in ls])),
        ("by quality", fuse_looks),
    ):
        scores = (
            np.array(list(map(join, looks.values())))
            @ np.array([s.vector for s in listed.values()]).T
        )
        best, known = scores.max(axis=1), np.isin(truth, names)
        mates = np.where(names[scores.argmax(axis=1)] == truth, best, -np.inf)[known]
        print(f"{label}: {1 - found_at(0.01, best[~known], mates):.1%} of {known.sum()} missed")


def parade(lab):
    """`watch`, on every stranger and on up to 100 listed people in their second photo.

    Only the person in the middle of an LFW photo is labelled. Hits on others are counted apart.
    """
    order = sorted(lab.order(0), key=lambda name: len(lab.people[name]) < 2)
    guests = {name: lab.people[name][1] for name in order[:100]}
    strangers = [lab.people[name][0] for name in order[max(LISTS) :]]
    cast = [*guests.items(), *((None, photo) for photo in strangers)]
    cast = [cast[i] for i in np.random.default_rng(0).permutation(len(cast))]
    print("| Video | List | Asked 1% | Asked 0.1% | Listed found at each | On bystanders |")
    for kind in ("camera", "infrared"):
        clip = lab.folder / f"{kind}.mp4"
        actors = film_parade(clip, [picture(photo, kind) for _, photo in cast])
        (folder := lab.folder / kind).mkdir()
        for size in LISTS:
            for index, name in enumerate(order[:size]):
                if not (path := folder / f"{name}.png").exists():
                    degraded = index % 10 == 0
                    cv2.imwrite(
                        str(path), picture(lab.people[name][0], kind if degraded else "photo")
                    )
            cameras = [Camera(url=clip, name=str(rate), false_alert_rate=rate) for rate in RATES]
            shown, bystanders = {rate: [] for rate in RATES}, 0
            for hit in lab.sightlist.watch(*cameras, watchlist=folder):
                if subjects := [i for i, actor in enumerate(actors) if actor.shown_in(hit)]:
                    shown[float(hit.stream)].append((cast[subjects[0]][0], hit.person))
                else:
                    bystanders += 1
            wrong = [sum(name is None for name, _ in hits) for hits in shown.values()]
            cells = [
                cell(n, len(strangers), binomtest(n, len(strangers)).proportion_ci()) for n in wrong
            ]
            right = [str(len({n for n, person in hits if n == person})) for hits in shown.values()]
            print(
                f"| {kind} | {size:,} |",
                " | ".join(cells),
                f"| {', '.join(right)} of {min(size, 100)} | {bystanders} |",
                flush=True,
            )


def cell(count, trials, bounds):
    low, high = (100 * bound for bound in bounds)
    return f"{count / trials:.2%} ({low:.2f} to {high:.2f}): {count:,} of {trials:,}"


def main():
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (stills, misses, weighting, parade)}
    with TemporaryDirectory() as folder, Sightlist(folder) as sightlist:
        for name in sys.argv[1:] or parts:
            parts[name](Lab(sightlist, Path(folder)))


if __name__ == "__main__":
    main()
