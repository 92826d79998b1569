"""SSD's loss for one class."""

from torch import Tensor, nn
from torch.nn import functional

from sightlist_training.detector.anchors import BACKGROUND, FACE

_NEGATIVES = 3


class DetectorLoss(nn.Module):
    """Binary cross-entropy plus smooth L1, each over the number of matched anchors.

    The batch's hardest negatives count, three for each positive.
    """

    def forward(
        self, logits: Tensor, offsets: Tensor, labels: Tensor, targets: Tensor
    ) -> dict[str, Tensor]:
        faces = labels == FACE
        count = max(int(faces.sum()), 1)
        costs = functional.binary_cross_entropy_with_logits(logits, faces.float(), reduction="none")
        negatives = costs[labels == BACKGROUND]
        hardest = negatives.topk(min(_NEGATIVES * count, len(negatives))).values
        boxes = functional.smooth_l1_loss(offsets[faces], targets[faces], reduction="sum")
        return {"score": (costs[faces].sum() + hardest.sum()) / count, "box": boxes / count}
