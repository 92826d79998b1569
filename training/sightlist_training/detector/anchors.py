"""DPSSD's anchors, and what each is to predict. Boxes are x, y, w, h."""

import math
from functools import lru_cache
from typing import Final

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou

STRIDES: Final = (4, 8, 16, 32, 64, 128)
ASPECT = 0.8
"""Width over height. The paper has it the other way round, but WIDER FACE's faces are tall."""
SHAPES = torch.tensor([[a * ASPECT**0.5, a / ASPECT**0.5] for a in (4 / 2**0.5, 4)])
"""The width and height of a cell's two anchors, in strides."""
FACE, BACKGROUND, IGNORED = 1, 0, -1

_VARIANCES = torch.tensor([0.1, 0.1, 0.2, 0.2])  # SSD's
_POSITIVE = 0.5
_NEAR_UNSURE = 0.2


def levels(height: int, width: int) -> list[Tensor]:
    """Each level's anchors `[n, 4]` as centre and size, by row, then column, then shape."""
    found = []
    for stride in STRIDES:
        rows, columns = (torch.arange(math.ceil(side / stride)) + 0.5 for side in (height, width))
        centres = torch.cartesian_prod(rows, columns).flip(1).repeat_interleave(len(SHAPES), 0)
        shapes = SHAPES.repeat(len(rows) * len(columns), 1)
        found.append(torch.cat([centres, shapes], 1) * stride)
    return found


@lru_cache(maxsize=4)
def anchors_of(height: int, width: int) -> Tensor:
    return torch.cat(levels(height, width))


def match(anchors: Tensor, faces: Tensor, unsure: Tensor) -> tuple[Tensor, Tensor]:
    """Each anchor's label `[n]` and target offsets `[n, 4]`.

    An anchor takes the face that it overlaps by half or more, and each face its best anchor.
    """
    labels, targets = torch.full((len(anchors),), BACKGROUND), torch.zeros_like(anchors)
    corners = box_convert(anchors, "cxcywh", "xyxy")
    if len(unsure):
        near = box_iou(corners, box_convert(unsure, "xywh", "xyxy")).amax(1) >= _NEAR_UNSURE
        labels[near] = IGNORED
    if len(faces):
        shared = box_iou(corners, box_convert(faces, "xywh", "xyxy"))
        overlap, owner = shared.max(1)
        for face, anchor in enumerate(shared.argmax(0).tolist()):
            overlap[anchor], owner[anchor] = 1, face
        taken = overlap >= _POSITIVE
        labels[taken] = FACE
        boxes, own = box_convert(faces[owner[taken]], "xywh", "cxcywh"), anchors[taken]
        shifts, ratios = (boxes[:, :2] - own[:, :2]) / own[:, 2:], boxes[:, 2:] / own[:, 2:]
        targets[taken] = torch.cat([shifts, ratios.log()], 1) / _VARIANCES
    return labels, targets


def decode(anchors: Tensor, offsets: Tensor) -> Tensor:
    """The inverse of `match`."""
    shifts, logs = (offsets * _VARIANCES).chunk(2, 1)
    centred = [anchors[:, :2] + shifts * anchors[:, 2:], anchors[:, 2:] * logs.exp()]
    boxes: Tensor = box_convert(torch.cat(centred, 1), "cxcywh", "xywh")
    return boxes


def in_strides(offsets: Tensor) -> Tensor:
    """As the runtime reads them: the centre in its cell and the size's logarithm, in strides."""
    scale = torch.cat([SHAPES, torch.ones_like(SHAPES)], 1) * _VARIANCES
    shift = torch.cat([torch.full_like(SHAPES, 0.5), SHAPES.log()], 1)
    cells = offsets.reshape(offsets.shape[0], -1, scale.numel())
    return (cells * scale.ravel() + shift.ravel()).reshape(offsets.shape[0], -1, 4)
