"""Classifiers over the training people. Each makes logits its own way, for one cross-entropy."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sightlist_training.recipes import Loss

_MARGINS = {"sphereface": 4.0, "cosface": 0.35, "arcface": 0.5}


class Softmax(nn.Module):
    """A linear classifier with a bias."""

    def __init__(self, dimensions: int, people: int, bias: bool = True) -> None:
        super().__init__()
        self.classifier = nn.Linear(dimensions, people, bias)

    def forward(self, features: Tensor, people: Tensor) -> dict[str, Tensor]:
        return {"identity": functional.cross_entropy(self.logits(features, people), people)}

    def logits(self, features: Tensor, people: Tensor) -> Tensor:
        logits: Tensor = self.classifier(features)
        return logits


class Crystal(Softmax):
    """The same, on features that are scaled to the norm `alpha`."""

    def __init__(self, dimensions: int, people: int, alpha: float) -> None:
        super().__init__(dimensions, people)
        self.alpha = alpha

    def logits(self, features: Tensor, people: Tensor) -> Tensor:
        return super().logits(self.alpha * functional.normalize(features), people)


class _Margin(Softmax):
    """Logits are scaled cosines, and the right person's is lowered."""

    def __init__(self, dimensions: int, people: int, scale: float, margin: float) -> None:
        super().__init__(dimensions, people, bias=False)
        self.scale, self.margin = scale, margin

    def logits(self, features: Tensor, people: Tensor) -> Tensor:
        cosines = functional.normalize(features) @ functional.normalize(self.classifier.weight).T
        own = cosines.gather(1, people[:, None]).clamp(-1 + 1e-6, 1 - 1e-6)
        return self.scales(features) * cosines.scatter(1, people[:, None], self.lowered(own))

    def scales(self, features: Tensor) -> Tensor | float:
        return self.scale

    def lowered(self, cosines: Tensor) -> Tensor:
        raise NotImplementedError


class CosFace(_Margin):
    def lowered(self, cosines: Tensor) -> Tensor:
        return cosines - self.margin


class ArcFace(_Margin):
    def lowered(self, cosines: Tensor) -> Tensor:
        """Past 180 degrees the cosine would rise again, so there the margin is CosFace's kind."""
        angles = cosines.acos() + self.margin
        return torch.where(angles <= math.pi, angles.cos(), cosines - 1 + math.cos(self.margin))


class SphereFace(_Margin):
    """cos(mt), continued so that it keeps falling, at the feature's own norm.

    It does not converge alone, so the plain cosine is mixed in: 1,000 parts at first, 5 in the end.
    """

    steps: Tensor

    def __init__(self, dimensions: int, people: int, scale: float, margin: float) -> None:
        super().__init__(dimensions, people, scale, margin)
        self.register_buffer("steps", torch.tensor(0))

    def scales(self, features: Tensor) -> Tensor:
        norms: Tensor = torch.linalg.vector_norm(features, dim=1, keepdim=True)
        return norms

    def lowered(self, cosines: Tensor) -> Tensor:
        plain = (1000 / (1 + 0.12 * self.steps)).clamp(min=5)
        self.steps += self.training
        angles = self.margin * cosines.acos()
        turns = (angles / math.pi).floor()
        falling = (1 - 2 * (turns % 2)) * angles.cos() - 2 * turns
        return (plain * cosines + falling) / (plain + 1)


def head_of(
    loss: Loss, dimensions: int, people: int, alpha: float, margin: float | None = None
) -> Softmax:
    if loss == "softmax":
        return Softmax(dimensions, people)
    if loss == "crystal":
        return Crystal(dimensions, people, alpha)
    kind = {"sphereface": SphereFace, "cosface": CosFace, "arcface": ArcFace}[loss]
    return kind(dimensions, people, alpha, margin or _MARGINS[loss])
