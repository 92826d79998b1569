"""The accuracy gate: a graph or engine passes only if it behaves as FP32 does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from sightlist_calibration import drift
from sightlist_calibration.drift import Faces
from sightlist_calibration.vectors import Floats
from sightlist_export import half, sessions
from sightlist_export.card import AnyCard, EmbedderCard, FaceCard
from sightlist_export.model import Model
from sightlist_export.report import Check, Verdict
from sightlist_export.sessions import Image, Runner

type Decode = Callable[[Image, list[Floats]], Faces]
"""From a picture and the detector's outputs to its faces, down to a score of about 0.5."""
type Outputs = Sequence[list[Floats]]

_HEADROOM = 2  # other pictures reach further than the gate's


@dataclass
class Gate(ABC):
    model: Model[AnyCard]
    images: Sequence[Image]

    def judge(self, subject: str, run: Runner, side: int | None = None) -> Verdict:
        """`side` is for an engine that takes only squares of that size."""
        chosen = [i for i, image in enumerate(self.images) if side is None or _is(image, side)]
        extremes = _extremes(side or self.images[0].shape[0])
        outputs = run([*(self.images[i] for i in chosen), *extremes])
        broken = sum(not all(np.isfinite(part).all() for part in parts) for parts in outputs)
        checks = [Check.at_most("inputs with non-finite outputs", broken, 0)]
        if not broken:
            checks += self._compare(chosen, outputs[: len(chosen)])
        return Verdict(self.model.card.name, subject, len(chosen), checks)

    @cached_property
    def fp16_range(self) -> Check:
        graph = onnx.load_from_string(self.model.graph("fp32"))
        images = [*self.images, *_extremes(self.images[0].shape[0])]
        tensor, value = half.largest_value(graph, images)
        return Check.at_most("FP16 overflow", value, half.LARGEST / _HEADROOM, f"in {tensor}")

    @cached_property
    def _reference(self) -> Outputs:
        return sessions.runner(self.model.graph("fp32"))(self.images)

    @abstractmethod
    def _compare(self, chosen: list[int], outputs: Outputs) -> list[Check]: ...


@dataclass
class DetectorGate(Gate):
    model: Model[FaceCard]
    decode: Decode

    def _compare(self, chosen: list[int], outputs: Outputs) -> list[Check]:
        images = [self.images[i] for i in chosen]
        reference = [self._reference[i] for i in chosen]
        found = drift.detection_drift(
            list(map(self.decode, images, reference)), list(map(self.decode, images, outputs))
        )
        if not found.expected:
            return [Check.at_least("faces that FP32 finds", 0, 1)]
        of = f"of {found.expected} faces"
        checks = [
            Check.at_least("recall", len(found.box_errors) / found.expected, 0.98, of),
            Check.at_most("invented faces", found.invented / found.expected, 0.02, of),
            Check.mean("score error", found.score_errors, 0.015),
            Check.mean("box error", found.box_errors, 0.06, "1 - IoU"),
        ]
        if errors := [e for e in found.landmark_errors if not np.isnan(e)]:  # NaN: none were given
            checks.append(Check.mean("landmark error", errors, 0.02, "in face widths"))
        return checks


@dataclass
class EmbedderGate(Gate):
    model: Model[EmbedderCard]

    def _compare(self, chosen: list[int], outputs: Outputs) -> list[Check]:
        reference = self._vectors([self._reference[i] for i in chosen])
        candidate = self._vectors(outputs)
        errors = (1 - (reference * candidate).sum(axis=1)).clip(0).tolist()
        if pairs := drift.impostor_pairs(reference, candidate):
            shift = abs(drift.tail_shift(*pairs))
            tail = Check.at_most("impostor tail shift", shift, 0.015, f"of {len(pairs[0])} pairs")
        else:
            tail = Check("impostor tail shift", note=f"needs {drift.MIN_PEOPLE} different people")
        return [
            Check.mean("embedding error", errors, 0.015, "1 - cosine"),
            Check.at_most("worst embedding error", max(errors), 0.05, "1 - cosine"),
            tail,
        ]

    def _vectors(self, outputs: Outputs) -> Floats:
        """As they are compared in a search."""
        return self.model.card.space().apply(np.array([parts[0] for parts in outputs]))


def _is(image: Image, side: int) -> bool:
    return image.shape == (side, side, 3)


def _extremes(side: int) -> list[Image]:
    """Black, white and noise."""
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    return [np.zeros_like(noise), np.full_like(noise, 255), noise]
