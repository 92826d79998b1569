"""Model cards: all that is known about an ONNX file. Nothing is guessed from a graph."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from sightlist_calibration.cohort import Cohort, EmptyCohort, JointCohort, OffsetModel
from sightlist_calibration.recognizability import RecognizabilityClassifier
from sightlist_calibration.space import JointSpace, Space
from sightlist_calibration.tail import ImpostorTail

BUILT_IN = Path(__file__).with_name("cards")
NAME = r"^\w[\w.-]{0,63}$"
CLOSE_UP = 128
"""The side of the view in which one face is looked at again, for exact landmarks."""

type Ranges = dict[str, Annotated[float, Field(ge=0)]]
"""The magnitude at which each tensor that enters a quantised layer is clipped."""


class Card(BaseModel):
    """What every family shares. The network takes `(pixel - mean) / deviation`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(pattern=NAME)
    file: str = Field(min_length=1)
    sha256: str = Field(default="", pattern="^([0-9a-fA-F]{64})?$")
    hub_repo: str = ""
    source: str = ""
    """Where to get a file that is not on the hub."""
    licence: str = "unknown"
    channels: Literal["bgr", "rgb"]
    mean: tuple[float, float, float]
    deviation: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    fingerprint: tuple[float, ...] = ()
    """Some outputs for a test pattern, as they were when the card was measured."""
    int8_ranges: Ranges = {}

    _members: tuple[Any, ...] = PrivateAttr(default=())

    @property
    def members(self) -> tuple[Self, ...]:
        """The cards of an ensemble's models, or this one alone."""
        return self._members or (self,)

    @property
    def identity(self) -> str:
        """The same only for the same weights behind the same preprocessing."""
        facts = self.sha256.lower(), self.channels, self.mean, self.deviation
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def to_json(self) -> str:
        """One line a key."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        keys = sorted(fields, key=lambda key: len(json.dumps(fields[key])) > 100)
        return "{\n" + ",\n".join(f'  "{key}": {json.dumps(fields[key])}' for key in keys) + "\n}\n"


class DetectorCard(Card):
    family: Literal["yunet", "scrfd", "dpssd"]
    strides: tuple[Literal[4, 8, 16, 32, 64, 128], ...] = Field(min_length=1)
    anchors_per_cell: int = Field(default=1, ge=1, le=16)
    smallest_face: float = Field(ge=4, le=128)
    """Width, in the network's input pixels, down to which faces are found reliably."""
    largest_face: float = Field(ge=128)
    upright_score: float = Field(default=0.9, ge=0.5, le=1)
    """Sideways and upside-down faces score less. A photo with no such face may be rotated."""

    @property
    def has_landmarks(self) -> bool:
        return all(card.family != "dpssd" for card in self.members)


class LandmarkCard(Card):
    """To the runtime, it is a detector with one anchor that covers the close-up."""

    family: Literal["all-in-one"]
    """Takes a close-up, and gives one face's score, box and landmarks."""

    size: ClassVar[int] = CLOSE_UP
    strides: ClassVar[tuple[int, ...]] = (CLOSE_UP,)
    anchors_per_cell: ClassVar[int] = 1
    has_landmarks: ClassVar[bool] = True


class CohortStatistics(BaseModel):
    """The fields of a `Cohort`, in the card's space."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: float = Field(ge=0.002, le=1)
    baseline: float
    weights: tuple[PositiveFloat, ...] = Field(min_length=1)
    centroids: tuple[tuple[Annotated[float, Field(ge=-1, le=1)], ...], ...]
    is_of_labeled_people: bool = False
    """It was fitted without `--cohort`, so the next measurement replaces it."""


class EmbedderCard(Card):
    family: Literal["arcface"]
    """Takes a square crop aligned to the ArcFace five-point template."""
    size: int = Field(ge=32, le=512)
    dimensions: PositiveInt
    mean_embedding: tuple[float, ...] = ()
    """Subtracted from unit embeddings before they are compared."""
    projection: tuple[tuple[float, ...], ...] = ()
    """A matrix that they are then multiplied by, such as TPE's."""
    cohort: CohortStatistics | None = None
    impostor_tail: ImpostorTail | None = None
    """Of scores that `cohort` has normalized."""
    mate_scores: tuple[float, ...] = ()
    """The percentiles 0 to 100 of the cosines between two photos of one person."""
    recognizability: RecognizabilityClassifier | None = None
    """Rejects crops that carry no usable identity. With None, no crop is rejected."""

    def space(self) -> Space | JointSpace:
        spaces = [
            Space(
                np.array(card.mean_embedding or [0] * card.dimensions, np.float32),
                np.array(card.projection, np.float32) if card.projection else None,
            )
            for card in self.members
        ]
        return JointSpace(spaces) if self._members else spaces[0]

    @property
    def vector_length(self) -> int:
        """Of the vectors that are compared."""
        return sum(len(c.projection[0]) if c.projection else c.dimensions for c in self.members)

    def create_cohort(self) -> OffsetModel:
        if self._members:
            cohorts = [card.create_cohort() for card in self.members]
            return JointCohort(cohorts, [card.vector_length for card in self.members])
        if not (cohort := self.cohort):
            return EmptyCohort()
        centroids, weights = np.array(cohort.centroids, np.float32), np.array(cohort.weights)
        return Cohort(centroids, weights, cohort.temperature, cohort.baseline)

    @model_validator(mode="after")
    def _mean_fits(self) -> "EmbedderCard":
        if len(self.mean_embedding) not in (0, self.dimensions):
            raise ValueError("mean_embedding needs as many values as `dimensions` says")
        if self.projection and (
            len(self.projection) != self.dimensions or len(set(map(len, self.projection))) > 1
        ):
            raise ValueError("projection needs `dimensions` rows of one length")
        if self.cohort:
            lengths = [len(centroid) for centroid in self.cohort.centroids]
            if lengths != [self.vector_length] * len(self.cohort.weights):
                raise ValueError(
                    f"cohort needs one centroid of {self.vector_length} values for each weight"
                )
        if self.recognizability and len(self.recognizability.weights) != self.dimensions:
            raise ValueError(f"recognizability.weights needs dimensions={self.dimensions} values")
        return self


type FaceCard = DetectorCard | LandmarkCard
"""Of a model that gives faces."""
type AnyCard = FaceCard | EmbedderCard
