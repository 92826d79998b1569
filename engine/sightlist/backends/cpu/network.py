"""One prepared graph, run on one image at a time."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sightlist.arrays import Floats, Image
from sightlist_export import runtimes, sessions
from sightlist_export.cache import cached
from sightlist_export.card import AnyCard
from sightlist_export.model import Form, Model

log = logging.getLogger(__name__)

_REHEARSAL = threading.Lock()
_MOST_SIZES = 16
_TRAITS = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"

type _Copy = Callable[[Image], list[Floats]]


class Network:
    """OpenVINO. Runs on the calling thread, and on any number of threads at once.

    Each concurrent call takes a single-threaded copy, loaded when none is free. One copy with
    several streams would hand every call to another thread, which costs more.
    """

    def __init__(
        self,
        core: Any,
        model: Model[AnyCard],
        form: Form,
        arithmetic: str,
        size: tuple[int, int] | None = None,
    ) -> None:
        """With no `size`, the input may have any height and width."""
        self._core, self._model, self._form, self._size = core, model, form, size
        self._arithmetic = arithmetic
        self._settings = {
            "INFERENCE_PRECISION_HINT": arithmetic,
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
        }
        self._free: list[_Copy] = []
        self._sized: dict[tuple[int, int], Network] = {}

    def sized(self, size: tuple[int, int]) -> "Network":
        """For a height and width that will come again and again. It saves a third of the time."""
        if size not in self._sized and len(self._sized) < _MOST_SIZES:
            fixed = Network(self._core, self._model, self._form, self._arithmetic, size)
            self._sized.setdefault(size, fixed)
        return self._sized.get(size, self)

    def rehearse(self, image: Image) -> None:
        """Call before any thread runs any network.

        OpenVINO's bindings (seen in 2026.5) deadlock when two threads make a process's first call
        at once: one holds a C++ initialisation guard and the other the GIL.
        """
        with _REHEARSAL, self.run(image):
            pass

    def prepare(self, copies: int) -> None:
        """Load one more copy, if fewer than `copies` are free."""
        if len(self._free) < copies:
            self._free.append(self._load())

    @contextmanager
    def run(self, image: Image) -> Iterator[list[Floats]]:
        """The outputs for one image, valid inside the block."""
        try:
            copy = self._free.pop()
        except IndexError:
            copy = self._load()
        yield copy(image)
        self._free.append(copy)

    def _load(self) -> _Copy:
        core, graph = self._core, self._model.graph(self._form)
        traits = [core.get_property("CPU", key) for key in _TRAITS]
        facts = runtimes.openvino().get_version(), traits, self._settings, self._size
        key = hashlib.sha256(repr(facts).encode() + graph).hexdigest()[:16]
        path = self._model.cache / "openvino" / f"{self._model.card.name}-{key}"
        try:
            compiled = cached(path, lambda: self._compile(graph))
        except OSError as error:  # a camera's new size must not end a run on a full disk
            log.warning("%s: %s. The network is compiled without it.", path, error.strerror)
            compiled = self._compile(graph)
        request = core.import_model(compiled, "CPU", self._settings).create_infer_request()
        return _fixed(request) if self._size else _flexible(request)

    def _compile(self, graph: bytes) -> bytes:
        model = self._core.read_model(graph)
        if self._size:  # bytes would be transposed, and then transposed back
            model.get_parameters()[0].set_element_type(runtimes.openvino().Type.f32)
        model.reshape([1, *(self._size or (-1, -1)), 3])
        model.validate_nodes_and_infer_types()
        compiled = self._core.compile_model(model, "CPU", self._settings)
        return bytes(compiled.export_model().getvalue())


def _flexible(request: Any) -> _Copy:
    def run(image: Image) -> list[Floats]:
        outputs = request.infer(image[None], share_inputs=True, share_outputs=True)
        return [output[0] for output in outputs.values()]

    return run


def _fixed(request: Any) -> _Copy:
    pixels = request.get_input_tensor().data[0]

    def run(image: Image) -> list[Floats]:
        np.copyto(pixels, image)
        return [output[0] for output in request.infer(share_outputs=True).values()]

    return run


class ReferenceNetwork:
    """onnxruntime at FP32, loaded on first use."""

    def __init__(self, model: Model[AnyCard]) -> None:
        self._model, self._lock = model, threading.Lock()
        self._run: sessions.Runner | None = None

    def sized(self, size: tuple[int, int]) -> "ReferenceNetwork":
        return self

    def prepare(self, copies: int = 1) -> sessions.Runner:
        """One copy serves every thread."""
        with self._lock:
            self._run = self._run or sessions.runner(self._model.graph("fp32"), threads=1)
            return self._run

    @contextmanager
    def run(self, image: Image) -> Iterator[list[Floats]]:
        yield self.prepare()([image])[0]


type Runs = Network | ReferenceNetwork
