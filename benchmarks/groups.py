"""The false-alert rate (FPIR) when the list and the strangers are of one group or condition.

Usage: python -m benchmarks.groups [photos] [video]

The people are of FairFace's and LFW's "test" halves, and the London set: no card was fitted on any.
"""

import logging
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.false_alerts import Lab
from sightlist import Camera, InputError, Sightlist
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import threshold
from sightlist.pipeline import queries
from sightlist.video.photos import read_photo
from tests import datasets, degrade
from tests.scenes import parade

RATE = 0.01
LIST_SIZES = (5, 100, 1000)
_MAX_LISTED_FRACTION = 0.75  # of a group; the others are the strangers
_DRAW_COUNT = 10
_REPEAT_SCORE = 0.5
_MAX_STRANGER_COUNT = 500
_VIDEO_STRANGER_COUNT = 150
_OCCLUDED_PERSON_COUNT = 1334
_CHILD_AGES, _OLD_AGES = ("0-2", "3-9", "10-19"), ("60-69", "more than 70")
_RACES = ("Black", "Indian", "East Asian", "Southeast Asian", "Latino_Hispanic", "Middle Eastern")


def list_groups():
    """One photo of each person, by the label of their group."""
    labels = datasets.read_fairface_labels("test")
    adults = {path: row for path, row in labels.items() if row["age"] not in _CHILD_AGES}
    groups = {"Adults": list(adults)}
    groups["Women"] = [path for path, row in adults.items() if row["gender"] == "Female"]
    for race in (*_RACES, "White"):
        groups[race.replace("_", " or ")] = [p for p, row in adults.items() if row["race"] == race]
    for label, ages in (
        ("Aged 0 to 2", ("0-2",)),
        ("Aged 3 to 9", ("3-9",)),
        ("Aged 10 to 19", ("10-19",)),
        ("Aged 60 or more", _OLD_AGES),
    ):
        groups[label] = [path for path, row in labels.items() if row["age"] in ages]
    people = sorted((datasets.root() / "london").iterdir())
    groups["One studio"] = [min(person.iterdir()) for person in people if person.is_dir()]
    return groups


def draw_occlusion(lab, path, draw):
    """The LFW photo with `draw` applied to the face at its center."""
    photo = read_photo(path)
    faces = lab.sightlist.detect(photo)[0].faces
    if not faces:
        return photo
    face = min(faces, key=lambda face: np.hypot(*np.subtract(face.box.centre, 125)))
    return draw(photo, face.landmarks)


def embed_images(lab, images):
    """The template of each image that enrollment accepts, by the image's index."""
    jobs = (queries.portrait(lab.engine, image) for image in images)
    subjects = enumerate(lab.sightlist.runtime.loop.in_order(jobs, 8))
    return {index: s.vector for index, s in subjects if not isinstance(s, InputError)}


def count_false_alerts(lab, vectors, list_size, draw_count=_DRAW_COUNT):
    """Over random lists of `vectors`: strangers named, those of them that are repeats, searches.

    FairFace has no identity labels, and some people recur. A score of `_REPEAT_SCORE` counts as
    one person's: the card's tail gives about one impostor pair in a million such a score.
    """
    tail, scores = lab.engine.models.tail, []
    for draw in range(draw_count):
        shuffled, gallery = np.random.default_rng(draw).permutation(vectors), lab.create_gallery()
        gallery.update([Entry("", v, index) for index, v in enumerate(shuffled[:list_size])], [])
        strangers = shuffled[list_size:][:_MAX_STRANGER_COUNT]
        scores += [gallery.search(vector)[0].score for vector in strangers]
    is_named = np.array(scores) >= threshold(tail, RATE, list_size)
    is_repeat = np.array(scores) >= _REPEAT_SCORE
    return int(is_named.sum()), int((is_named & is_repeat).sum()), len(scores)


def print_photo_row(lab, label, vectors):
    cells = []
    for requested_size in LIST_SIZES:
        size = min(requested_size, int(len(vectors) * _MAX_LISTED_FRACTION))
        named_count, repeat_count, search_count = count_false_alerts(lab, vectors, size)
        rates = named_count / search_count, (named_count - repeat_count) / search_count
        cells.append("{:.1%} / {:.1%}".format(*rates) + f" ({size})" * (size < requested_size))
    print(f"| {label} | {len(vectors):,} |", " | ".join(cells), "|", flush=True)


def measure_photos(lab):
    print("| Group | People | 5 listed | 100 | 1,000 |")
    groups = list_groups()
    paths = sorted({path for group in groups.values() for path in group})
    vectors = {paths[index]: vector for index, vector in embed_images(lab, paths).items()}
    for label, group in groups.items():
        print_photo_row(lab, label, [vectors[path] for path in group if path in vectors])
    paths = [photos[0] for photos in lab.people.values()][:_OCCLUDED_PERSON_COUNT]
    for label, draw in (("Dark glasses", degrade.draw_glasses), ("Masks", degrade.draw_mask)):
        images = [draw_occlusion(lab, path, draw) for path in paths]
        print_photo_row(lab, label, list(embed_images(lab, images).values()))


def measure_video(lab):
    """`watch` on strangers who each drift across the picture for 2 s, with faces of about 90 px."""

    @cache
    def read_scaled(path):
        photo = read_photo(path)
        scale = (230 if "london" in path.parts else 120) / max(photo.shape)
        return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    print("| Group | Strangers | Named with 5 listed | 100 | 1,000 |")
    for index, (label, group) in enumerate(list_groups().items()):
        group = list(np.random.default_rng(0).permutation(group))
        stranger_count = min(_VIDEO_STRANGER_COUNT, len(group) // 2)
        clip = lab.folder / f"{index}.mp4"
        actors = parade(clip, [read_scaled(path) for path in group[:stranger_count]])
        candidates, list_size, cells = group[stranger_count:], 0, []
        with Sightlist(lab.folder / f"data{index}") as sightlist:
            for requested_size in LIST_SIZES:
                if not candidates:
                    cells.append("")
                    continue
                while candidates and (missing_count := requested_size - list_size):
                    batch, candidates = candidates[:missing_count], candidates[missing_count:]
                    links = [lab.folder / f"{index}-{p.parent.name}-{p.name}" for p in batch]
                    for link, path in zip(links, batch, strict=True):
                        link.symlink_to(path.absolute())
                    list_size += sum(r.status == "enrolled" for r in sightlist.enroll(*links))
                hits = list(sightlist.watch(Camera(url=clip, false_alert_rate=RATE, cooldown=0)))
                scores = [[hit.score for hit in hits if actor.shown_in(hit)] for actor in actors]
                best_scores = [max(own) for own in scores if own]
                counts = len(best_scores), sum(score < _REPEAT_SCORE for score in best_scores)
                suffix = f" ({list_size})" * (list_size < requested_size)
                cells.append("{} / {}".format(*counts) + suffix)
        print(f"| {label} | {stranger_count} |", " | ".join(cells), "|", flush=True)


def main():
    logging.disable(logging.WARNING)
    parts = {"photos": measure_photos, "video": measure_video}
    with TemporaryDirectory() as directory, Sightlist(directory) as sightlist:
        for name in sys.argv[1:] or parts:
            parts[name](Lab(sightlist, Path(directory)))


if __name__ == "__main__":
    main()
