"""Fitting thresholds to cameras, and models to hardware."""

from pathlib import Path
from typing import TYPE_CHECKING

from sightlist import names, options
from sightlist.arrays import Image
from sightlist.backends import choice
from sightlist.camera import Camera, assign_unique_names
from sightlist.config import load_config
from sightlist.errors import DeviceError, SettingsError
from sightlist.options import Method, PathLike
from sightlist.pipeline.watch import require_a_source
from sightlist.results import (
    CameraCalibration,
)
from sightlist.video import photos
from sightlist_export.cuda import Gpu
from sightlist_export.model import Precision as EnginePrecision
from sightlist_export.progress import Progress as StepProgress
from sightlist_export.progress import quietly

if TYPE_CHECKING:
    from sightlist.exporting.job import ExportReport
    from sightlist.exporting.measuring import Measurement

from sightlist.api.base import Base


class TuningApi(Base):
    def calibrate(
        self,
        *footage: Camera | PathLike,
        config: PathLike | None = None,
        camera: str | None = None,
        seconds: float = 3600,
        out: PathLike | None = None,
        progress: StepProgress = quietly,
    ) -> list[CameraCalibration]:
        """Fit each stream's threshold to its passers-by.

        `camera` names the stream of all the `footage`, and takes its settings from `config`.
        """
        from sightlist.calibrating.job import calibrate, sources_of

        configured = load_config(config).streams if config else []
        # `camera` may be a default name with a suffix. Other streams stay unnamed, because a
        # directory's `name` would prefix the names of its files.
        configured = (
            [
                named if named.stream != original.stream else original
                for original, named in zip(configured, assign_unique_names(configured), strict=True)
            ]
            if camera
            else configured
        )
        cameras = sources_of(footage, configured, camera)
        require_a_source(cameras)
        if out:
            options.require_writable(Path(out))
        return calibrate(self.runtime, cameras, seconds, Path(out) if out else None, progress)

    def undo_calibration(self, camera: str | None = None) -> list[str]:
        """Take back the last calibration, or one stream's last. Gives the streams."""
        return self.runtime.calibrations.undo(camera and names.person(camera))

    def export(
        self,
        *footage: Camera | PathLike,
        config: PathLike | None = None,
        out: PathLike = "sightlist-export",
        onnx_only: bool = False,
        method: Method = options.METHOD,
        seconds: float = 60,
        progress: StepProgress = quietly,
    ) -> "ExportReport":
        """Write graphs and TensorRT engines at this object's precision, or raise `GateError`."""
        from sightlist.exporting import job, samples

        precision, gpu = self.engine_precision, None
        options.check("method", method, Method)
        sources = samples.footage_of([*footage, *(load_config(config).streams if config else [])])
        if not onnx_only and self._settings.device == "cpu":
            raise SettingsError("Engines are for a GPU. With --device cpu, add --onnx-only.")
        if not onnx_only:
            try:
                gpu = Gpu()
            except DeviceError as error:
                raise DeviceError(f"{error} With --onnx-only, export needs no GPU.") from error
        options.require_writable(Path(out))
        return job.export(
            self.runtime.models,
            precision,
            Path(out),
            gpu,
            footage=sources,
            seconds=seconds,
            enrolled=self._enrolment_crops,
            method=None if self._settings.ranges else method,
            progress=progress,
        )

    def measure(
        self,
        people: PathLike,
        *footage: Camera | PathLike,
        out: PathLike = "sightlist-cards",
        method: Method = options.METHOD,
        tpe: bool = False,
        cohort: PathLike | None = None,
        progress: StepProgress = quietly,
    ) -> "Measurement":
        """Write the models' cards with thresholds and INT8 ranges, from a folder of many people.

        `cohort` is a directory of unlabeled photos of every group of people that cameras will see.
        """
        from sightlist.exporting import measuring, samples

        options.check("method", method, Method)
        options.require_writable(Path(out))
        files, sources = self._everyone_in(people), samples.footage_of(footage)
        cohort_files = None if cohort is None else self._everyone_in(cohort)
        return measuring.measure(
            self.runtime.models, files, sources, Path(out), method, tpe, progress, cohort_files
        )

    @property
    def engine_precision(self) -> EnginePrecision:
        """The precision of TensorRT engines."""
        return choice.engine_precision(self._settings.precision)

    def _enrolment_crops(self) -> list[Image]:
        if not self._settings.data.exists():
            return []
        return [photos.decode(crop) for crop in self.runtime.people.newest_crops(256)]
