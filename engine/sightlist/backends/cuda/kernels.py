"""Compile `kernels.cu` for a GPU, once, and launch its kernels."""

import hashlib
import importlib
from pathlib import Path
from typing import Any

from sightlist.errors import DeviceError
from sightlist.options import cache_folder
from sightlist_export.cache import cached
from sightlist_export.cuda import Gpu

SOURCE = Path(__file__).with_name("kernels.cu")
_ARGUMENTS = {"resample": "P", "sharpness": "PP", "compact": "PP"}
_BLOCK = 256


def compile_kernels(gpu: Gpu) -> bytes:
    """Return the cubin for `gpu`, from the cache if possible. No context needs to be current."""
    source, arch = SOURCE.read_text(), "sm_{}{}".format(*gpu.capability)

    def run_nvcc() -> bytes:
        compiler = importlib.import_module("pycuda.compiler")
        try:
            return bytes(compiler.compile(source, no_extern_c=True, arch=arch, cache_dir=False))
        except (OSError, gpu.cuda.Error) as error:
            raise DeviceError(
                f"The kernels could not be compiled for {arch}: {error}\nPut the CUDA "
                "toolkit's nvcc on PATH. It is usually in /usr/local/cuda/bin."
            ) from error

    key = hashlib.sha256(f"{source} {gpu.identity} {gpu.cuda.get_driver_version()}".encode())
    return cached(cache_folder() / "kernels" / f"{arch}-{key.hexdigest()[:16]}", run_nvcc)


class Kernels:
    """The GPU's context must be current."""

    def __init__(self, gpu: Gpu) -> None:
        self._module = gpu.cuda.module_from_buffer(compile_kernels(gpu))
        self._functions = {name: self._module.get_function(name) for name in _ARGUMENTS}
        for name, types in _ARGUMENTS.items():
            self._functions[name].prepare(types)

    def launch(self, name: str, threads: int, items: int, stream: Any, *addresses: int) -> None:
        """So many `threads` for each of the `items`."""
        grid = -(-threads // _BLOCK), items
        self._functions[name].prepared_async_call(grid, (_BLOCK, 1, 1), stream, *addresses)
