"""Conditions that make different people's embeddings similar, simulated on aligned crops.

The cohort includes such crops, so that a face in the same condition gets a higher offset.
"""

import cv2
import numpy as np

from sightlist.arrays import Image

_REFERENCE_SIZE = 112  # the coordinates below are of a crop with this side
_EYE_CENTERS = ((38, 52), (74, 52))
_MASK_OUTLINE = ((56, 62), (96, 70), (92, 98), (70, 118), (42, 118), (20, 98), (16, 70))
_MASK_COLORS = ((235, 235, 235), (225, 195, 140), (30, 30, 30), (170, 200, 140))


def add_dark_glasses(crop: Image, random: np.random.Generator) -> Image:
    overlay, scale = crop.copy(), len(crop) / _REFERENCE_SIZE
    color = (random.uniform(0, 40) + random.uniform(0, 15, 3)).tolist()
    half_size = np.array([random.uniform(13, 18), random.uniform(9, 14)]) * scale
    centers = (np.array(_EYE_CENTERS) + np.array([0, random.uniform(-1, 3)])) * scale
    # A superellipse: exponent 1 gives round lenses, and lower ones give rectangular lenses.
    angles, exponent = np.linspace(0, 2 * np.pi, 32), random.uniform(0.3, 1)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    lens = np.sign(circle) * np.abs(circle) ** exponent * half_size
    for center in centers:
        cv2.fillPoly(overlay, [(center + lens).round().astype(np.int32)], color, cv2.LINE_AA)
    bridge = (centers - [0, random.uniform(0, 5) * scale]).round().astype(np.int32)
    cv2.polylines(overlay, [bridge], False, color, max(round(3 * scale), 1), cv2.LINE_AA)
    opacity = min(random.uniform(0.75, 1.25), 1)
    return np.asarray(cv2.addWeighted(overlay, opacity, crop, 1 - opacity, 0), np.uint8)


def add_mask(crop: Image, random: np.random.Generator) -> Image:
    outline = np.array(_MASK_OUTLINE) + random.normal(0, 2.5, (len(_MASK_OUTLINE), 2))
    points = (outline * len(crop) / _REFERENCE_SIZE).round().astype(np.int32)
    color = (random.choice(_MASK_COLORS) * random.uniform(0.75, 1.05)).tolist()
    return np.asarray(cv2.fillPoly(crop.copy(), [points], color, cv2.LINE_AA), np.uint8)


def reduce_resolution(crop: Image, random: np.random.Generator) -> Image:
    """As from a face 22 to 60 px wide, with sensor noise and JPEG compression."""
    side = round(random.uniform(26, 70))
    small = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    blurred = cv2.GaussianBlur(small, (0, 0), random.uniform(0.3, 1))
    noise = random.normal(0, random.uniform(1, 8), (side, side, 1))
    noisy = np.clip(blurred * random.uniform(0.5, 1.1) + noise, 0, 255).astype(np.uint8)
    _, jpeg = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 80))])
    decoded = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return np.asarray(cv2.resize(decoded, crop.shape[:2]), np.uint8)


def remove_color(crop: Image, random: np.random.Generator) -> Image:
    """From a monochrome photo to an infrared camera's bright, flat skin at low resolution."""
    gray = (crop @ random.dirichlet([1, 2, 5]) / 255) ** random.uniform(0.5, 1)
    image = np.repeat((255 * gray).astype(np.uint8)[..., None], 3, axis=2)
    return reduce_resolution(image, random) if random.random() < 0.7 else image


AUGMENTATIONS = add_dark_glasses, add_mask, remove_color
"""Each is one condition of the cohort, with the same total weight as the unaltered photos."""
