"""Choose the runtime and arithmetic of the CPU backend."""

import numpy as np

from sightlist.backends.cpu.backend import CpuBackend
from sightlist.backends.cpu.network import Network, ReferenceNetwork
from sightlist.errors import SettingsError
from sightlist.models.detection import CLOSE_UP
from sightlist.models.graphs import Models
from sightlist.options import Precision
from sightlist.timing import StageClock, cores
from sightlist_export import runtimes
from sightlist_export.card import AnyCard
from sightlist_export.model import Form, Model


def fastest(models: Models, precision: Precision, clock: StageClock) -> CpuBackend:
    core = runtimes.openvino().Core()
    abilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if precision in ("bf16", "int8") and precision.upper() not in abilities:
        raise SettingsError(f"This processor cannot run at {precision}. Use --precision auto.")
    detects = embeds = precision
    if precision == "auto":
        detects = embeds = "bf16" if "BF16" in abilities else "fp32"
        if "INT8" in abilities and models.embedder.card.int8_ranges:
            embeds = "int8"

    def network(model: Model[AnyCard], chosen: Precision, side: int | None = None) -> Network:
        form: Form = chosen if chosen == "fp16" or chosen == "int8" else "fp32"
        # Of an INT8 graph, this is the arithmetic of the layers that stay in floating point.
        narrow = chosen in ("bf16", "int8") and "BF16" in abilities
        size = (side, side) if side else None
        return Network(core, model, form, "bf16" if narrow else "f32", size)

    close_up = network(models.landmarks, detects, CLOSE_UP)
    close_up.rehearse(np.zeros((CLOSE_UP, CLOSE_UP, 3), np.uint8))
    processor = core.get_property("CPU", "FULL_DEVICE_NAME").strip()
    return CpuBackend(
        f"OpenVINO on {cores()} cores of {processor} (detector {detects}, embedder {embeds})",
        network(models.detector, detects),
        close_up,
        network(models.embedder, embeds, models.embedder.card.size),
        clock,
    )


def reference(models: Models, clock: StageClock) -> CpuBackend:
    """FP32 on onnxruntime: slow, and what everything else is compared with."""
    networks = ReferenceNetwork(models.detector), ReferenceNetwork(models.landmarks)
    return CpuBackend("onnxruntime at FP32", *networks, ReferenceNetwork(models.embedder), clock)
