"""One GPU and its primary context, which TensorRT, FFmpeg and FAISS share."""

import importlib
import logging
import platform
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from sightlist_export.errors import DeviceError, OutOfMemoryError

log = logging.getLogger("sightlist")

NON_BLOCKING = 1
"""The flag of a stream that does not wait for the default one."""
_OLDEST, _NEWEST_MAJOR = (10, 3), 11
_INSTALL = (
    "Install the GPU libraries with `deploy/install.sh VENV cuda13` (driver 580 or later), "
    "`cuda12` or `jetson`."
)
_DRIVER = (
    "Install NVIDIA's driver and check `nvidia-smi`. A container needs `--gpus all`, and a user on "
    "Jetson needs the groups `video` and `render`."
)


def driver() -> Any:
    """pycuda's driver API, initialised."""
    try:
        cuda = importlib.import_module("pycuda.driver")
    except ImportError as error:
        if "libcuda" in str(error):
            raise DeviceError(f"No NVIDIA driver was found. {_DRIVER}") from error
        raise DeviceError(f"pycuda cannot be imported ({error}). {_INSTALL}") from error
    try:
        cuda.init()
    except cuda.Error as error:
        raise DeviceError(f"No NVIDIA GPU can be used ({error}). {_DRIVER}") from error
    return cuda


def tensorrt() -> Any:
    try:
        module = importlib.import_module("tensorrt")
    except ImportError as error:
        raise DeviceError(f"TensorRT cannot be imported ({error}). {_INSTALL}") from error
    if not _OLDEST <= version(module) < (_NEWEST_MAJOR + 1,):
        raise DeviceError(
            f"TensorRT {module.__version__} is not supported. Install 10.3 to {_NEWEST_MAJOR}.x, "
            "which on Jetson means JetPack 7."
        )
    return module


def version(module: Any) -> tuple[int, ...]:
    return tuple(map(int, module.__version__.split(".")[:2]))


class Gpu:
    def __init__(self, index: int = 0) -> None:
        self.cuda, self.trt, self.index = driver(), tensorrt(), index
        if not 0 <= index < (count := self.cuda.Device.count()):
            raise DeviceError(f"There is no GPU {index}: this machine has {count}. {_DRIVER}")
        device = self.cuda.Device(index)
        self.name: str = device.name()
        self.capability: tuple[int, int] = device.compute_capability()
        self.logger = _logger(self.trt)
        self.count: int = count
        """Of the GPUs in this machine."""
        self._device = device

    @cached_property
    def _context(self) -> Any:
        """Not before it is needed: a context takes hundreds of megabytes."""
        return self._device.retain_primary_context()

    @property
    def identity(self) -> tuple[object, ...]:
        """All that an engine or timing cache is tied to."""
        return self.trt.__version__, self.name, self.capability, platform.machine()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make the context this thread's. The driver's errors become ours."""
        with self._translated():
            self._context.push()
            try:
                yield
            finally:
                self.cuda.Context.pop()

    def failure(self, what: str) -> DeviceError:
        """For a TensorRT call that returned None or False. It tells why only to its logger."""
        reasons = " ".join(self.logger.errors.copy())
        self.logger.errors.clear()
        if "outofmemory" in reasons.lower().replace(" ", ""):
            return self.out_of_memory()
        return DeviceError(f"TensorRT could not {what}. {reasons}".strip())

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except self.cuda.MemoryError as error:
            raise self.out_of_memory() from error
        except self.cuda.Error as error:
            raise DeviceError(f"GPU {self.index} ({self.name}) failed: {error}") from error

    def out_of_memory(self) -> DeviceError:
        return OutOfMemoryError(
            f"GPU {self.index} ({self.name}) is out of memory. Stop other programs that use it, "
            "use fewer workers or cameras, or raise `min_face`."
        )


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=3)

        def log(self, severity: Any, msg: str) -> None:
            log.debug("TensorRT: %s", msg)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(msg)

    return Logger()
