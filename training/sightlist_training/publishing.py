"""A trained network as an ONNX file and its card."""

import hashlib
import io
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sightlist.errors import ModelError
from sightlist_export import probing, sessions
from sightlist_export.cache import write_whole
from sightlist_training.task import DEVIATION, MEAN, Task, normalised

_OPSET = 19
_TOLERANCE = 1e-3


def publish(task: Task, network: nn.Module, out: Path, name: str) -> Path:
    """Write `name.onnx`, if it gives what PyTorch gives, and `name.json`. Gives the latter."""
    network = task.published(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    graph = _exported(task, network)
    card = task.card(
        name=name,
        file=f"{name}.onnx",
        sha256=hashlib.sha256(graph).hexdigest(),
        source="sightlist-train",
        channels="rgb",
        mean=MEAN,
        deviation=DEVIATION,
    )
    # Another batch than the one that was traced, and for a detector another size.
    images = normalised(torch.from_numpy(np.stack([probing.pattern(card, n) for n in range(2)])))
    with torch.no_grad():
        expected = [output.numpy() for output in network(images)]
    actual = sessions.session(graph).run(None, {"input": images.contiguous().numpy()})
    for output, ours, theirs in zip(task.outputs, actual, expected, strict=True):
        if not np.abs(ours - theirs).max() <= _TOLERANCE * max(np.abs(theirs).max(), 1):
            raise ModelError(f"As ONNX, {name} does not give the `{output}` that PyTorch gives.")
    write_whole(out / card.file, graph)
    path = out / f"{name}.json"
    if not (path.exists() and card.sha256.encode() in path.read_bytes()):  # it may be measured
        write_whole(path, card.to_json().encode())
    return path


def _exported(task: Task, network: nn.Module) -> bytes:
    axes = {name: {0: "batch"} for name in ("input", *task.outputs)}
    if task.any_size:
        axes = {name: {0: "batch", 1: "anchors"} for name in task.outputs}
        axes["input"] = {0: "batch", 2: "height", 3: "width"}
    side, content = 128 if task.any_size else task.size, io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the result is checked
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, side, side),),
            content,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=list(task.outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return content.getvalue()
