"""`sightlist export`: graphs and engines, behind the accuracy gate."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sightlist import demo
from sightlist.arrays import Image
from sightlist.camera import Camera
from sightlist.errors import GateError
from sightlist.exporting import samples
from sightlist.exporting.gates import calibrated, gates
from sightlist.exporting.samples import Samples, Scene
from sightlist.models.detection import CLOSE_UP
from sightlist.models.graphs import Models
from sightlist.pipeline.media import Medium
from sightlist_calibration.ranges import Method
from sightlist_calibration.vectors import unit
from sightlist_export import sessions
from sightlist_export.cache import write_whole
from sightlist_export.card import EmbedderCard
from sightlist_export.cuda import Gpu
from sightlist_export.engines import Engine, Recipe
from sightlist_export.gate import Gate
from sightlist_export.model import Form, Precision
from sightlist_export.profiles import Profile
from sightlist_export.progress import Progress
from sightlist_export.ranges_file import Calibration
from sightlist_export.report import Verdict

MIN_SCENES = 8
_ALIKE = 0.8


@dataclass(frozen=True)
class BuiltEngine:
    file: str
    rung: int
    max_batch: int
    tensorrt: str
    gpu: str


@dataclass
class ExportReport:
    precision: Precision
    failures: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    calibrations: list[Calibration] = field(default_factory=list)
    engines: list[BuiltEngine] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Each item of footage that could not be read."""

    def as_dict(self) -> dict[str, Any]:
        """As `report.json` has it."""
        fields = asdict(self, dict_factory=lambda items: {k: v for k, v in items if k != "each"})
        fields["calibrations"] = [c.model_dump(exclude={"ranges"}) for c in self.calibrations]
        return {"passed": not self.failures, **fields}


def export(
    models: Models,
    precision: Precision,
    out: Path,
    gpu: Gpu | None,
    *,
    footage: Sequence[Camera | Medium],
    seconds: float,
    enrolled: Callable[[], list[Image]],
    method: Method | None,
    progress: Progress,
) -> ExportReport:
    """With a `method`, INT8 is calibrated on half of the footage. Only a pass writes anything."""
    report, files = ExportReport(precision), {}
    if not footage:
        if precision == "int8":
            for model in models.distinct:
                model.graph("int8")  # a card without ranges fails now
        scenes = held_out = samples.at_hand(models, crops := enrolled())
        report.unchecked.append(
            f"your cameras' pictures: with no footage, the gate saw {len(crops)} enrolment crops "
            "and two portraits"
        )
    else:
        scenes = held_out = samples.gather(models, footage, seconds, progress, report.errors.append)
        if precision == "int8":
            fitting, held_out = require_faces(samples.split(scenes))
            if method:
                models, ranges = calibrated(models, Samples.of(fitting), method, progress)
                report.calibrations = list(ranges.models.values())
                files["ranges.json"] = ranges.model_dump_json(indent=1).encode()
        else:
            require_faces([scenes], 1)

    _check_preprocessing(models, report)
    every = gates(models, Samples.of(held_out))
    for done, gate in enumerate(every):
        progress("Checking the graphs", done, len(every))
        files |= _graphs(gate, precision, report)
    if failures := [failure for verdict in report.verdicts for failure in verdict.failures]:
        raise GateError(failures, report.verdicts)

    if gpu:
        files |= _engines(gpu, models, every, precision, scenes, report, progress)
    else:
        report.unchecked.append("TensorRT: no engine was built, and the graphs ran on the CPU")
    report.unchecked += dict.fromkeys(
        f"{verdict.model}, {check.name}: {check.note}"
        for verdict in report.verdicts
        for check in verdict.checks
        if check.passed is None
    )

    from sightlist_export.plot import plot

    files["report.png"] = plot(report.verdicts)
    report.files = [str(out / name) for name in (*files, "report.json")]
    files["report.json"] = json.dumps(report.as_dict(), indent=1).encode()
    for name, content in files.items():
        write_whole(out / name, content)
    return report


def require_faces(parts: Sequence[list[Scene]], least: int = MIN_SCENES) -> Sequence[list[Scene]]:
    if (found := sum(bool(scene.crops) for part in parts for scene in part)) < least:
        black = all(scene.window.max() < 24 for part in parts for scene in part)
        problem = f"has usable faces in {found} different frames or photos, and needs {least}"
        raise GateError([f"the footage {'is black' if black else problem}"])
    return parts


def _check_preprocessing(models: Models, report: ExportReport) -> None:
    """The gate trusts FP32, which is wrong too if a card that nobody has measured is."""
    for card in (model.card for model in models.distinct):
        if not card.fingerprint:
            report.unchecked.append(
                f"{card.name}'s `channels`, `mean` and `deviation`: `sightlist measure` tests them"
            )
    if not models.embedder.card.fingerprint:
        scenes = samples.gather(models, [demo.LISTED.read(), demo.UNLISTED.read()])
        crops = [scene.crops[0] for scene in require_faces([scenes], 2)[0]]
        (a,), (b,) = sessions.runner(models.embedder.graph("fp32"))(crops)
        if (cosine := float(unit(a) @ unit(b))) > _ALIKE:
            problem = f"gives two different people a cosine of {cosine:.2f} at FP32"
            raise GateError([f"{models.embedder.card.name} {problem}; check its card's scaling"])


def _graphs(gate: Gate, precision: Precision, report: ExportReport) -> dict[str, bytes]:
    name, forms = gate.model.card.name, list[Form]([precision])
    if precision == "int8" and gate.fp16_range.passed:
        forms.append("int8-fp16")
    elif precision == "int8":
        report.unchecked.append(f"{name} with FP16 scales: left out, as it would overflow")
    files = {}
    for form in forms:
        if "fp16" in form and not gate.fp16_range.passed:
            report.verdicts.append(Verdict(name, f"{form} graph", 0, [gate.fp16_range]))
            continue
        files[f"{name}-{form}.onnx"] = graph = gate.model.graph(form)
        report.verdicts.append(verdict := gate.judge(f"{form} graph", sessions.runner(graph)))
        if "fp16" in form:
            verdict.checks.append(gate.fp16_range)
    return files


def _engines(
    gpu: Gpu,
    models: Models,
    every: Sequence[Gate],
    precision: Precision,
    scenes: Sequence[Scene],
    report: ExportReport,
    progress: Progress,
) -> dict[str, bytes]:
    """For the embedder, close-ups, scans up to 1440p, and the scans of any larger footage."""
    scans = [(1, 1), *(scene.scan for scene in scenes if scene.scan)]
    built: list[tuple[Recipe, Engine]] = []
    with gpu.current():
        for gate in every:
            if isinstance(card := gate.model.card, EmbedderCard):
                profiles = [Profile.square(card.size)]
            else:
                profiles = [Profile.square(CLOSE_UP)] if gate.model == models.landmarks else []
                profiles += [
                    Profile.holding(*size) for size in scans if gate.model == models.detector
                ]
            for profile in dict.fromkeys(profiles):
                recipe = Recipe(gpu, gate.model, precision, profile)
                engine, verdict = recipe.obtain(gate, progress)
                built.append((recipe, engine))
                report.verdicts.append(verdict)
    files = {}
    for recipe, engine in built:
        recipe.keep(engine)
        files[name := f"{recipe.name}.engine"] = engine.plan
        facts = engine.rung, recipe.profile.batch, gpu.trt.__version__, gpu.name
        report.engines.append(BuiltEngine(name, *facts))
    return files
