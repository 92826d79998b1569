"""Where a run computes: the device, its arithmetic, and the other processes of `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

from sightlist.errors import DeviceError
from sightlist.options import Device
from sightlist_export import runtimes

_PATIENCE = timedelta(days=1)  # the others wait while the first labels or validates


@dataclass(frozen=True)
class Machine:
    device: torch.device
    arithmetic: torch.dtype
    rank: int = 0
    processes: int = 1

    def __str__(self) -> str:
        many = f", in {self.processes} processes" if self.processes > 1 else ""
        return f"{self.device.type} at {str(self.arithmetic).removeprefix('torch.')}{many}"

    def autocast(self) -> torch.autocast:
        narrow = self.arithmetic != torch.float32
        return torch.autocast(self.device.type, self.arithmetic if narrow else None, narrow)

    def mean(self, values: Tensor) -> Tensor:
        """Over the processes."""
        if self.processes > 1:
            distributed.all_reduce(values)
        return values / self.processes

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        """For work whose files the others then find."""
        if self.rank:
            distributed.barrier()
        yield
        if self.processes > 1 and not self.rank:
            distributed.barrier()


@contextmanager
def open_machine(choice: Device, mixed: bool) -> Iterator[Machine]:
    rank, local = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK"))
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if choice == "cuda" or (choice == "auto" and torch.cuda.is_available()):
        if local >= (count := torch.cuda.device_count()):
            raise DeviceError(f"This takes {local + 1} NVIDIA GPU(s), and PyTorch finds {count}.")
        torch.cuda.set_device(device := torch.device("cuda", local))
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        narrow = torch.bfloat16 if native else torch.float16
    else:
        device = torch.device("cpu")
        narrow = torch.bfloat16 if mixed and _cpu_has_bf16() else torch.float32
    if processes > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", None, _PATIENCE)
    try:
        yield Machine(device, narrow if mixed else torch.float32, rank, processes)
    finally:
        if processes > 1:
            distributed.destroy_process_group()


def _cpu_has_bf16() -> bool:
    """PyTorch has no public way to ask, and emulates it slowly."""
    return "BF16" in runtimes.openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
