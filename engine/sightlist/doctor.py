"""A self-test of this machine, as a report that holds no camera, name or secret."""

import importlib
import math
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import av

from sightlist import demo
from sightlist.api import Sightlist
from sightlist.backends.cpu.choice import reference
from sightlist.bench import bench
from sightlist.errors import DeviceError, SightlistError
from sightlist.gallery import mirror
from sightlist.pipeline import media
from sightlist.pipeline.engine import Engine
from sightlist.runtime import Runtime
from sightlist.timing import StageClock, cores
from sightlist.video import nvdec
from sightlist_export.cuda import Gpu

_PACKAGES = (
    "sightlist av faiss-cpu faiss-gpu numpy onnx onnxruntime opencv-python-headless openvino"
)
_CODECS = ("h264", "hevc", "av1", "mjpeg")
_LEAST_COSINE = 0.95


@dataclass(frozen=True)
class Finding:
    topic: str
    status: Literal["ok", "absent", "failed"]
    detail: str


class _Absent(Exception):
    """Something that Sightlist can do without."""


def examine(sightlist: Sightlist) -> Iterator[Finding]:
    """Give it a `Sightlist` with a scratch data folder. A failure leaves out what depends on it."""
    runtime = sightlist.runtime
    yield from map(_finding, ("System", "Packages", "Decoders"), (_system, _packages, _decoders))
    yield (gpu := _finding("GPU", lambda: _gpu(runtime)))
    if gpu.status == "ok" and (device := runtime.gpu):
        yield _finding("NVDEC", lambda: _nvdec(device))
        yield _finding("Search on the GPU", _faiss)
    with TemporaryDirectory() as scratch:
        people, clips = demo.compose(Path(scratch))
        steps: dict[str, Callable[[], str]] = {"Models": lambda: _models(runtime)}
        if gpu.status == "ok":
            steps["Engine build"] = lambda: _build(runtime)
        if gpu.status != "failed" or runtime.settings.device == "auto":
            steps["Backend"] = lambda: _backend(runtime)
            steps["Against FP32 on the CPU"] = lambda: _compare(
                runtime, [people / f"{demo.LISTED.name}.jpg", *clips]
            )
            steps["Benchmark"] = lambda: _benchmark(sightlist, people, clips)
        for topic, step in steps.items():
            yield (finding := _finding(topic, step))
            if finding.status == "failed":
                return


def _finding(topic: str, step: Callable[[], str]) -> Finding:
    status: Literal["ok", "absent", "failed"]
    try:
        status, detail = "ok", step()
    except _Absent as error:
        status, detail = "absent", str(error)
    except SightlistError as error:
        status, detail = "failed", str(error)
    except Exception as error:  # whatever it is, it belongs in the report
        status, detail = "failed", f"{type(error).__name__}: {error}"
    return Finding(topic, status, detail.replace(f"{Path.home()}/", "~/"))


def _system() -> str:
    parts = [f"Python {platform.python_version()}", platform.platform(), f"{cores()} cores"]
    with suppress(OSError):
        parts.append("Jetson " + Path("/etc/nv_tegra_release").read_text().split(", GCID")[0])
    return ", ".join(parts)


def _packages() -> str:
    versions = {}
    for name in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    detail = ", ".join(f"{name} {version}" for name, version in versions.items())
    if {"faiss-cpu", "faiss-gpu"} <= versions.keys():
        raise SightlistError(
            f"{detail}. faiss-cpu and faiss-gpu overwrite each other's files; "
            "run deploy/install.sh again to keep only one."
        )
    return detail


def _decoders() -> str:
    names = [name for name in _CODECS if name in av.codecs_available]
    names += sorted(name for name in av.codecs_available if re.search("nvmpi|nvv4l2", name))
    return f"FFmpeg {av.ffmpeg_version_info}: {', '.join(names)}"


def _gpu(runtime: Runtime) -> str:
    gpu, gpu_error = runtime.device_selection
    if gpu_error:
        raise DeviceError(gpu_error)
    if gpu is None:
        try:
            Gpu()
        except DeviceError as error:
            raise _Absent(error) from None
        raise _Absent("there is one, but the options choose the CPU")
    with gpu.current():
        free, total = gpu.cuda.mem_get_info()
    driver, compiler = gpu.cuda.get_driver_version(), "no nvcc"
    if shutil.which("nvcc"):
        text = subprocess.check_output(["nvcc", "--version"], text=True)
        compiler = "nvcc " + "".join(re.findall(r"release ([\d.]+)", text))
    return (
        f"{gpu.count} x {gpu.name}, sm_{gpu.capability[0]}{gpu.capability[1]}, "
        f"{free >> 20:,} of {total >> 20:,} MiB free, CUDA driver {driver // 1000}."
        f"{driver % 1000 // 10}, {compiler}, TensorRT {gpu.trt.__version__}, "
        f"pycuda {importlib.import_module('pycuda').VERSION_TEXT}"
    )


def _nvdec(gpu: Gpu) -> str:
    if problem := nvdec.problem(gpu):
        raise _Absent(f"{problem}. Video is decoded in software and uploaded.")
    return "frames stay on the GPU"


def _faiss() -> str:
    if not mirror.available():
        raise _Absent("faiss-gpu is not installed, so faiss-cpu searches the list.")
    return "faiss-gpu"


def _models(runtime: Runtime) -> str:
    return ", ".join(
        f"{m.card.name} ({len(m.graph('fp32')) / 1e6:.1f} MB)" for m in runtime.models.distinct
    )


def _build(runtime: Runtime) -> str:
    """The smallest engine, afresh: the cache proves nothing about the builder."""
    from sightlist.backends.choice import engine_precision
    from sightlist.exporting.gates import gates_at_hand
    from sightlist.models.detection import CLOSE_UP
    from sightlist_export.engines import Recipe
    from sightlist_export.profiles import Profile
    from sightlist_export.progress import quietly

    assert runtime.gpu
    models, precision = runtime.models, engine_precision(runtime.settings.precision)
    with runtime.gpu.current():
        recipe = Recipe(runtime.gpu, models.detector, precision, Profile.square(CLOSE_UP))
        engine, _ = recipe.build(gates_at_hand(models)[0], quietly)
    return f"{recipe.name} was built on rung {engine.rung} and passed the gate"


def _backend(runtime: Runtime) -> str:
    runtime.engine.backend.warm_up()
    return runtime.engine.backend.description


def _compare(runtime: Runtime, files: list[Path]) -> str:
    """Through decoding, every kernel and both networks."""

    def faces(engine: Engine) -> list[list[media.Subject]]:
        return [runtime.loop.submit(media.everyone(engine, file)).result()[0] for file in files]

    with closing(reference(runtime.models, clock := StageClock())) as backend:
        expected = faces(Engine(runtime.models, backend, clock))
    cosines = [
        max((float(one.vector @ other.vector) for other in theirs), default=0)
        for ours, theirs in zip(expected, faces(runtime.engine), strict=True)
        for one in ours
    ]
    worst = min(cosines, default=math.nan)
    detail = f"{len(cosines)} faces and tracks; the lowest cosine is {worst:.4f}"
    if not worst >= _LEAST_COSINE:
        raise SightlistError(f"{detail}, and should be {_LEAST_COSINE} or more")
    return detail


def _benchmark(sightlist: Sightlist, people: Path, clips: list[Path]) -> str:
    report = bench(sightlist, clips, people, copies=2, live=2, seconds=2, engines=False)
    if report.hits != report.streams:
        raise SightlistError(f"{report.streams} streams gave {report.hits} hits, not one each")
    latency = f", p99 {report.latency_ms.p99} ms with 2 live" if report.latency_ms else ""
    return f"{report.frames_per_second:,.0f} frames a second on {report.streams} streams{latency}"
