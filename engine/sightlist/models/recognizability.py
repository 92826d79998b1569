"""Whether a crop carries a usable identity. Photos, video and stored faces share this rule."""

import numpy as np
from numpy.typing import NDArray

from sightlist.arrays import Floats
from sightlist_export.card import EmbedderCard


def is_recognizable(
    card: EmbedderCard, outputs: Floats, has_norm: bool = True
) -> NDArray[np.bool_]:
    """For each of the embedder's raw `outputs`, `[..., dimensions]`.

    Stored embeddings are normalized, so pass `has_norm=False`. That rejects only those that
    would be rejected at any norm, and so never a face that was accepted at enrollment.
    An ensemble sums its members' scores. A card with no classifier accepts every crop.
    """
    scores, start = np.zeros(outputs.shape[:-1]), 0
    for member in card.members:
        if classifier := member.recognizability:
            member_outputs = outputs[..., start : start + member.dimensions]
            scores += classifier.compute_scores(member_outputs, has_norm)
        start += member.dimensions
    return np.asarray(scores >= 0)
