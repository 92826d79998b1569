"""What the loop needs of a detector, a landmark network or an embedder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from sightlist.arrays import Image
from sightlist.errors import SettingsError
from sightlist_export.card import AnyCard
from sightlist_training.annotations import Photo

MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, as RGB

type Example = tuple[Tensor, ...]
"""A BGR image `[height, width, 3]`, and its targets."""
type Predict = Callable[[Sequence[Image]], list[Tensor]]
"""The network's outputs for images of one size."""


def normalised(images: Tensor) -> Tensor:
    """From BGR bytes `[batch, height, width, 3]` to what the networks take, as their cards say."""
    mean, deviation = (torch.tensor(v, device=images.device) for v in (MEAN, DEVIATION))
    return ((images.flip(3).float() - mean) / deviation).permute(0, 3, 1, 2)


class Objective(nn.Module):
    """A network with its loss, which may have weights of its own."""

    def __init__(self, network: nn.Module, loss: nn.Module) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, images: Tensor, *targets: Tensor) -> dict[str, Tensor]:
        """The terms of the loss, by name. They are always computed at FP32."""
        outputs = self.network(normalised(images))
        with torch.autocast(images.device.type, enabled=False):
            terms: dict[str, Tensor] = self.loss(*(output.float() for output in outputs), *targets)
        return terms


class Task(ABC):
    """It holds data and no weights, so that the loader's workers can have a copy."""

    outputs: ClassVar[tuple[str, ...]]
    """The names of the ONNX file's outputs."""
    any_size: ClassVar[bool] = False
    size: int

    @staticmethod
    def group(photo: Photo) -> str:
        """Photos of one group are never split between training and validation."""
        return photo.name

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def example(self, index: int, random: np.random.Generator) -> Example:
        """Chance comes from `random` and from PyTorch's generator, which the caller seeds."""

    @abstractmethod
    def objective(self, pretrained: bool = False) -> Objective: ...

    @abstractmethod
    def validate(self, predict: Predict) -> dict[str, float]: ...

    @abstractmethod
    def card(self, **facts: Any) -> AnyCard:
        """`facts` are what every family's card has."""

    def published(self, network: nn.Module) -> nn.Module:
        """The network as its family's ONNX file has it."""
        return network

    def adopt(self, network: nn.Module, weights: dict[str, Tensor], file: Path) -> None:
        """Start from another run's weights."""
        own = network.state_dict()
        if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in own.items()}:
            raise SettingsError(f"{file} holds the weights of another network than this recipe's.")
        network.load_state_dict(weights)
