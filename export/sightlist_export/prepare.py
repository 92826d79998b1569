"""Turn a published model into the prepared graph.

Every prepared graph takes `images`: uint8, BGR, `[batch, height, width, 3]`. An embedder gives
`embeddings` `[batch, dimensions]`. A detector takes any multiple of 32 and gives `scores`
`[batch, anchors]` and `offsets` `[batch, anchors, 14]`, finest stride first: four numbers for the
box, in its family's way, and five points. A landmark network takes a close-up, and gives the same
for one anchor.
"""

import copy
import logging
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, version_converter

from sightlist_export import probing, runtimes
from sightlist_export.card import AnyCard, Card, DetectorCard, LandmarkCard
from sightlist_export.editing import (
    add_constant,
    add_node,
    attributes,
    constants,
    replace,
    take_nodes,
)
from sightlist_export.errors import ModelError
from sightlist_export.heads import join_heads

log = logging.getLogger("sightlist")

OPSET = 19  # the newest that TensorRT 10.3 parses with FP16 quantisation scales
IR_VERSION = 9


def prepare(path: Path, card: AnyCard) -> onnx.ModelProto:
    """The FP32 graph of the file at `path`.

    Its batch is free only if a batch gives what its images give alone. Otherwise it is 1.
    """
    published = load_as_float(path, any_size=isinstance(card, DetectorCard))
    try:
        model = _rewrite(published, card, "batch")
        if probing.batches_agree(model.SerializeToString(), card):
            return model
    except ModelError:
        raise
    except Exception as error:  # the libraries' errors share no base
        log.debug("%s does not run in batches: %s", card.name, error)
    log.warning("%s does not give the same results in a batch, so it runs singly.", card.name)
    return _rewrite(published, card, 1)


def load_as_float(path: Path, any_size: bool = False) -> onnx.ModelProto:
    """The published network with plain float weights, and its own inputs and outputs."""
    model = onnx.load(path, format="protobuf")
    graph = model.graph
    fed = {name for node in graph.node for name in node.input}
    fed -= {tensor.name for tensor in graph.initializer}
    replace(graph.input, (item for item in graph.input if item.name in fed))
    _fold_stored_weights(graph)
    if len(graph.input) != 1 or graph.input[0].type.tensor_type.elem_type != TensorProto.FLOAT:
        raise ModelError("it must have one input, of float32 [batch, 3, height, width]")
    if any("Quantize" in node.op_type or "QLinear" in node.op_type for node in graph.node):
        raise ModelError("it is quantised already; bring the FP32 file")
    if max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx")) < OPSET:
        model = version_converter.convert_version(model, OPSET)
    replace(model.opset_import, [helper.make_opsetid("", OPSET)])
    model.ir_version = IR_VERSION
    if any_size:  # before a fixed size is folded into the graph
        del model.graph.value_info[:]
        for value in (*model.graph.input, *model.graph.output):
            for axis, size in enumerate(value.type.tensor_type.shape.dim):
                if axis != 1 or value not in model.graph.input:
                    size.dim_param = f"{value.name}_{axis}"
    return _simplify(model)


def _rewrite(published: onnx.ModelProto, card: AnyCard, batch: int | str) -> onnx.ModelProto:
    model = copy.deepcopy(published)
    graph = model.graph
    del graph.value_info[:]
    _prefix_names(graph)
    if isinstance(card, DetectorCard):
        _fold_preprocessing(graph, card, [batch, "height", "width", 3])
        join_heads(graph, card)
        outputs: dict[str, list[str | int]] = {
            "scores": [batch, "anchors"],
            "offsets": [batch, "anchors", 14],
        }
    else:
        _fold_preprocessing(graph, card, [batch, card.size, card.size, 3])
        _dense_layers_as_convolutions(graph)
        if isinstance(card, LandmarkCard):
            join_heads(graph, card)
            outputs = {"scores": [batch, 1], "offsets": [batch, 1, 14]}
        else:
            add_node(graph, "Flatten", [graph.output[0].name], "embeddings")
            outputs = {"embeddings": [batch, card.dimensions]}
    if batch != 1:
        _free_reshapes(graph)
    replace(
        graph.output,
        (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()),
    )
    return _simplify(model)


def _free_reshapes(graph: onnx.GraphProto) -> None:
    """Take a leading 1 in a fixed shape for the batch: 0 copies the input's first size."""
    values = constants(graph)
    for node in graph.node:
        shape = values.get(node.input[1]) if node.op_type == "Reshape" else None
        if shape is not None and shape[:1].tolist() == [1] and node.input[0] not in values:
            node.input[1] = add_constant(graph, f"{node.output[0]}/shape", [0, *shape[1:]])
            del node.attribute[:]  # `allowzero`


def _prefix_names(graph: onnx.GraphProto) -> None:
    """Move the file's own tensors out of the way of the prepared graph's input and outputs."""
    taken = {name: f"published/{name}" for name in ("images", "scores", "offsets", "embeddings")}
    for node in graph.node:
        for names in (node.input, node.output):
            replace(names, (taken.get(name, name) for name in names))
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = taken.get(value.name, value.name)


def _simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    slim: onnx.ModelProto = runtimes.onnxslim().slim(model)
    onnx.checker.check_model(slim)
    return slim


def _fold_stored_weights(graph: onnx.GraphProto) -> None:
    """Replace weights stored as blocks of int8 by their float values."""
    values = constants(graph)
    for node in take_nodes(graph):
        if node.op_type != "DequantizeLinear" or "block_size" not in attributes(node):
            graph.node.append(node)
            continue
        weights, scale, zero = (values[name].astype(np.float32) for name in node.input)
        axis, block = attributes(node)["axis"], attributes(node)["block_size"]
        blocks = np.arange(weights.shape[axis]) // block
        folded = (weights - zero.take(blocks, axis)) * scale.take(blocks, axis)
        add_constant(graph, node.output[0], folded)


def _dense_layers_as_convolutions(graph: onnx.GraphProto) -> None:
    """The same sums, but OpenVINO packs a convolution's weights once and a Gemm's at every run."""
    values = constants(graph)
    axes = add_constant(graph, "dense/axes", np.array([2, 3], np.int64))
    for node in take_nodes(graph):
        settings = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0} | attributes(node)
        plain = node.op_type == "Gemm" and settings == {
            "alpha": 1,
            "beta": 1,
            "transA": 0,
            "transB": 1,
        }
        if not plain or node.input[1] not in values:
            graph.node.append(node)
            continue
        data, weights, *bias = node.input
        name = node.output[0]
        kernel = add_constant(graph, f"{name}/kernel", values[weights][..., None, None])
        pixel = add_node(graph, "Unsqueeze", [data, axes], f"{name}/input")
        sums = add_node(graph, "Conv", [pixel, kernel, *bias], f"{name}/sums", kernel_shape=[1, 1])
        add_node(graph, "Flatten", [sums], name)


def _fold_preprocessing(graph: onnx.GraphProto, card: Card, shape: list[int | str]) -> None:
    nodes, original = take_nodes(graph), graph.input[0].name
    tensor = add_node(graph, "Cast", ["images"], "images/float", to=TensorProto.FLOAT)
    tensor = add_node(graph, "Transpose", [tensor], "images/planar", perm=[0, 3, 1, 2])
    if card.channels == "rgb":
        order = add_constant(graph, "images/order", np.array([2, 1, 0], np.int64))
        tensor = add_node(graph, "Gather", [tensor, order], "images/rgb", axis=1)
    for op, values, neutral in (("Sub", card.mean, 0), ("Div", card.deviation, 1)):
        if any(value != neutral for value in values):
            operand = np.array(values, np.float32).reshape(1, 3, 1, 1)
            name = add_constant(graph, f"images/{op}/by", operand)
            tensor = add_node(graph, op, [tensor, name], f"images/{op}")
    for node in nodes:
        replace(node.input, (tensor if name == original else name for name in node.input))
    graph.node.extend(nodes)
    replace(graph.input, [helper.make_tensor_value_info("images", TensorProto.UINT8, shape)])
