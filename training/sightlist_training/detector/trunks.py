"""The way down: six maps, at strides 4 to 128."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from sightlist.errors import SettingsError
from sightlist_training.detector.anchors import STRIDES
from sightlist_training.layers import backbone, block
from sightlist_training.task import DEVIATION

_CONV3_3, _CONV4_3, _CONV5_3 = 16, 23, 30  # where each ends in VGG-16's `features`


def _extra(inputs: int, outputs: int) -> nn.Sequential:
    """One of SSD's added stages, which halves the map."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs // 2, 1),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs // 2, outputs, 3, 2, 1),
        nn.ReLU(inplace=True),
    )


class VggTrunk(nn.Module):
    """SSD's truncated VGG-16: conv3_3, conv4_3, fc7, conv6_2, conv7_2 and conv8_2."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        layers = list(backbone("vgg16", pretrained, features_only=True).children())
        dense = nn.Sequential(
            nn.MaxPool2d(3, 1, 1),
            nn.Conv2d(512, 1024, 3, padding=6, dilation=6),
            nn.ReLU(inplace=True),
            nn.Conv2d(1024, 1024, 1),
            nn.ReLU(inplace=True),
        )
        self.channels = [256, 512, 1024, 512, 256, 256]
        self.stages = nn.ModuleList(
            [
                nn.Sequential(*layers[:_CONV3_3]),
                nn.Sequential(*layers[_CONV3_3:_CONV4_3]),
                nn.Sequential(*layers[_CONV4_3:_CONV5_3], dense),
                *map(_extra, self.channels[2:], self.channels[3:]),
            ]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        return _through(self.stages, [images])[1:]

    def start_from_ssd(self, weights: dict[str, Tensor]) -> bool:
        """Take the trunk of torchvision's `ssd300_vgg16`. False if the weights are not that."""
        parts = ("backbone.features.", "backbone.extra.")
        theirs = [tensor for key, tensor in weights.items() if key.startswith(parts)]
        own = list(self.parameters())
        if [tensor.shape for tensor in theirs[: len(own)]] != [tensor.shape for tensor in own]:
            return False
        with torch.no_grad():
            for parameter, tensor in zip(own, theirs, strict=False):
                parameter.copy_(tensor)
            own[0].mul_(torch.tensor(DEVIATION)[:, None, None])  # SSD's pixels are not scaled
        return True


class TimmTrunk(nn.Module):
    """Any backbone's maps at strides 4 to 32, and two added stages."""

    def __init__(self, name: str, pretrained: bool, width: int) -> None:
        super().__init__()
        self.body = backbone(name, pretrained, features_only=True, out_indices=(-4, -3, -2, -1))
        facts = cast(Any, self.body).feature_info
        if tuple(facts.reduction()) != STRIDES[:4]:
            raise SettingsError(f"The last maps of {name} are not at strides 4, 8, 16 and 32.")
        self.channels = [*facts.channels(), width, width]
        self.stages = nn.ModuleList(block(n, width, stride=2) for n in self.channels[3:5])

    def forward(self, images: Tensor) -> list[Tensor]:
        return _through(self.stages, self.body(images))


def _through(stages: nn.ModuleList, maps: list[Tensor]) -> list[Tensor]:
    for stage in stages:
        maps = [*maps, stage(maps[-1])]
    return maps
