"""The inputs of `benchmarks.interfaces`, at two scales."""

import hashlib
import shutil
from itertools import islice

import cv2
import numpy as np
import sqlalchemy as sa

from benchmarks.enrolment import lay_out
from benchmarks.serving import add_hits
from sightlist import Sightlist
from sightlist.store import schema
from sightlist.store.people import NewFace, NewMedium
from tests import crowds, datasets
from tests.scenes import LFW_FACE, parade

STORE = "1,000 people, 10,000 hits"
PHOTOS = "30 photos"
FEW_PHOTOS = "10 photos"
PORTRAIT = "a portrait of 2.4 megapixels"
GROUP = "a photo of 10 faces"
CLIP = "a clip of 12 s"
PARADE = "a clip of 36 passers-by"
EMBEDDINGS = "1,000 embeddings"
SOURCES = "1 camera"


class Inputs:
    """At a `scale` of 1, what the labels above say."""

    def __init__(self, folder, scale):
        folder.mkdir()
        self.folder, self.scale, self._made = folder, scale, 0
        self.photo, self.lfw = datasets.root() / "london/001/smiling.jpg", datasets.root() / "lfw"
        self.photos, self.few_photos, self.sheet = self.new(), self.new(), self.new(".csv")
        lay_out(self.photos, 30 * scale)
        lay_out(self.few_photos, 10 * scale)
        rows = (f"{path.parent.name},{path}\n" for path in sorted(self.photos.glob("*/*")))
        self.sheet.write_text("name,photo\n" + "".join(rows))
        self.clip = folder / "foreman.264"  # a raw stream, so copies can be joined
        self.clip.write_bytes((datasets.root() / "clips/foreman.264").read_bytes() * scale)
        self.portrait, self.group = self._portrait(), self._group()
        self.parade, self.truth = self._parade()
        self.pairs, self.wider, self.ijb = self._pairs(), self._wider(), self._ijb()
        self.store = folder / "store"
        with Sightlist(self.store) as sightlist:
            self._fill(sightlist)

    def new(self, suffix=""):
        """A path that nothing has used."""
        self._made += 1
        return self.folder / f"new{self._made}{suffix}"

    def copy_of_store(self):
        return shutil.copytree(self.store, self.new())

    def _portrait(self):
        """With a sensor's noise, which is most of what a JPEG decoder works on."""
        side = round((2.4e6 * self.scale) ** 0.5)
        image = cv2.resize(cv2.imread(str(self.photo)), (side, side), interpolation=cv2.INTER_CUBIC)
        noise = np.random.default_rng(0).integers(0, 8, (side, side, 1), np.uint8).repeat(3, 2)
        cv2.imwrite(str(path := self.new(".jpg")), cv2.add(image, noise))
        return path

    def _group(self):
        faces = [image[45:205, 45:205] for image in _strangers(10 * self.scale)]
        rows = [np.hstack(faces[start : start + 10]) for start in range(0, len(faces), 10)]
        cv2.imwrite(str(path := self.new(".jpg")), np.vstack(rows))
        return path

    def _parade(self):
        clip, truth, lines = self.new(".mp4"), self.new(".txt"), []
        for key, actor in enumerate(parade(clip, _strangers(36 * self.scale), 6, 3), 1):
            side = actor.width * LFW_FACE
            for frame in range(round(actor.start * 6), round(actor.end * 6)):
                x, y = actor.place(frame / 6) - side * np.array([0.5, 0.65])
                lines.append(f"{frame + 1},{key},{x:.0f},{y:.0f},{side:.0f},{side * 1.3:.0f}\n")
        truth.write_text("".join(lines))
        return clip, truth

    def _pairs(self):
        """The first of each kind in LFW's first two folds."""
        _, *lines = (datasets.root() / "lfw/pairs.txt").read_text().splitlines(keepends=True)
        each = 4 * self.scale
        chosen = [line for start in range(0, 1200, 300) for line in lines[start : start + each]]
        (path := self.new(".txt")).write_text(f"2 {each}\n" + "".join(chosen))
        return path

    def _wider(self):
        source, folder = datasets.root().absolute() / "widerface", self.new()
        for image in sorted(source.glob("images/*/*"))[:: 20 // self.scale][: 10 * self.scale]:
            (link := folder / image.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(image)
        (folder / "truth").symlink_to(source / "truth")
        return folder

    def _ijb(self):
        """Each photo is a template, with the landmarks that LFW's have on average."""
        (meta := self.new() / "meta").mkdir(parents=True)
        (meta.parent / "images").symlink_to(self.photos.absolute())
        files = [path.relative_to(self.photos) for path in sorted(self.photos.glob("*/*"))]
        points, keys = "103 113 147 113 125 137 106 159 144 159", range(len(files))
        tables = {
            "face_tid_mid": (f"{file} {key} {key}" for key, file in enumerate(files)),
            "name_5pts_score": (f"{file} {points} 1" for file in files),
            "template_pair_label": (
                f"{key} {(key + step) % len(keys)} {int(step == 0)}"
                for key in keys
                for step in range(20)
            ),
        }
        for name, lines in tables.items():
            (meta / f"ijbc_{name}.txt").write_text("\n".join(lines))
        return meta.parent

    def _fill(self, sightlist):
        """Everyone has one real crop, and an embedding of nobody. The first hit has pictures."""
        sightlist.enroll(self.photo, name="person1")
        people, card = sightlist.runtime.people, sightlist.runtime.models.embedder.card
        (crop,), count = people.newest_crops(1), 1000 * self.scale
        with sightlist.runtime.database.write():
            for key, vector in enumerate(crowds.around(card, count - 1), 2):
                digest, face = hashlib.sha256(vector).hexdigest(), NewFace(crop, 1, False, vector)
                people.save(f"person{key}", {}, NewMedium("a.jpg", digest, card.identity, [face]))
        self.embeddings = crowds.save(self.new(".npz"), crowds.around(card, count, seed=1))
        add_hits(sightlist, 10 * count)
        self.hit = sightlist.hits(person="person1", limit=1)[0].id
        picture = {"hit_id": self.hit, "jpeg": self.photo.read_bytes()}
        with sightlist.runtime.database.write() as connection:
            owner = sa.select(schema.people.c.id).where(
                schema.people.c.name == schema.hits.c.person
            )
            connection.execute(schema.hits.update().values(person_id=owner.scalar_subquery()))
            for table in (schema.snapshots, schema.scenes):
                connection.execute(table.insert(), picture)


def _strangers(count):
    return [cv2.imread(str(files[0])) for files in islice(datasets.lfw("test").values(), count)]
