"""Train DPSSD on boxes, and validate it by average precision."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision import tv_tensors
from torchvision.ops import box_convert, nms
from torchvision.transforms import v2

from sightlist.backends.cpu.resample import resample
from sightlist.errors import InputError, SettingsError
from sightlist.video.frame import Frame, View, zoom
from sightlist_calibration.metrics import Picture, average_precision
from sightlist_export.card import DetectorCard
from sightlist_training.annotations import Photo
from sightlist_training.detector import anchors
from sightlist_training.detector.loss import DetectorLoss
from sightlist_training.detector.network import Dpssd, Published
from sightlist_training.detector.trunks import VggTrunk
from sightlist_training.recipes import DetectorRecipe
from sightlist_training.task import MEAN, Example, Objective, Predict, Task

_SHORT_SIDE = 512
_OVERLAP = 0.6
_CANDIDATES = 1000


class DetectorTask(Task):
    outputs = ("logits", "boxes")
    any_size = True

    def __init__(
        self, recipe: DetectorRecipe, photos: Sequence[Photo], held_out: Sequence[Photo]
    ) -> None:
        if not any(len(photo.faces) for photo in photos):
            raise InputError("No photo to train on has a face.")
        if recipe.crop[0] > recipe.crop[1]:
            raise SettingsError("--set crop: give the least, then the most.")
        self._recipe, self._photos, self._held_out = recipe, photos, held_out
        self.size = recipe.size
        self._framing = (
            v2.Compose([v2.RandomZoomOut(fill=MEAN), v2.RandomIoUCrop(*recipe.crop)])
            if recipe.augmentation == "ssd"
            # An option of 1 keeps the photo whole, which ends the search where no crop fits.
            else v2.RandomIoUCrop(*recipe.crop, 0.8, 1.25, [0.0] * 19 + [1.0])
        )
        self._sizing = v2.Compose([v2.Resize((self.size, self.size)), v2.RandomHorizontalFlip()])
        self._colours = v2.RandomPhotometricDistort()

    def __len__(self) -> int:
        return len(self._photos)

    def example(self, index: int, random: np.random.Generator) -> Example:
        photo = self._photos[index]
        pixels = np.ascontiguousarray(photo.read()[..., ::-1])
        image = tv_tensors.Image(torch.from_numpy(pixels).permute(2, 0, 1))
        boxes = tv_tensors.BoundingBoxes(
            np.vstack([photo.faces[:, :4], photo.unsure]),
            format="XYWH",
            canvas_size=(len(pixels), pixels.shape[1]),
        )
        if len(boxes):  # a crop empties the boxes whose centres it leaves out
            image, boxes = self._framing(image, boxes)
        image, boxes = self._sizing(image, boxes)
        plain = boxes.as_subclass(Tensor)
        widths = plain[:, 2:].amin(1)
        sure = (torch.arange(len(plain)) < len(photo.faces)) & (
            widths >= self._recipe.smallest_face / 2
        )
        grid = anchors.anchors_of(self.size, self.size)
        targets = anchors.match(grid, plain[sure], plain[~sure & (widths > 0)])
        return self._colours(image).as_subclass(Tensor).flip(0).permute(1, 2, 0), *targets

    def objective(self, pretrained: bool = False) -> Objective:
        network = Dpssd(self._recipe.backbone, self._recipe.width, pretrained)
        return Objective(network, DetectorLoss())

    def validate(self, predict: Predict) -> dict[str, float]:
        """As the paper tests, without its pyramid: a short side of 512, and NMS at 0.6."""
        return {"ap": average_precision(_found(photo, predict) for photo in self._held_out)}

    def card(self, **facts: Any) -> DetectorCard:
        return DetectorCard(
            family="dpssd",
            strides=anchors.STRIDES,
            anchors_per_cell=len(anchors.SHAPES),
            smallest_face=self._recipe.smallest_face,
            largest_face=self._recipe.largest_face,
            **facts,
        )

    def published(self, network: nn.Module) -> nn.Module:
        return Published(network)

    def adopt(self, network: nn.Module, weights: dict[str, Tensor], file: Path) -> None:
        """Or from an SSD that was trained on objects, as the paper does."""
        if not (isinstance(network.trunk, VggTrunk) and network.trunk.start_from_ssd(weights)):
            super().adopt(network, weights, file)


def _found(photo: Photo, predict: Predict) -> Picture:
    frame = Frame.of_image(photo.read())
    step = min(frame.width, frame.height) / _SHORT_SIDE
    width, height = (math.ceil(side / step / 32) * 32 for side in (frame.width, frame.height))
    (logits,), (offsets,) = predict([resample(View(frame, zoom(step), width, height))])
    scores, best = logits.topk(min(_CANDIDATES, len(logits)))
    boxes = anchors.decode(anchors.anchors_of(height, width)[best], offsets[best]) * step
    kept = nms(box_convert(boxes, "xywh", "xyxy"), scores, _OVERLAP)
    truth = np.vstack([photo.faces[:, :4], photo.unsure])
    return Picture(boxes[kept].numpy(), scores[kept].numpy(), truth, np.arange(len(photo.faces)))
