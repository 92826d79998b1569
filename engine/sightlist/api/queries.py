"""Questions about photos and clips."""

import logging
from functools import partial

from sightlist import options
from sightlist.api.base import Base, Progress
from sightlist.errors import InputError, NoFaceError, SettingsError, UnusableFaceError
from sightlist.gallery.entries import entry_of
from sightlist.gallery.entry import Entry
from sightlist.gallery.index import threshold
from sightlist.pipeline import queries
from sightlist.pipeline.media import Subject
from sightlist.pipeline.queries import Input
from sightlist.results import (
    Detection,
    Identification,
    IdentifiedFace,
    Verification,
)
from sightlist_calibration.cohort import compute_score

log = logging.getLogger(__name__)


class QueriesApi(Base):
    def identify(
        self,
        *inputs: Input,
        thorough: bool = False,
        progress: Progress[Identification] | None = None,
    ) -> list[Identification]:
        """Search the list for every face in photos, folders or clips."""
        media = queries.expand(inputs)
        listed = self.runtime.watchlist
        self.runtime.loop.submit(listed.refresh()).result()
        if not len(listed.gallery):
            log.warning("The list is empty, so everyone is a stranger.")
        job = partial(queries.identify, self.runtime.engine, listed, thorough=thorough)
        faces: list[IdentifiedFace] = []

        def record_result(result: Identification, total: int) -> None:
            faces.extend(result.faces)
            if progress:
                progress(result, total)

        try:
            return self._each(job, media, record_result)
        finally:  # an interrupted search has already reported results to `progress`
            person_ids = (face.candidates[0].person_id for face in faces if face.person)
            self.runtime.audit_log.add("searched", person_ids, f"faces: {len(faces)}")

    def verify(self, a: Input, b: Input) -> Verification:
        """Whether two photos, folders or clips are of the same person."""
        (one, errors_a), (other, errors_b) = self._build_template(a), self._build_template(b)
        score = round(compute_score(self.runtime.engine.cohort, one.vector, other.vector), 4)
        bar = threshold(self.runtime.models.tail, self._settings.false_alert_rate, people=1)
        if self._settings.data.exists():  # `verify` needs no store, so it creates none
            self.runtime.audit_log.add("verified")
        return Verification(score >= bar, score, bar, (*errors_a, *errors_b))

    def detect(
        self,
        *inputs: Input,
        thorough: bool = False,
        min_score: float = options.MIN_SCORE,
        progress: Progress[Detection] | None = None,
    ) -> list[Detection]:
        """Find the faces in photos or folders. `thorough` is slower, and finds tiny ones."""
        if not 0.01 <= min_score <= 1:
            raise SettingsError(f"The minimum score is from 0.01 to 1; got {min_score:g}.")
        media = queries.expand(inputs, clips=False)
        job = partial(queries.detect, self.runtime.engine, min_score=min_score, thorough=thorough)
        return self._each(job, media, progress)

    def _build_template(self, item: Input) -> tuple[Entry, list[str]]:
        """Return the template, and an error for each file that was not wholly read."""
        media = queries.expand([item])
        results = self._each(partial(queries.portrait, self.runtime.engine), media, None)
        found = [result.looks for result in results if isinstance(result, Subject)]
        if not found:
            raise next(result for result in results if isinstance(result, InputError))
        read_errors = []
        for medium, result in zip(media, results, strict=True):
            if isinstance(result, NoFaceError | UnusableFaceError):
                log.warning("%s", result)
            elif isinstance(result, InputError):
                read_errors.append(str(result))
            elif result.read_error:
                read_errors.append(f"{queries.label(medium)}: {result.read_error}")
        for error in read_errors:
            log.error("%s", error)
        return entry_of("", found), read_errors
