"""A decoded video frame, and its conversion to the pipeline's `Frame`."""

from dataclasses import dataclass
from typing import NamedTuple

import av
import av.error

from sightlist.errors import InputError
from sightlist.video import nvdec
from sightlist.video.frame import Frame

DAMAGED_FRAMES = "damaged frames"

_PLANAR = frozenset(f"yuv{j}{kind}p" for j in ("", "j") for kind in (420, 422, 444))


class Traits(NamedTuple):
    rotation: int = 0
    sample_bytes: int = 1
    aspect: float = 1.0
    """A pixel's width over its height."""


@dataclass(frozen=True, slots=True)
class Decoded:
    picture: av.VideoFrame
    arrived: float
    """`time.perf_counter()` when its packet was read."""
    traits: Traits
    smeared: bool = False
    """It is damaged, or built on a picture that was."""
    skipped: int = 0
    """Frames just before it that were not decoded."""
    loss: str | None = None
    """Why frames of a recording are missing just before this one, if any are."""

    def frame(self) -> Frame:
        picture, aspect = self.picture, self.traits.aspect
        turn = round(-(picture.rotation or self.traits.rotation) / 90) % 4 * 90
        size, stretch = (round(picture.width * aspect), picture.height), (aspect, 1.0)
        if turn % 180:
            size, stretch = size[::-1], stretch[::-1]
        try:
            return Frame(self._pixels(), *size, turn, stretch)
        except av.error.FFmpegError:
            raise InputError(f"its {picture.format.name} pictures cannot be converted") from None

    def _pixels(self) -> object:
        picture, layout = self.picture, self.picture.format.name
        if layout in _PLANAR:
            return picture
        if layout == "nv12":  # as Jetson's decoders give it
            return picture.reformat(format="yuv420p")
        if layout == "cuda":
            return nvdec.DevicePicture(picture, self.traits.sample_bytes)
        return picture.to_ndarray(format="bgr24")
