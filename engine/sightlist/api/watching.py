"""The main job."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sightlist import options
from sightlist.api.base import Base, Progress
from sightlist.camera import Camera
from sightlist.config import Site, load_config, merge_site
from sightlist.delivery.receiver import Receiver
from sightlist.errors import InputError, SettingsError
from sightlist.filters import FilterChecker
from sightlist.gallery.entries import Guests
from sightlist.lists.identity import FaceMatcher, IdentityResolver
from sightlist.operation import Operation, Spread
from sightlist.options import PathLike
from sightlist.pipeline import enrolment
from sightlist.pipeline.guests import GuestFile, group_guests
from sightlist.pipeline.outputs import Annotation, TrackFile, prepare_folder
from sightlist.pipeline.run import Job, Watch
from sightlist.pipeline.watch import require_a_source
from sightlist.probe import Probe, probe
from sightlist.reloading import Reloader
from sightlist.results import (
    Enrolment,
)
from sightlist.workers.supervisor import MAX_WORKERS

if TYPE_CHECKING:
    from sightlist.api import Sightlist
    from sightlist.server.serving import Serving

log = logging.getLogger(__name__)


class WatchingApi(Base):
    def watch(
        self,
        *sources: Camera | PathLike,
        config: PathLike | None = None,
        receivers: Sequence[Receiver] = (),
        watchlist: PathLike | None = None,
        tracks: PathLike | None = None,
        annotate: PathLike | None = None,
        blur: bool = True,
        every_frame: bool = False,
        workers: int | None = None,
        cluster: str | None = None,
        progress: Progress[Enrolment] | None = None,
    ) -> Watch:
        """Start watching. `watchlist` is a folder of people to add for this run only.

        `workers` is a number of supervised processes. By default, there are some only if the
        cameras would be too much for this one. On the Ray `cluster` at an address, it is the number
        for each GPU or node.

        The video in `annotate` shows only the faces of listed people, unless `blur` is False.
        """
        if not blur and not annotate:
            raise SettingsError("--no-blur (blur=False) applies only to --annotate.")
        job = Job(
            every_frame=every_frame,
            tracks=Path(tracks) if tracks else None,
            annotate=Path(annotate) if annotate else None,
            blur=blur,
        )
        return self._operate(
            job, sources, config, receivers, Spread(workers, cluster), watchlist, progress
        ).watch

    def serve(
        self,
        *sources: Camera | PathLike,
        config: PathLike | None = None,
        receivers: Sequence[Receiver] = (),
        host: str = options.HOST,
        port: int = options.PORT,
        tls: tuple[PathLike, PathLike] | None = None,
        allow_insecure_http: bool = False,
        workers: int | None = None,
        cluster: str | None = None,
    ) -> "Serving":
        """Start watching, with the console and the HTTP API. `tls` is a certificate and its key.

        Unlike `watch`, it needs no source and goes on until it is stopped. A non-loopback `host`
        raises `SettingsError` unless `tls` or `allow_insecure_http` is set.
        """
        from sightlist.server.serving import Listener

        with Listener(host, port, tls, allow_insecure_http) as listener:
            operation = self._operate(
                Job(endless=True), sources, config, receivers, Spread(workers, cluster)
            )
            return listener.serve(cast("Sightlist", self), operation)

    def probe(self, *sources: Camera | PathLike, config: PathLike | None = None) -> Iterator[Probe]:
        """Try each source for a moment: its codec, size and frame rate, or its fault.

        A receiver is listed only if one of its filters has an unmatched name.
        """
        site = merge_site(sources, (), load_config(config) if config else Site())
        return probe(site, FilterChecker(lambda: self.runtime.database).find_errors(site))

    def _operate(
        self,
        job: Job,
        sources: Sequence[Camera | PathLike],
        config: PathLike | None,
        receivers: Sequence[Receiver],
        spread: Spread,
        watchlist: PathLike | None = None,
        progress: Progress[Enrolment] | None = None,
    ) -> Operation:
        merge = partial(merge_site, sources, receivers)
        reloader = Reloader(Path(config), merge) if config else None
        site = reloader.site if reloader else merge(Site())
        if not job.endless:
            require_a_source(site.streams)
        if spread.workers is not None and not 1 <= spread.workers <= MAX_WORKERS:
            raise SettingsError(f"The number of workers is from 1 to {MAX_WORKERS}.")
        watchlist_errors: list[str] = []
        if watchlist:
            guests, watchlist_errors = self._guests(watchlist, progress)
            job = replace(job, guests=guests)
        if job.tracks:
            prepare_folder(job.tracks, TrackFile, site.streams)
        if job.annotate:
            prepare_folder(job.annotate, Annotation, site.streams)
        self._log_run(job, len(site.streams))
        operation = Operation(self.runtime, site, job, spread)
        operation.watch.watchlist_errors = watchlist_errors
        self._watches.add(operation.watch)
        if reloader:
            operation.enable_reload(reloader)
        return operation

    def _log_run(self, job: Job, source_count: int) -> None:
        audit_log = self.runtime.audit_log
        watchlist_detail = f"; people from --watchlist: {len(job.guests)}" if job.guests else ""
        audit_log.add("searched", detail=f"video sources: {source_count}{watchlist_detail}")
        if job.tracks:
            audit_log.add("exported", detail="tracks")
        if job.annotate:
            audit_log.add("exported" if job.blur else "unblurred", detail="annotated video")

    def _guests(
        self, folder: PathLike, progress: Progress[Enrolment] | None
    ) -> tuple[Guests, list[str]]:
        """Return the people of `folder`, and an error for each file that is not wholly used."""
        errors = []

        def add_error(source: object, reason: object) -> None:
            errors.append(f"{source}: {reason}")
            log.error("%s", errors[-1])

        def report_file(result: GuestFile, total: int) -> None:
            outcome, _ = result
            if outcome.status == "refused":
                add_error(outcome.source, outcome.reason)
            elif outcome.read_error:
                add_error(outcome.source, outcome.read_error)
            if progress:
                progress(outcome, total)

        files = self._everyone_in(folder)
        results = self._each(
            partial(enrolment.admit_guest, self.runtime.engine), files, report_file
        )
        resolver = IdentityResolver(FaceMatcher.from_card(self.runtime.engine.embedder))
        guests, refused_paths = group_guests(results, resolver)
        for path in refused_paths:
            add_error(path, "not used, as the face differs from the others of that name")
        if not guests:
            raise InputError(f"Nobody in {folder} could be enrolled.")
        return guests, errors
