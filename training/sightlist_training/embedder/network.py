"""A timm backbone with an embedding layer."""

import torch
from torch import Tensor, nn

from sightlist.errors import SettingsError
from sightlist_training.layers import backbone
from sightlist_training.recipes import EmbedderRecipe


class Embedder(nn.Module):
    def __init__(self, recipe: EmbedderRecipe, pretrained: bool = False) -> None:
        super().__init__()
        pooling = "avg" if recipe.pool else ""
        self.body = backbone(recipe.backbone, pretrained, num_classes=0, global_pool=pooling)
        if recipe.prelu:  # a slope of 0 is the ReLU that pretrained weights expect
            _use_prelu(self.body, 0.0 if pretrained else 0.25)
        try:
            with torch.no_grad():
                features = self.body.eval()(torch.zeros(1, 3, recipe.size, recipe.size)).numel()
        except (RuntimeError, AssertionError) as error:
            size = recipe.size
            raise SettingsError(f"{recipe.backbone} does not take crops of {size} px.") from error
        self.embedding = nn.Sequential(
            nn.Flatten(),
            nn.Linear(features, recipe.dimensions, bias=False),
            nn.BatchNorm1d(recipe.dimensions),
        )
        self.train()

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.embedding(self.body(images)),)


def _use_prelu(module: nn.Module, slope: float) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.ReLU):
            setattr(module, name, nn.PReLU(init=slope))
        else:
            _use_prelu(child, slope)
