"""A linear classifier that separates embeddings of faces from embeddings of non-faces."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sightlist_calibration.vectors import Floats, unit

_MAX_NORM_BONUS = 1.5  # in logits
_NORM_PERCENTILES = 20, 60  # of the faces' norms: `low_norm` and `high_norm`
_MAX_REJECTED_FRACTION = 0.0125  # of the faces that are fitted on
_L2_PENALTY = 0.05  # on features of unit variance


@dataclass(frozen=True)
class RecognizabilityClassifier:
    """`score = weights @ unit(output) + bias + bonus`; a crop with `score < 0` is rejected.

    An embedder maps crops that have no identity to one region of its space, with a low norm.
    Some people lie near that region too, but their norm is high. So `bonus` rises linearly from
    0 at `low_norm` to 1.5 at `high_norm`.
    """

    weights: tuple[float, ...]
    bias: float
    low_norm: float
    high_norm: float

    def __post_init__(self) -> None:
        if not self.low_norm < self.high_norm:
            raise ValueError(f"expected low_norm={self.low_norm} < high_norm={self.high_norm}")

    @cached_property
    def _weight_array(self) -> Floats:
        return np.array(self.weights, np.float32)

    def compute_scores(self, outputs: Floats, has_norm: bool = True) -> Floats:
        """Score the embedder's raw `outputs`, `[..., dimensions]`.

        With `has_norm=False` they were normalized, and get the maximum bonus: an upper bound.
        """
        norms = np.maximum(np.linalg.norm(outputs, axis=-1), 1e-12)
        fraction = (norms - self.low_norm) / (self.high_norm - self.low_norm) if has_norm else 1
        bonus = _MAX_NORM_BONUS * np.clip(fraction, 0, 1)
        return np.asarray(outputs @ self._weight_array / norms + self.bias + bonus)


def fit_classifier(face_outputs: Floats, non_face_outputs: Floats) -> RecognizabilityClassifier:
    """Class-balanced logistic regression on raw outputs, `[count, dimensions]` each.

    Where the classes overlap, the bias is raised until at most 1.25% of the faces are rejected.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    counts = len(face_outputs), len(non_face_outputs)
    embeddings = unit(np.concatenate([face_outputs, non_face_outputs])).astype(np.float64)
    scale = math.sqrt(embeddings.shape[1])
    features = scale * np.column_stack([embeddings, np.ones(len(embeddings))])
    labels, sample_weights = np.repeat([1, -1], counts), np.repeat(1 / np.array(counts), counts)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        margins = labels * (features @ parameters)
        loss = sample_weights @ np.logaddexp(0, -margins) + _L2_PENALTY * parameters @ parameters
        gradient = -(sample_weights * labels * expit(-margins)) @ features
        return float(loss), gradient + 2 * _L2_PENALTY * parameters

    solution = minimize(compute_loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B")
    *weights, bias = (scale * solution.x).round(3).tolist()
    low_norm, high_norm = np.percentile(np.linalg.norm(face_outputs, axis=1), _NORM_PERCENTILES)
    if high_norm < 1.01 * low_norm:  # the graph normalizes its output: no crop gets a bonus
        low_norm, high_norm = 2 * high_norm, 3 * high_norm
    norm_range = (float(f"{norm:.4g}") for norm in (low_norm, high_norm))
    classifier = RecognizabilityClassifier(tuple(weights), bias, *norm_range)
    quantile = np.quantile(classifier.compute_scores(face_outputs), _MAX_REJECTED_FRACTION)
    return replace(classifier, bias=round(bias - min(float(quantile), 0), 3))
