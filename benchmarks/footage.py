"""Clips of several sizes and kinds, composed from the data sets and encoded as cameras do it."""

from functools import partial
from itertools import islice

import av
import cv2
import numpy as np

from sightlist.demo import paste
from sightlist.video.photos import read_photo
from tests import datasets
from tests.scenes import LFW_FACE, Actor

RATE, SECONDS = 30, 12
HD, UHD = (1920, 1080), (3840, 2160)
NOISE = 3  # the sensor's, in grey levels

CAMERA = "libx264", {"b": "4M", "bf": "0", "g": "60", "preset": "veryfast"}
CAMERA_4K = "libx264", CAMERA[1] | {"b": "12M"}
RECORDER = "libx264", {"b": "4M", "preset": "veryfast"}  # with B-frames
H265 = "libx265", {"b": "2M", "preset": "ultrafast", "x265-params": "bframes=0:log-level=none"}


def images(name, start=0):
    with av.open(datasets.root() / name) as source:
        for frame in islice(source.decode(video=0), start, start + RATE * SECONDS):
            yield frame.to_ndarray(format="bgr24")


def door(size):
    """The portal, enlarged: people fill the picture, and all of it moves."""
    for image in images("portal/portal.mp4", start=200):
        yield cv2.resize(image[75:525], size, interpolation=cv2.INTER_CUBIC)


def room(size, people=0):
    """An empty room with a sensor's noise, through which LFW's people drift at 60 px a face."""
    scene = cv2.resize(next(images("clips/one_by_one.mp4")), size, interpolation=cv2.INTER_CUBIC)
    photos = [read_photo(files[0]) for files in islice(datasets.lfw("test").values(), people)]
    columns, cast = max(round((people * 2) ** 0.5), 1), []
    rows = -(-people // columns)
    for index, photo in enumerate(photos):
        row, column = divmod(index, columns)
        x, y = (column + 0.4) * size[0] / columns, (row + 0.5) * size[1] / rows
        at, to = (x, y), (x + 0.5 * size[0] / columns, y)
        cast.append(Actor(photo[45:-45, 45:-45], 0, SECONDS, at, to, 60 / LFW_FACE * 160 / 250))
    cv2.setRNGSeed(0)
    noise = np.empty(scene.shape[:2], np.int16)
    for index in range(RATE * SECONDS):
        image = scene.copy()
        for actor in cast:
            paste(image, actor.picture, *actor.place(index / RATE), actor.width)
        yield cv2.add(image, cv2.merge([cv2.randn(noise, 0, NOISE)] * 3), dtype=cv2.CV_8U)


SCENES = {
    "Empty room, 1080p": (partial(room, HD), CAMERA),
    "Empty room, 1080p, with B-frames": (partial(room, HD), RECORDER),
    "Empty room, 4K": (partial(room, UHD), CAMERA_4K),
    "One person, 1080p": (partial(room, HD, 1), CAMERA),
    "Ten people, 1080p": (partial(room, HD, 10), CAMERA),
    "A crowd of 100, 1080p": (partial(room, HD, 100), CAMERA),
    "Busy door, 1080p": (partial(door, HD), CAMERA),
    "Busy door, 1080p, H.265": (partial(door, HD), H265),
    "Busy door, 4K": (partial(door, UHD), CAMERA_4K),
}


def encode(path, pictures, encoding, rate=RATE):
    codec, options = encoding
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options)
        for index, image in enumerate(pictures):
            if not index:
                stream.height, stream.width, _ = image.shape
            planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode(None))
    return path


def clip(folder, label):
    """The scene of that label, encoded unless the folder has it."""
    path, (pictures, encoding) = folder / f"{label}.mp4", SCENES[label]
    if not path.exists():
        encode(folder / "unfinished.mp4", pictures(), encoding).rename(path)
    return path
