"""Random changes to a crop of one face."""

import cv2
import numpy as np

from sightlist.arrays import Image
from sightlist.video.frame import View

_GREY = np.array([[0.114, 0.587, 0.299]] * 3)


def shaken(
    view: View, random: np.random.Generator, degrees: float, zoom: float, shift: float
) -> View:
    """Turned, zoomed and moved by up to so much. The last two are shares of its side."""
    centre = (view.width - 1) / 2, (view.height - 1) / 2
    turn, factor = random.uniform(-degrees, degrees), np.exp(random.uniform(-zoom, zoom))
    change = np.vstack([cv2.getRotationMatrix2D(centre, turn, factor), [0, 0, 1]])
    change[:2, 2] += random.uniform(-shift, shift, 2) * view.width
    return View(view.frame, view.matrix @ change, view.width, view.height)


def relit(image: Image, random: np.random.Generator) -> Image:
    """With other contrast, brightness, tint and saturation, and sometimes blurred."""
    saturation = 0 if random.random() < 0.1 else random.uniform(0.6, 1.3)
    gains = random.uniform(0.6, 1.3) * random.uniform(0.92, 1.08, (3, 1))
    mix = gains * (saturation * np.eye(3) + (1 - saturation) * _GREY)
    changed = cv2.transform(image, np.column_stack([mix, [random.uniform(-25, 25)] * 3]))
    if random.random() < 0.25:
        changed = cv2.GaussianBlur(changed, (0, 0), random.uniform(0.004, 0.016) * len(image))
    return np.asarray(changed, np.uint8)
