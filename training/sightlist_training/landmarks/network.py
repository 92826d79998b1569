"""The part of All-in-One Face that does not depend on who it is."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sightlist_export.card import CLOSE_UP
from sightlist_training.layers import block

_WEIGHTS = {"box": 5.0, "points": 30.0, "pose": 1.0}
_TYPICAL_BOX = (0.5, 0.5, math.log(0.53), math.log(0.69))


class AllInOne(nn.Module):
    """Layers 1, 3 and 5 of the trunk, fused, feed a branch for each task.

    It gives a logit `[batch, 1]`; the box's centre and the logarithm of its size `[batch, 4]` and
    five points `[batch, 10]`, in sides of the close-up; and yaw, pitch and roll `[batch, 3]`.
    The trunk's layers 6 and 7 serve only identity, age and gender, so they are not built.
    """

    def __init__(self, width: int, halve: bool) -> None:
        super().__init__()
        self.shrink = nn.AvgPool2d(2) if halve else nn.Identity()
        self.first = block(3, width, 5, 2, prelu=True)
        self.third = _stage(width, 2 * width, 4 * width, 2)
        self.fifth = _stage(4 * width, 4 * width, 6 * width, 1)
        self.from_first = nn.Sequential(nn.MaxPool2d(4), block(width, 2 * width, 3, 2, prelu=True))
        self.from_third = block(4 * width, 2 * width, 3, 2, prelu=True)
        cells, hidden = (CLOSE_UP // (32 if halve else 16)) ** 2, 8 * width
        self.fused = nn.Sequential(
            block(10 * width, 4 * width, 1, prelu=True),
            nn.Flatten(),
            nn.Linear(4 * width * cells, 2 * hidden, bias=False),
            nn.BatchNorm1d(2 * hidden),
            nn.ReLU(),
        )
        starts = (0.0,), _TYPICAL_BOX, (0.5,) * 10, (0.0,) * 3
        self.branches = nn.ModuleList(_Branch(hidden, start) for start in starts)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        first = self.first(self.shrink(images))
        third = self.third(first)
        maps = [self.from_first(first), self.from_third(third), self.fifth(third)]
        shared = self.fused(torch.cat(maps, 1))
        return tuple(branch(shared) for branch in self.branches)


class _Branch(nn.Module):
    """It predicts a small change to `start`, which 16 bits hold more exactly than the sum."""

    start: Tensor

    def __init__(self, hidden: int, start: tuple[float, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, len(start))
        )
        self.gain = 0.1 if any(start) else 1.0
        self.register_buffer("start", torch.tensor(start), persistent=False)

    def forward(self, shared: Tensor) -> Tensor:
        change: Tensor = self.layers(shared)
        return change.float() * self.gain + self.start


def _stage(inputs: int, middle: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        block(inputs, middle, 3, 2, prelu=True), block(middle, outputs, 3, stride, prelu=True)
    )


class LandmarkLoss(nn.Module):
    """Each task learns from the examples that have its label. The others' targets are NaN."""

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        """The network's four outputs, and then their targets."""
        (logit, *outputs), (face, *targets) = tensors[:4], tensors[4:]
        terms = {"score": functional.binary_cross_entropy_with_logits(logit, face)}
        for (name, weight), output, target in zip(_WEIGHTS.items(), outputs, targets, strict=True):
            known = target.isfinite()
            errors = (output[known] - target[known]).abs()
            terms[name] = weight * errors.sum() / max(len(errors), 1)
        return terms
