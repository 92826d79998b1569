"""Accuracy at default settings, on people whom the cards were not fitted on.

Usage: python -m benchmarks.accuracy [portal] [variants] [signers] [small] [takeovers] [quiet]
"""

import json
import logging
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import av
import cv2
import numpy as np

from benchmarks import footage
from sightlist import Sightlist
from sightlist.demo import paste
from sightlist.evaluation import evaluate_video
from sightlist.pipeline import scanner
from sightlist.video.changes import thumbnail
from sightlist.video.photos import read_photo
from tests import datasets
from tests.scenes import LFW_FACE, Actor, film

LIST = 1000


class Stage:
    """A scratch folder, and a list of 988 LFW people, each enrolled from their first photo."""

    def __init__(self, folder):
        self.folder = folder
        people = datasets.lfw("test")
        # People with a second photo come first: that photo is what the cameras see.
        order = sorted(people, key=lambda name: len(people[name]) < 2)
        (folder / "lfw").mkdir()
        enrolled = []
        with Sightlist(folder / "base") as sightlist:
            while missing := LIST - 12 - len(enrolled):
                batch, order = order[:missing], order[missing:]
                links = [folder / "lfw" / f"{name}.jpg" for name in batch]
                for link, name in zip(links, batch, strict=True):
                    link.symlink_to(people[name][0].absolute())
                enrolled += [e.name for e in sightlist.enroll(*links) if e.status == "enrolled"]
        self.photos = {name: people[name][0] for name in enrolled}
        self.listed = {name: people[name][1] for name in enrolled if len(people[name]) > 1}
        self.strangers = [people[name][0] for name in order]

    @contextmanager
    def sightlist(self):
        with TemporaryDirectory(dir=self.folder) as data:
            shutil.copytree(self.folder / "base", data, dirs_exist_ok=True)
            with Sightlist(data) as sightlist:
                yield sightlist


def portal(stage, clip=None, mirrored=False):
    stills = sorted((datasets.root() / "portal/stills").iterdir())
    halves = {"01-12": stills[:12], "13-24": stills[12:], "odd": stills[::2], "even": stills[1::2]}
    results = {}
    for label, half in halves.items():
        with stage.sightlist() as sightlist:
            sightlist.enroll(*half)
            hits = list(sightlist.watch(clip or datasets.root() / "portal/portal.mp4"))
        listed = {path.stem for path in half}
        boxes = [h.box._replace(x=800 - h.box.x - h.box.w) if mirrored else h.box for h in hits]
        truth = [datasets.portal_person(h.frame, box) for h, box in zip(hits, boxes, strict=True)]
        results[label] = {
            "named": len({hit.person for hit in hits} & listed),
            "hits": len(hits),
            "wrong": sum(
                hit.person not in listed or label not in (None, hit.person)
                for hit, label in zip(hits, truth, strict=True)
            ),
            "on_unlabelled_faces": truth.count(None),
        }
    return results


def variants(stage):
    """The portal again: at 40% of its brightness, mirrored, and recompressed from 2 Mbit/s."""
    changes = {
        "dimmed": lambda image: (image * 0.4).astype(np.uint8),
        "mirrored": lambda image: np.ascontiguousarray(image[:, ::-1]),
        "800k": lambda image: image,
        "300k": lambda image: image,
    }
    results = {}
    for label, change in changes.items():
        options = {"b": label} if label.endswith("0k") else {"crf": "20"}
        clip = stage.folder / f"{label}.mp4"
        with av.open(datasets.root() / "portal/portal.mp4") as source, av.open(clip, "w") as copy:
            stream = copy.add_stream(
                "libx264", 30, options | {"preset": "veryfast"}, width=800, height=600
            )
            for frame in source.decode(video=0):
                image = change(frame.to_ndarray(format="bgr24"))
                copy.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
            copy.mux(stream.encode(None))
        truth = np.loadtxt(datasets.root() / "portal/truth.txt", delimiter=",")
        if label == "mirrored":
            truth[:, 2] = 800 - truth[:, 2] - truth[:, 4]
        np.savetxt(stage.folder / "truth.txt", truth, "%g", ",")
        with stage.sightlist() as sightlist:
            tracking = evaluate_video(sightlist, clip, stage.folder / "truth.txt").tracking
        results[label] = {"idr": round(tracking.idr, 3), "switches": tracking.switches}
        results[label] |= portal(stage, clip, label == "mirrored")
    return results


def signers(stage):
    """Each signer is enrolled from one clip and watched in the other, both ways round."""
    clips = {p.name: sorted(p.iterdir()) for p in (datasets.root() / "clips/signers").iterdir()}
    right = wrong = 0
    for enrolled, watched in ((0, 1), (1, 0)):
        with stage.sightlist() as sightlist:
            for name, files in clips.items():
                sightlist.enroll(files[enrolled], name=name)
            owners = {files[watched].stem: name for name, files in clips.items()}
            hits = list(sightlist.watch(*(files[watched] for files in clips.values())))
        named = len({hit.person for hit in hits if owners[hit.stream] == hit.person})
        right, wrong = right + named, wrong + len(hits) - named
    return {"clips": 2 * len(clips), "named": right, "wrong_or_repeated": wrong}


def small(stage, count=120):
    """Listed people and as many strangers walk across a large frame, 24 at a time for 2 s."""
    results = {}
    people = list(stage.listed.items())[:count] + [(None, p) for p in stage.strangers[:count]]
    people = [people[i] for i in np.random.default_rng(0).permutation(len(people))]
    for label, (width, height), face in (("1080p", (1920, 1080), 40), ("4k", (3840, 2160), 50)):
        cast = []
        for index, (name, photo) in enumerate(people):
            wave, seat = divmod(index, 24)
            x, y = (seat % 6 + 0.3) * width / 6, (seat // 6 + 0.5) * height / 4
            path = (x, y), (x + 2 * face, y + face / 4)
            actor = Actor(read_photo(photo), wave * 3.5, wave * 3.5 + 2, *path, face / LFW_FACE)
            cast.append((name, actor))
        clip = film(stage.folder / f"{label}.mp4", [a for _, a in cast], size=(width, height))
        with stage.sightlist() as sightlist:
            hits = list(sightlist.watch(clip))
        actors = dict(cast)
        right = [h for h in hits if h.person in actors and actors[h.person].shown_in(h)]
        delays = [hit.offset - actors[hit.person].start for hit in right]
        results[f"{face}px_{label}"] = {
            "listed": count,
            "found": len({hit.person for hit in right}),
            "wrong_or_repeated": len(hits) - len({hit.person for hit in right}),
            "within_1s": sum(delay <= 1 for delay in delays),
        }
    return results


def takeovers(stage, count=16):
    """One face replaces another between two frames, at the same place and size."""
    listed, strangers = list(stage.listed.items()), [(None, p) for p in stage.strangers]
    cases = {
        "listed_replaces_stranger": (strangers, listed, 3.0),
        "stranger_replaces_new_listed": (listed, strangers, 0.25),
        "listed_replaces_listed": (listed[count:], listed, 3.0),
    }
    results = {}
    for label, (firsts, seconds, stay) in cases.items():
        cast = []
        for index in range(count):
            place = (160 + 320 * (index % 4), 130 + 240 * (index // 4))
            change = stay + (index % 10 / 12 if stay > 1 else 0)
            spans = (firsts[index], 0, change), (seconds[index], change, change + 3)
            for (name, photo), start, end in spans:
                cast.append((name, Actor(read_photo(photo), start, end, place, width=200)))
        clip = film(stage.folder / f"{label}.mp4", [a for _, a in cast], size=(1280, 1000))
        with stage.sightlist() as sightlist:
            hits = list(sightlist.watch(clip))
            actors = {name: actor for name, actor in cast if name}
            stills = sightlist.identify(*(stage.listed[name] for name in actors))
        right = [h for h in hits if h.person in actors and actors[h.person].shown_in(h)]
        results[label] = {
            "listed": len(actors),
            "named_in_the_still": sum(
                name in {face.person for face in still.faces}
                for name, still in zip(actors, stills, strict=True)
            ),
            "found": len({hit.person for hit in right}),
            "wrong_or_repeated": len(hits) - len({hit.person for hit in right}),
            "slowest_s": round(max(h.offset - actors[h.person].start for h in right), 2),
        }
    return results


def quiet(stage, count=60):
    """Faces of 44 px show for half a second in a still 1080p room, two at a time, in less and less
    light. Found with the search of changes, and with every scan whole."""
    rng, cast = np.random.default_rng(0), {}
    for index, (name, photo) in enumerate(list(stage.listed.items())[:count]):
        start, x, y = 1.5 * (index // 2) + 1, 200 + 900 * (index % 2) + rng.uniform(0, 600), 540
        place = x, y + rng.uniform(-400, 400)
        head = read_photo(photo)[55:-55, 70:-70]
        cast[name] = Actor(head, start, start + 0.5, place, width=44 / LFW_FACE * 110 / 250)

    def pictures(light):
        for index in range(round(6 * (0.75 * count + 1))):
            image = walls.copy()
            for actor in (a for a in cast.values() if a.start <= index / 6 + 1e-6 < a.end):
                paste(image, actor.picture, *actor.at, actor.width)
            yield cv2.convertScaleAbs(image, alpha=light)

    walls, results = next(footage.room(footage.HD)), {}
    for light in (1, 0.4, 0.2):
        clip = footage.encode(stage.folder / "quiet.mp4", pictures(light), footage.CAMERA, 6)
        for label, small in (("changes", thumbnail), ("whole", lambda *_: None)):
            with stage.sightlist() as sightlist, mock.patch.object(scanner, "thumbnail", small):
                hits = list(sightlist.watch(clip))
            found = {h.person for h in hits if h.person in cast and cast[h.person].shown_in(h)}
            results[f"{light:.0%} {label}"] = {"found": len(found), "hits": len(hits)}
    return results


def main():
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (portal, variants, signers, small, takeovers, quiet)}
    with TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        for name in sys.argv[1:] or parts:
            print(json.dumps({name: parts[name](stage)}), flush=True)


if __name__ == "__main__":
    main()
