"""What a run does, in numbers. `paper` is the paper's, and `small` is for two CPU cores."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from sightlist import names
from sightlist.errors import SettingsError, explain

type Job = Literal["detector", "landmarks", "embedder"]
type Loss = Literal["crystal", "softmax", "sphereface", "cosface", "arcface"]
type _Share = Annotated[float, Field(gt=0, le=1)]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    steps: PositiveInt
    batch: int = Field(ge=2)
    """Of all processes together."""
    optimiser: Literal["sgd", "adamw"] = "sgd"
    rate: PositiveFloat
    warm_up: int = Field(default=0, ge=0)
    drops: tuple[PositiveInt, ...] = ()
    """The steps at which the rate is multiplied by `drop`. With none, it falls on a cosine."""
    drop: _Share = 0.5
    weight_decay: float = Field(default=5e-4, ge=0)
    precision: Literal["mixed", "fp32"] = "mixed"
    seed: int = Field(default=0, ge=0, lt=2**32)
    validate_every: PositiveInt = 2000
    """A checkpoint is written then too."""

    def rate_at(self, step: int) -> float:
        """Steps count from 0."""
        rate = self.rate * min((step + 1) / (self.warm_up + 1), 1)
        if self.drops:
            return rate * self.drop ** sum(step >= at for at in self.drops)
        return rate * (1 + math.cos(math.pi * step / self.steps)) / 2


class DetectorRecipe(Recipe):
    backbone: str
    """`vgg16` is SSD's. Any other is timm's, and needs maps at strides 4 to 32."""
    width: int = Field(ge=8)
    """The channels of the upsampling path."""
    size: int = Field(ge=128, multiple_of=32)
    crop: tuple[_Share, _Share] = (0.3, 1)
    """The least and most that a training crop takes of each side of a photo."""
    augmentation: Literal["ssd", "plain"] = "ssd"
    """`plain` does not zoom out, hardly stretches, and takes any crop with a face in it."""
    smallest_face: float = Field(ge=4, le=128)
    largest_face: float = Field(ge=128)


class LandmarkRecipe(Recipe):
    width: int = Field(ge=4)
    """The channels of the first layer."""
    halve: bool = False
    """Look at the close-up at half its size."""


class EmbedderRecipe(Recipe):
    backbone: str
    prelu: bool = False
    size: int = Field(ge=32, le=512)
    pool: bool = True
    """Average the last map. Otherwise each place in it keeps its own weights."""
    dimensions: PositiveInt = 512
    loss: Loss = "crystal"
    alpha: PositiveFloat
    """Crystal Loss's norm, and the scale of CosFace and ArcFace."""
    margin: PositiveFloat | None = None
    """By default 4 for SphereFace, 0.35 for CosFace and 0.5 for ArcFace."""
    jitter: bool = False
    """Vary alignment, light and colour. The paper only mirrors."""


_EVERY_50K = tuple(range(50_000, 250_000, 50_000))

RECIPES: dict[Job, dict[str, Recipe]] = {
    "detector": {
        "paper": DetectorRecipe(
            backbone="vgg16",
            width=256,
            size=512,
            smallest_face=8,
            largest_face=512,
            steps=70_000,
            batch=8,
            rate=0.001,
            drops=(30_000, 50_000, 60_000),
        ),
        "small": DetectorRecipe(
            backbone="resnet18",
            width=48,
            size=160,
            crop=(0.1, 0.5),
            augmentation="plain",
            smallest_face=20,
            largest_face=128,
            steps=2000,
            batch=8,
            optimiser="adamw",
            rate=0.002,
            warm_up=50,
            weight_decay=0.01,
            validate_every=500,
        ),
    },
    "landmarks": {
        # The paper gives this network no schedule.
        "paper": LandmarkRecipe(
            width=64, steps=100_000, batch=128, optimiser="adamw", rate=0.001, warm_up=1000
        ),
        "small": LandmarkRecipe(
            width=24,
            halve=True,
            steps=6000,
            batch=32,
            optimiser="adamw",
            rate=0.003,
            warm_up=50,
            weight_decay=0.01,
            validate_every=1000,
        ),
    },
    "embedder": {
        "paper": EmbedderRecipe(
            backbone="resnet101",
            prelu=True,
            size=224,
            alpha=50,
            steps=250_000,
            batch=128,
            rate=0.1,
            drops=_EVERY_50K,
            drop=0.2,
        ),
        "paper-inception": EmbedderRecipe(
            backbone="inception_resnet_v2",
            size=299,
            alpha=40,
            steps=120_000,
            batch=120,
            rate=0.1,
            drops=_EVERY_50K[:2],
            drop=0.2,
        ),
        "small": EmbedderRecipe(
            backbone="resnet18",
            size=64,
            pool=False,
            alpha=16,
            jitter=True,
            steps=500,
            batch=64,
            optimiser="adamw",
            rate=0.002,
            warm_up=30,
            weight_decay=0.05,
            validate_every=100,
        ),
    },
}


def recipe_of(job: Job, name: str, changes: Sequence[str] = ()) -> Recipe:
    """Each change is `key=value`. Commas part the values of a list."""
    if name not in RECIPES[job]:
        raise SettingsError(f"The recipes for the {job} are {', '.join(RECIPES[job])}.")
    recipe = RECIPES[job][name]
    fields = recipe.model_dump()
    for change in changes:
        key, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise SettingsError(f"--set takes key=value, such as steps=500; got '{change}'.")
        if key not in fields:
            hint = names.suggestion(key, fields) or f" It has {', '.join(fields)}."
            raise SettingsError(f"The recipe has no '{key}'.{hint}")
        listed = isinstance(fields[key], tuple)
        fields[key] = tuple(filter(None, value.split(","))) if listed else value
    try:
        return type(recipe).model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"--set {problem['loc'][0]}: {explain(problem)}.") from None
