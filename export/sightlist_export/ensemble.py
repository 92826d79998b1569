"""Several detectors or embedders as one model, for every backend and for the gate."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from sightlist_calibration.tail import mean_tail
from sightlist_export.card import AnyCard, DetectorCard, EmbedderCard
from sightlist_export.model import Model

MAX_MEMBERS = 4


@dataclass(frozen=True)
class Ensemble[Kind: AnyCard](Model[Kind]):
    """Detectors' anchors follow each other, and are suppressed together. Embeddings are joined."""

    members: Sequence[Model[AnyCard]]

    def _prepared(self) -> bytes:
        import onnx
        from onnx import compose

        from sightlist_export.editing import add_constant, add_node, replace

        parts = [onnx.load_from_string(member.graph("fp32")) for member in self.members]
        joined = onnx.ModelProto(ir_version=parts[0].ir_version, opset_import=parts[0].opset_import)
        graph, card = joined.graph, self.card
        graph.name = card.name
        graph.input.append(parts[0].graph.input[0])
        graph.output.extend(parts[0].graph.output)
        for index, (member, part) in enumerate(zip(self.members, parts, strict=True)):
            own = compose.add_prefix(part, prefix := _prefix(index)).graph
            graph.initializer.extend(own.initializer)
            for node in own.node:
                replace(node.input, ("images" if n == f"{prefix}images" else n for n in node.input))
                graph.node.append(node)
                planar = node.op_type == "Transpose" and f"{prefix}images/float" in node.input
                if planar and isinstance(card, EmbedderCard):
                    scale = cast(EmbedderCard, member.card).size / card.size
                    if scale != 1:  # crops are made at the largest member's size
                        name = node.output[0]
                        graph.node[-1].name = graph.node[-1].output[0] = f"{prefix}large"
                        factors = np.array([1, 1, *[scale + 1e-6] * 2], np.float32)
                        inputs = [f"{prefix}large", "", add_constant(graph, f"{prefix}by", factors)]
                        add_node(graph, "Resize", inputs, name, mode="linear")
        for output in graph.output:
            names = [_prefix(index) + output.name for index in range(len(parts))]
            add_node(graph, "Concat", names, output.name, axis=1)
        sizes = graph.input[0].type.tensor_type.shape.dim
        if isinstance(card, EmbedderCard):
            sizes[1].dim_value = sizes[2].dim_value = card.size
            graph.output[0].type.tensor_type.shape.dim[1].dim_value = card.dimensions
        if not all(member.batches for member in self.members):
            sizes[0].dim_value = 1
        return bytes(joined.SerializeToString())


def together[Kind: AnyCard](members: Sequence[Model[Kind]]) -> Model[Kind]:
    first, cards = members[0], [member.card for member in members]
    if len(members) == 1:
        return first
    ranges = {
        _prefix(i) + k: v for i, card in enumerate(cards) for k, v in card.int8_ranges.items()
    }
    facts: dict[str, Any] = {
        "name": "+".join(card.name for card in cards),
        "sha256": hashlib.sha256("".join(card.identity for card in cards).encode()).hexdigest(),
        "fingerprint": first.card.fingerprint if all(card.fingerprint for card in cards) else (),
        "int8_ranges": ranges if all(card.int8_ranges for card in cards) else {},
    }
    if detectors := [card for card in cards if isinstance(card, DetectorCard)]:
        facts["smallest_face"] = min(card.smallest_face for card in detectors)
        facts["largest_face"] = max(card.largest_face for card in detectors)
        facts["upright_score"] = max(card.upright_score for card in detectors)
    if embedders := [card for card in cards if isinstance(card, EmbedderCard)]:
        tails = [card.impostor_tail for card in embedders if card.impostor_tail]
        facts["size"] = max(card.size for card in embedders)
        facts["dimensions"] = sum(card.dimensions for card in embedders)
        mates = [card.mate_scores for card in embedders]
        facts["mate_scores"] = tuple(np.mean(mates, axis=0).tolist()) if all(mates) else ()
        facts["impostor_tail"] = mean_tail(tails) if len(tails) == len(cards) else None
    card = first.card.model_copy(update=facts)
    card._members = tuple(cards)
    return Ensemble(cast(Kind, card), first.file, first.cache, members)


def _prefix(index: int) -> str:
    return f"member{index}/"
