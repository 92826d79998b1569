"""One model, and its prepared graph at each precision."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

from sightlist_export.cache import cached
from sightlist_export.card import AnyCard, Ranges
from sightlist_export.errors import ModelError

GRAPH_VERSION = 3
"""Raise this when a change to this package changes the graphs."""

type Precision = Literal["fp32", "fp16", "int8"]
type Form = Precision | Literal["int8-fp16"]
"""`int8` has FP32 scales, and `int8-fp16` has FP16 ones."""

_STATISTICS = {"mean_embedding", "projection", "cohort", "impostor_tail", "mate_scores"}


@dataclass(frozen=True)
class Model[Kind: AnyCard]:
    card: Kind
    file: Path
    cache: Path

    def with_ranges(self, ranges: Ranges) -> "Model[Kind]":
        card = cast(Kind, self.card.model_copy(update={"int8_ranges": ranges}))
        return replace(self, card=card)

    @property
    def batches(self) -> bool:
        """False for a graph whose batch could not be freed."""
        import onnx

        (images,) = onnx.load_from_string(self.graph("fp32")).graph.input
        return not images.type.tensor_type.shape.dim[0].dim_value

    def graph(self, form: Form) -> bytes:
        card = self.card
        facts = card.model_dump_json(
            exclude=_STATISTICS | (set() if "int8" in form else {"int8_ranges"})
        )
        key = hashlib.sha256(f"{GRAPH_VERSION} {facts}".encode()).hexdigest()[:16]
        path = self.cache / "graphs" / f"{card.name}-{form}-{key}"
        return cached(path, lambda: self._prepared() if form == "fp32" else self._lowered(form))

    def _prepared(self) -> bytes:
        from sightlist_export import probing
        from sightlist_export.prepare import prepare

        try:
            graph = bytes(prepare(self.file, self.card).SerializeToString())
            probing.check(graph, self.card)
        except Exception as error:  # of protobuf, onnx and onnxruntime, which share no base
            reason = str(error).strip().partition("\n")[0][:400].rstrip(".")
            raise ModelError(f"Cannot use {self.file} as {self.card.name}: {reason}.") from error
        return graph

    def _lowered(self, form: Form) -> bytes:
        import onnx

        from sightlist_export.half import to_half
        from sightlist_export.qdq_rules import violations
        from sightlist_export.quantize import quantize

        name, ranges = self.card.name, self.card.int8_ranges
        if "int8" in form and not ranges:
            raise ModelError(
                f"The card of {name} has no INT8 ranges. Make them with `sightlist export "
                "--precision int8 --footage PATH`, and name its ranges.json with --ranges."
            )
        model = onnx.load_from_string(self.graph("fp32"))
        if "int8" in form:
            model = quantize(model, ranges)
        if "fp16" in form:
            model = to_half(model)
        if "int8" in form and (broken := violations(model)):
            raise ModelError(f"The INT8 graph of {name} breaks TensorRT's rules: {broken[0]}.")
        return bytes(model.SerializeToString())
