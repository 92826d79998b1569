"""What all parts of the API share: the options, and the runtime that they describe."""

import os
import weakref
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sightlist import options
from sightlist.errors import InputError, SettingsError
from sightlist.options import Choice, Device, PathLike, Precision
from sightlist.pipeline import enrolment
from sightlist.pipeline.run import Watch
from sightlist.runtime import Runtime, Settings
from sightlist.store.location import Location
from sightlist.video.photos import PhotoFile

type Progress[Result] = Callable[[Result, int], object]
"""Called with each file's result as it is ready, and the number of files."""


class Base:
    def __init__(
        self,
        data: PathLike | None = None,
        models: PathLike | None = None,
        *,
        detector: Choice | None = None,
        embedder: Choice | None = None,
        landmarks: Choice | None = None,
        ranges: PathLike | None = None,
        device: Device = "auto",
        precision: Precision = "auto",
        false_alert_rate: float = options.FALSE_ALERT_RATE,
    ) -> None:
        options.check("device", device, Device)
        options.check("precision", precision, Precision)
        if not 1e-9 <= false_alert_rate <= 0.5:
            raise SettingsError(
                f"The false-alert rate is a share of strangers, from 1e-9 to 0.5; got "
                f"{false_alert_rate:g}. One in a thousand is 0.001."
            )
        if ranges and precision != "int8":
            raise SettingsError("--ranges is for --precision int8.")
        self._settings = Settings(
            Location.of(data),
            options.models_folder(models),
            detector or os.environ.get("SIGHTLIST_DETECTOR") or options.DETECTOR,
            embedder or os.environ.get("SIGHTLIST_EMBEDDER") or options.EMBEDDER,
            landmarks,
            ranges,
            device,
            precision,
            false_alert_rate,
        )
        self.runtime = Runtime(self._settings)
        """The parts behind the methods, for Sightlist's own tools. They change between releases."""
        self._watches: weakref.WeakSet[Watch] = weakref.WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End any `watch`, and free the threads, models and database."""
        for watch in list(self._watches):
            with suppress(Exception):  # whoever reads the run gets its error
                watch.close()
        self.runtime.close()

    @property
    def backend(self) -> str:
        """The hardware and precision in use."""
        return self.runtime.engine.backend.description

    def _applicants(
        self, paths: Sequence[PathLike | PhotoFile], name: str | None
    ) -> list[enrolment.Applicant]:
        sources = (path if isinstance(path, PhotoFile) else Path(path) for path in paths)
        files = list(enrolment.applicants(sources, name))
        if all(file.stray for file in files):
            raise InputError(f"No photo or clip in {', '.join(map(str, paths)) or 'the request'}.")
        return files

    def _everyone_in(self, folder: PathLike) -> list[enrolment.Applicant]:
        if not Path(folder).exists():
            raise InputError(f"{folder}: No such file or directory")
        return self._applicants([folder], None)

    def _each[Item, Result](
        self,
        job: Callable[[Item], Coroutine[Any, Any, Result]],
        items: Sequence[Item],
        progress: Progress[Result] | None,
    ) -> list[Result]:
        return self._reported(self.runtime.each(job, items), len(items), progress)

    def _reported[Result](
        self, results: Iterable[Result], total: int, progress: Progress[Result] | None
    ) -> list[Result]:
        done = []
        for result in results:
            done.append(result)
            if progress:
                progress(result, total)
        return done
