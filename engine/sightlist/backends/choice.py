"""Pick the backend for a device."""

import logging
from typing import NamedTuple

from sightlist.backends import hardware
from sightlist.backends.base import Backend
from sightlist.backends.cuda.kernels import compile_kernels
from sightlist.errors import DeviceError, SettingsError
from sightlist.models.graphs import Models
from sightlist.options import Device, Precision
from sightlist.timing import StageClock
from sightlist_export.cuda import Gpu
from sightlist_export.model import Precision as EnginePrecision

log = logging.getLogger(__name__)


class DeviceSelection(NamedTuple):
    gpu: Gpu | None = None
    """None for the CPU."""
    gpu_error: str | None = None
    """Set if `device="auto"` selected the CPU although a GPU extra is installed."""


def select_device(device: Device, precision: Precision, index: int = 0) -> DeviceSelection:
    """Raise `DeviceError` if `device="cuda"` and GPU `index` is unusable."""
    if device == "cpu" or (device == "auto" and precision == "bf16"):
        return DeviceSelection()
    try:
        gpu = Gpu(index)
        if device == "auto":  # without nvcc the GPU is unusable too; the result is cached
            compile_kernels(gpu)
    except DeviceError as error:
        if device == "cuda":
            raise
        return DeviceSelection(gpu_error=report_cpu_fallback(str(error)))
    return DeviceSelection(gpu)


def report_cpu_fallback(reason: str) -> str | None:
    """Log why `device="auto"` selected the CPU, and return the message if that is a fault.

    Installing a GPU extra requests the GPU, so any fallback is then a fault. A CPU-only
    installation gets at most a warning.
    """
    if hardware.is_gpu_disabled():
        return None
    advice = f"{reason} To use the CPU on purpose, pass --device cpu."
    if hardware.is_gpu_extra_installed():
        message = f"The GPU is unusable, so inference runs on the CPU. {advice}"
        log.warning("%s", message)
        return message
    if hardware.has_driver_files():
        log.warning("This machine's NVIDIA GPU is not used. %s", advice)
    return None


def engine_precision(precision: Precision) -> EnginePrecision:
    if precision == "bf16":
        raise SettingsError("bf16 is for CPUs. For a GPU, use --precision fp16 or int8.")
    return "fp16" if precision == "auto" else precision


def open_backend(
    models: Models, precision: Precision, clock: StageClock, gpu: Gpu | None = None
) -> Backend:
    if gpu:
        from sightlist.backends.cuda.backend import CudaBackend

        return CudaBackend(gpu, models, engine_precision(precision), clock)
    from sightlist.backends.cpu.choice import fastest

    return fastest(models, precision, clock)
