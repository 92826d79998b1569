"""Checks of a prepared graph that need no faces."""

import math

import numpy as np

from sightlist_export import sessions
from sightlist_export.card import AnyCard, DetectorCard, EmbedderCard
from sightlist_export.errors import ModelError
from sightlist_export.sessions import Image

_FINGERPRINT = 12


def pattern(card: AnyCard, phase: int = 0) -> Image:
    """Coloured waves, of a size that the model takes."""
    height, width = (96, 160) if isinstance(card, DetectorCard) else (card.size, card.size)
    y, x, channel = np.ogrid[:height, :width, 1:4]
    waves = np.sin(x / (4 + 3 * channel) + phase) * np.cos(y * channel / 11 + phase)
    return np.asarray(40 * channel + 40 + 70 * waves, np.uint8)


def batches_agree(graph: bytes, card: AnyCard) -> bool:
    images = [pattern(card, phase) for phase in range(3)]
    together = sessions.session(graph).run(None, {"images": np.stack(images)})
    alone = map(np.stack, zip(*sessions.runner(graph)(images), strict=True))
    return all(
        a.shape == b.shape and np.abs(a - b).max() <= 1e-3 * np.abs(b).max()
        for a, b in zip(together, alone, strict=True)
    )


def fingerprint(graph: bytes, card: AnyCard) -> tuple[float, ...]:
    """A few outputs for the pattern. Raises if the outputs' sizes are not what the card says."""
    image = pattern(card)
    *_, output = sessions.runner(graph)([image])[0]
    if isinstance(card, EmbedderCard):
        expected, keys = card.dimensions, "`dimensions`"
    else:
        height, width, _ = image.shape
        cells = sum(math.ceil(height / s) * math.ceil(width / s) for s in card.strides)
        expected, keys = cells * card.anchors_per_cell, "`strides` and `anchors_per_cell`"
    if len(output) != expected:
        raise ModelError(f"it gives {len(output)} values, but {expected} follow from {keys}")
    if isinstance(card, DetectorCard) and not card.has_landmarks:
        output = output[:, :4]
    chosen = np.linspace(0, output.size - 1, _FINGERPRINT).astype(int)
    return tuple(float(f"{value:.4g}") for value in output.ravel()[chosen])


def check(graph: bytes, card: AnyCard) -> None:
    """Thresholds and ranges hold only behind the preprocessing that they were measured with."""
    actual, recorded = np.array(fingerprint(graph, card)), np.array(card.fingerprint)
    if recorded.size and (
        recorded.size != actual.size
        or not np.abs(actual - recorded).max() <= 0.01 * np.abs(recorded).max()
    ):
        raise ModelError(
            "it does not give the `fingerprint` on its card, so `channels`, `mean` or `deviation` "
            "is not what the card was measured with. Restore them, or delete the measured keys "
            "and run `sightlist measure`"
        )
