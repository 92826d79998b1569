"""Compose video from portraits, for tests and benchmarks."""

from contextlib import closing
from dataclasses import dataclass

import av
import numpy as np

from sightlist.demo import paste
from sightlist.video.writer import VideoWriter

LFW_FACE = 93 / 250
"""The median width of the detector's box in an LFW photo, over the photo's."""


@dataclass
class Actor:
    """A picture shown from `start` to `end` seconds, moving from `at` to `to` if that is given."""

    picture: np.ndarray
    start: float
    end: float
    at: tuple[float, float] = (320, 180)
    to: tuple[float, float] | None = None
    width: float = 170

    def place(self, now):
        along = (now - self.start) / (self.end - self.start)
        return np.add(self.at, along * np.subtract(self.to or self.at, self.at))

    def shown_in(self, hit):
        return self.start <= hit.offset + 1e-3 < self.end and (
            np.hypot(*(self.place(hit.offset) - hit.box.centre)) < self.width / 3
        )


def pictures(actors, seconds, size=(640, 360), rate=12):
    for index in range(round(seconds * rate)):
        now = index / rate
        image = np.full((size[1], size[0], 3), 110, np.uint8)
        for actor in actors:
            if actor.start <= now + 1e-6 < actor.end:
                paste(image, actor.picture, *actor.place(now), actor.width)
        yield image


def film(path, actors, seconds=None, size=(640, 360), rate=12):
    seconds = seconds or max(actor.end for actor in actors)
    with closing(VideoWriter(path, *size, rate)) as writer:
        for index, image in enumerate(pictures(actors, seconds, size, rate)):
            writer.write(image, index / rate)
    return path


def encode(path, images, codec="libx264", layout="yuv420p", prepare=lambda *_: None, options=None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 12, options)
        encoder = stream.codec_context
        (encoder.height, encoder.width, _), encoder.pix_fmt = images[0].shape, layout
        encoder.bit_rate, encoder.thread_count = 2_000_000, 1
        prepare(container, stream)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))
    return path


def parade(path, images, columns=5, rows=3):
    """Each picture drifts across a cell of its own for 2 s, unscaled. Gives their actors."""
    actors, cell = [], 256
    for index, image in enumerate(images):
        wave, seat = divmod(index, columns * rows)
        x, y = (seat % columns + 0.45) * cell, (seat // columns + 0.5) * cell
        start, places = 3.5 * wave, [(x, y), (x + 0.1 * cell, y + 5)]
        actors.append(Actor(image, start, start + 2, *places, image.shape[1]))
    film(path, actors, size=(columns * cell, rows * cell), rate=6)
    return actors
