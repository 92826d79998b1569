"""Models and their cards, as a user might bring them."""

import json

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from sightlist_export.editing import add_constant, add_node, replace


def embedder(folder, gain=1.0, mixes_batch=False, side=112, **card):
    """Random weights, opset 11, with batch 1 baked in. `gain` multiplies its activations."""
    random = np.random.default_rng(0)
    weights = {
        "first": random.normal(0, 0.1 * gain, (16, 3, 8, 8)),
        "second": random.normal(0, 0.1, (16, 16, 3, 3)),
        "dense": random.normal(0, 0.1, (16 * (side // 8) ** 2, 64)),
    }
    nodes = [
        helper.make_node("Conv", ["images", "first"], ["a"], strides=[8, 8]),
        helper.make_node("Conv", ["a", "second"], ["b"], pads=[1] * 4),
        helper.make_node("Add", ["b", "a"], ["c"]),
        helper.make_node("ReduceMax", ["c"], ["d"], axes=[0])
        if mixes_batch
        else helper.make_node("Identity", ["c"], ["d"]),
        helper.make_node("Add", ["c", "d"], ["e"]),
        helper.make_node("Reshape", ["e", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "dense"], ["embeddings"]),
    ]
    constants = [numpy_helper.from_array(v.astype(np.float32), k) for k, v in weights.items()]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [1, 64])],
        [*constants, numpy_helper.from_array(np.array([1, -1]), "shape")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
    onnx.save(model, folder / "tiny.onnx")
    facts = {"name": "tiny", "file": "tiny.onnx", "family": "arcface", "size": side}
    facts |= {"dimensions": 64, "channels": "rgb", "mean": [127.5] * 3, "deviation": [128] * 3}
    (folder / "tiny.json").write_text(json.dumps(facts | card))
    return folder / "tiny.json"


def dpssd(folder, yunet, **card):
    """YuNet's boxes in DPSSD's form, and two coarser levels that find nothing."""
    model, graph = _opened(yunet)
    logits, boxes = [_logit(graph, "own/scores")], [_columns(graph, "own/offsets", 0, 4)]
    for stride in (64, 128):
        window = {"kernel_shape": [stride] * 2, "strides": [stride] * 2, "ceil_mode": 1}
        cells = add_node(graph, "MaxPool", ["own/images/planar"], f"{stride}", **window)
        weights = add_constant(graph, f"{stride}/w", np.zeros((5, 3, 1, 1), np.float32))
        bias = add_constant(graph, f"{stride}/b", np.float32([-20, 0, 0, 0, 0]))
        planes = add_node(graph, "Conv", [cells, weights, bias], f"{stride}/planes")
        flat = _with(graph, "Reshape", planes, np.array([0, 5, -1]))
        rows = add_node(graph, "Transpose", [flat], f"{stride}/rows", perm=[0, 2, 1])
        logits.append(_with(graph, "Gather", rows, np.int64(0), axis=2))
        boxes.append(_columns(graph, rows, 1, 5))
    add_node(graph, "Concat", logits, "logits", axis=1)
    add_node(graph, "Concat", boxes, "boxes", axis=1)
    facts = {"strides": [8, 16, 32, 64, 128], "smallest_face": 14, "largest_face": 280}
    outputs = {"logits": ["n", "a"], "boxes": ["n", "a", 4]}
    return _saved(folder, model, ["h", "w"], outputs, {"family": "dpssd"} | facts | card, "dpssd")


def all_in_one(folder, yunet, **card):
    """A landmark network that gives the mean of YuNet's best anchors."""
    model, graph = _opened(yunet)
    cells = [(x, y, s / 128) for s in (8, 16, 32) for y, x in np.ndindex(128 // s, 128 // s)]
    scale = np.float32([[s, s, 1, 1, *[s] * 10] for _, _, s in cells])
    shift = np.float32([[x * s, y * s, *[np.log(s)] * 2, *[x * s, y * s] * 5] for x, y, s in cells])
    faces = _with(graph, "Add", _with(graph, "Mul", "own/offsets", scale), shift)
    weights = add_node(graph, "Softmax", [_with(graph, "Mul", "own/scores", np.float32(20))], "w")
    row = add_node(graph, "MatMul", [_with(graph, "Unsqueeze", weights, [1]), faces], "row")
    add_node(graph, "Flatten", [_columns(graph, row, 0, 4)], "box")
    add_node(graph, "Flatten", [_columns(graph, row, 4, 14)], "points")
    add_node(
        graph, "Identity", [_logit(graph, _with(graph, "ReduceMax", "own/scores", [1]))], "logit"
    )
    outputs = {"logit": ["n", 1], "box": ["n", 4], "points": ["n", 10]}
    return _saved(folder, model, [128, 128], outputs, {"family": "all-in-one"} | card, "placer")


def _opened(yunet):
    """Its prepared graph, without the two nodes that take bytes."""
    model = compose.add_prefix(onnx.load_from_string(yunet.graph("fp32")), "own/")
    del model.graph.node[:2], model.graph.value_info[:]
    return model, model.graph


def _with(graph, op, tensor, *values, **settings):
    name = f"{op}/{len(graph.node)}"
    constants = [add_constant(graph, f"{name}/{i}", value) for i, value in enumerate(values)]
    return add_node(graph, op, [tensor, *constants], name, **settings)


def _columns(graph, rows, start, end):
    return _with(graph, "Slice", rows, [start], [end], [2])


def _logit(graph, scores):
    """Near enough, for scores from 0.3 to 0.95."""
    return _with(graph, "Mul", _with(graph, "Sub", scores, np.float32(0.5)), np.float32(5))


def _saved(folder, model, sides, outputs, card, name):
    for values, shapes in (
        (model.graph.input, {"own/images/planar": ["n", 3, *sides]}),
        (model.graph.output, outputs),
    ):
        described = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()
        )
        replace(values, described)
    onnx.save(model, folder / f"{name}.onnx")
    facts = {"name": name, "file": f"{name}.onnx", "channels": "bgr"}
    facts |= {"mean": [0] * 3, "deviation": [1] * 3}
    (folder / f"{name}.json").write_text(json.dumps(facts | card))
    return folder / f"{name}.json"
