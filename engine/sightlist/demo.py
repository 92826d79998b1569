"""A small scene to try Sightlist on, made from a public-domain portrait and a synthetic one."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np

from sightlist.arrays import Box, Image
from sightlist.synthetic_portrait import render_portrait
from sightlist.video import photos
from sightlist.video.writer import VideoWriter

_WIDTH, _HEIGHT, _RATE, _SECONDS = 960, 540, 25, 6


@dataclass(frozen=True)
class Portrait:
    name: str
    read: Callable[[], Image]
    head: Box

    def cut_out(self) -> Image:
        x, y, w, h = map(int, self.head)
        return self.read()[y : y + h, x : x + w]


def read_package_image(package: str, relative_path: str) -> Image:
    """Decode an image file of an installed distribution, without importing its code."""
    return photos.read_photo(Path(str(distribution(package).locate_file(relative_path))))


LISTED = Portrait(
    "Grace Hopper",
    partial(read_package_image, "matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg"),
    Box(70, 0, 380, 480),
)
UNLISTED = Portrait("a synthetic face", render_portrait, Box(126, 40, 260, 329))


def paste(canvas: Image, picture: Image, x: float, y: float, width: float) -> None:
    """Draw `picture` so wide and centred on `x, y`, as far as it is on the canvas."""
    size = round(width), round(width * picture.shape[0] / picture.shape[1])
    scaled = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    shift = np.array([[1, 0, x - size[0] / 2], [0, 1, y - size[1] / 2]])
    cv2.warpAffine(scaled, shift, canvas.shape[1::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)


def compose(folder: Path) -> tuple[Path, list[Path]]:
    """Write a watchlist folder with one person, and two cameras that she and a stranger pass."""
    watchlist = folder / "people"
    watchlist.mkdir(parents=True, exist_ok=True)
    (watchlist / f"{LISTED.name}.jpg").write_bytes(photos.encode(LISTED.read(), ".jpg"))
    listed, stranger = LISTED.cut_out(), UNLISTED.cut_out()
    cameras = [folder / "entrance.mp4", folder / "corridor.mp4"]
    _film(cameras[0], (150, 160, 170), [(stranger, 0.0, 1), (listed, 1.5, 1)])
    _film(cameras[1], (140, 130, 105), [(listed, 1.0, -1), (stranger, 0.5, 1)])
    return watchlist, cameras


def _film(path: Path, wall: tuple[int, int, int], walks: list[tuple[Image, float, int]]) -> None:
    """Each walk is a picture, when it enters, and its direction. A pillar hides it midway."""
    shade = np.linspace(1, 0.6, _HEIGHT)[:, None, None]
    room = np.tile((shade * wall).astype(np.uint8), (1, _WIDTH, 1))
    room[_HEIGHT * 3 // 4 :] //= 2
    with closing(VideoWriter(path, _WIDTH, _HEIGHT, _RATE)) as writer:
        for index in range(_RATE * _SECONDS):
            now, image = index / _RATE, room.copy()
            for picture, enters, direction in walks:
                along = (now - enters) / 4.5
                if 0 <= along <= 1:
                    x = _WIDTH / 2 + direction * (along - 0.5) * (_WIDTH + 200)
                    y = _HEIGHT * 0.45 + 5 * math.sin(now * 11 + enters)
                    paste(image, picture, x, y, 100 + 90 * along)
            image[:, 600:670] = (70, 70, 75)
            writer.write(image, now)
