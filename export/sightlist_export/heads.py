"""Give a model of faces the prepared graph's two outputs, `scores` and `offsets`."""

import numpy as np
import onnx

from sightlist_export.card import DetectorCard, FaceCard
from sightlist_export.editing import add_constant, add_node, attributes, constants, producers
from sightlist_export.errors import ModelError

_YUNET_BRANCHES = ("cls", "obj", "bbox", "kps")  # 1 + 1 + 4 + 10 channels


def join_heads(graph: onnx.GraphProto, card: FaceCard) -> None:
    if not isinstance(card, DetectorCard):
        return _all_in_one(graph)
    if card.family == "dpssd":
        return _dpssd(graph)
    try:
        (_yunet if card.family == "yunet" else _scrfd)(graph, card)
    except (KeyError, IndexError, ValueError) as error:
        raise ModelError(
            f"its outputs are not those of a {card.family} detector with landmarks and "
            f"{len(card.strides)} strides"
        ) from error


def _dpssd(graph: onnx.GraphProto) -> None:
    """It has no landmarks. Zeros take their place, so that it can be joined with other families."""
    _require_outputs(graph, "logits", "boxes")
    add_node(graph, "Sigmoid", ["logits"], "scores")
    pads = add_constant(graph, "head/pads", np.array([0, 0, 0, 0, 0, 10], np.int64))
    add_node(graph, "Pad", ["boxes", pads], "offsets")


def _all_in_one(graph: onnx.GraphProto) -> None:
    """Its pose is left out."""
    _require_outputs(graph, "logit", "box", "points")
    add_node(graph, "Sigmoid", ["logit"], "scores")
    row = add_node(graph, "Concat", ["box", "points"], "head/row", axis=1)
    axes = add_constant(graph, "head/axes", np.array([1], np.int64))
    add_node(graph, "Unsqueeze", [row, axes], "offsets")


def _require_outputs(graph: onnx.GraphProto, *names: str) -> None:
    if not {output.name for output in graph.output} >= set(names):
        raise ModelError(f"a model of its family has the outputs {', '.join(names)}")


def _scrfd(graph: onnx.GraphProto, card: DetectorCard) -> None:
    """The outputs are each level's scores, then boxes, then landmarks. Exports differ in how they
    flatten them, and some mix up a batch, so start again from the convolutions' planes."""
    made_by = producers(graph)

    def rows(tensor: str, width: int) -> str:
        while made_by[tensor].op_type in ("Sigmoid", "Reshape", "Transpose", "Identity"):
            tensor = made_by[tensor].input[0]
        return _rows(graph, tensor, width)

    outputs = np.array([output.name for output in graph.output]).reshape(3, len(card.strides))
    logits, boxes, points = (
        add_node(graph, "Concat", [rows(str(t), width) for t in kind], f"head/{width}", axis=1)
        for kind, width in zip(outputs, (1, 4, 10), strict=True)
    )
    flat = add_node(graph, "Flatten", [logits], "head/logits")
    # The root puts the scores on YuNet's scale, on which the engine's thresholds are set.
    add_node(graph, "Sqrt", [add_node(graph, "Sigmoid", [flat], "head/probability")], "scores")
    add_node(graph, "Concat", [boxes, points], "offsets", axis=2)


def _rows(graph: onnx.GraphProto, planes: str, width: int) -> str:
    """From `[batch, anchors * width, rows, columns]` to one row for each anchor of each cell."""
    shape = add_constant(graph, f"{planes}/shape", np.array([0, -1, width], np.int64))
    cells = add_node(graph, "Transpose", [planes], f"{planes}/cells", perm=[0, 2, 3, 1])
    return add_node(graph, "Reshape", [cells, shape], f"{planes}/rows")


def _yunet(graph: onnx.GraphProto, card: DetectorCard) -> None:
    """Run each level's four branches as one 16-channel branch, which saves a quarter of the time.

    A branch is a pointwise convolution and then a depthwise one, so stacking weights is exact.
    """
    values, made_by = constants(graph), producers(graph)

    def convolution(tensor: str) -> onnx.NodeProto:
        node = made_by[tensor]
        return node if node.op_type == "Conv" else convolution(node.input[0])

    def stack(nodes: list[onnx.NodeProto], source: str, name: str, group: int) -> str:
        parameters = [
            add_constant(graph, f"{name}/{i}", np.concatenate([values[n.input[i]] for n in nodes]))
            for i in (1, 2)
        ]
        settings = attributes(nodes[0]) | {"group": group}
        return add_node(graph, "Conv", [source, *parameters], name, **settings)

    levels = []
    for stride in card.strides:
        name = f"head/{stride}"
        depthwise = [convolution(f"{branch}_{stride}") for branch in _YUNET_BRANCHES]
        pointwise = [convolution(node.input[0]) for node in depthwise]
        tensor = stack(pointwise, pointwise[0].input[0], f"{name}/pointwise", 1)
        tensor = stack(depthwise, tensor, f"{name}/depthwise", 16)
        levels.append(_rows(graph, tensor, 16))
    joined = add_node(graph, "Concat", levels, "head/rows", axis=1)

    def probability(column: int) -> str:
        index = add_constant(graph, f"head/column/{column}", np.int64(column))
        logit = add_node(graph, "Gather", [joined, index], f"head/logit/{column}", axis=2)
        return add_node(graph, "Sigmoid", [logit], f"head/probability/{column}")

    product = add_node(graph, "Mul", [probability(0), probability(1)], "head/product")
    add_node(graph, "Sqrt", [product], "scores")
    bounds = [
        add_constant(graph, f"head/{part}", np.array([value], np.int64))
        for part, value in (("start", 2), ("end", 16), ("axis", 2))
    ]
    add_node(graph, "Slice", [joined, *bounds], "offsets")
