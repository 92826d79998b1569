"""Run a prepared graph on onnxruntime, which is the reference for every other runtime."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sightlist_calibration.vectors import Floats
from sightlist_export import runtimes

if TYPE_CHECKING:
    import onnx

type Image = NDArray[np.uint8]
type Runner = Callable[[Sequence[Image]], list[list[Floats]]]
"""From images, of any sizes, to the outputs of each."""


def session(graph: bytes, threads: int = 0) -> Any:
    runtime = runtimes.onnxruntime()
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # errors are raised
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Compute Q/DQ as written: fused integer kernels saturate on processors without VNNI.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def runner(graph: bytes, threads: int = 0) -> Runner:
    network = session(graph, threads)

    def run(images: Sequence[Image]) -> list[list[Floats]]:
        return [[row[0] for row in network.run(None, {"images": i[None]})] for i in images]

    return run


def activations(
    model: "onnx.ModelProto", tensors: list[str], images: Iterable[Image]
) -> Iterator[list[NDArray[np.float32]]]:
    """The values of the tensors, for each image."""
    probe = copy.deepcopy(model)
    del probe.graph.output[:]
    for name in tensors:
        probe.graph.output.add(name=name)
    network = session(probe.SerializeToString())
    return (network.run(None, {"images": image[None]}) for image in images)


def peaks(model: "onnx.ModelProto", tensors: list[str], images: Iterable[Image]) -> list[float]:
    """The largest magnitude that each tensor reaches."""
    rows = [
        [max(float(t.max(initial=0)), -float(t.min(initial=0))) for t in values]
        for values in activations(model, tensors, images)
    ]
    return list(np.max(rows, axis=0).tolist())
