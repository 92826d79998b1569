"""DPSSD."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sightlist_training.detector import anchors
from sightlist_training.detector.trunks import TimmTrunk, VggTrunk
from sightlist_training.layers import block

_PRIOR = -4.0  # nearly every anchor is background
_EXACT = 3  # an input is a multiple of 32, so the finest three maps are twice the next


class Dpssd(nn.Module):
    """Gives each anchor's logit `[batch, anchors]` and offsets `[batch, anchors, 4]`."""

    def __init__(self, backbone: str, width: int, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = (
            VggTrunk(pretrained) if backbone == "vgg16" else TimmTrunk(backbone, pretrained, width)
        )
        self.laterals = nn.ModuleList(block(n, width, 1) for n in self.trunk.channels)
        self.climbs = nn.ModuleList(block(width, width) for _ in anchors.STRIDES[1:])
        self.heads = nn.ModuleList(_Head(width) for _ in anchors.STRIDES)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = [layer(part) for layer, part in zip(self.laterals, self.trunk(images), strict=True)]
        for level in reversed(range(len(self.climbs))):
            larger = functional.interpolate(maps[level + 1], scale_factor=2.0, mode="bilinear")
            if level >= _EXACT:
                larger = larger[:, :, : maps[level].shape[2], : maps[level].shape[3]]
            maps[level] = maps[level] + self.climbs[level](larger)
        rows = torch.cat([head(part) for head, part in zip(self.heads, maps, strict=True)], 1)
        return rows[:, :, 0], rows[:, :, 1:]


class _Head(nn.Module):
    """A branch for each anchor of a cell, whose five channels are a score and four offsets."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        for _ in anchors.SHAPES:
            last = nn.Conv2d(width // 2, 5, 1)
            nn.init.normal_(last.weight, std=0.01)
            last.bias = nn.Parameter(torch.tensor([_PRIOR, 0, 0, 0, 0]))
            self.branches.append(nn.Sequential(block(width, width // 2), last))

    def forward(self, features: Tensor) -> Tensor:
        planes = torch.cat([branch(features) for branch in self.branches], 1)
        return planes.permute(0, 2, 3, 1).reshape(planes.shape[0], -1, 5)


class Published(nn.Module):
    """With the anchors' shapes folded in, so that a card need not list them."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, offsets = self.network(images)
        return logits, anchors.in_strides(offsets)
