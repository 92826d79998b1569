"""Cameras' calibrations, as they are stored: statistics of a crowd, and no face."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa

from sightlist.errors import InputError
from sightlist.gallery.margins import Crowd
from sightlist.store import audit_log
from sightlist.store.database import Database
from sightlist.store.schema import VECTOR, calibrations


class Calibrations:
    """Of one embedder. A newer calibration hides the older, which `undo` brings back."""

    def __init__(self, database: Database, model: str) -> None:
        self._database, self._model = database, model

    def current(self) -> dict[tuple[str, bool], Crowd]:
        """By camera, and whether it is night."""
        query = calibrations.select().where(calibrations.c.model == self._model)
        with self._database.read() as connection:
            return {
                (row.stream, row.night): Crowd(
                    np.frombuffer(row.mean, VECTOR), row.tracks, row.stretch
                )
                for row in connection.execute(query.order_by(calibrations.c.id))
            }

    def add(self, crowds: Mapping[tuple[str, bool], Crowd]) -> None:
        shared = {
            "model": self._model,
            "run": str(uuid.uuid4()),
            "time": datetime.now(UTC),
        }
        with self._database.write() as connection:
            for (stream, night), crowd in crowds.items():
                mean = np.asarray(crowd.mean, VECTOR).tobytes()
                own = {"mean": mean, "tracks": crowd.tracks, "stretch": crowd.stretch}
                connection.execute(
                    calibrations.insert(), shared | own | {"stream": stream, "night": night}
                )
            for stream in sorted({stream for stream, _ in crowds}):
                audit_log.note(connection, "configured", detail=f"camera {stream}: calibrated")

    def undo(self, stream: str | None) -> list[str]:
        """Drop the newest run's calibration of one camera, or of all. Gives the cameras."""
        chosen = calibrations.c.model == self._model
        if stream is not None:
            chosen &= calibrations.c.stream == stream
        newest = sa.select(calibrations.c.run).where(chosen).order_by(calibrations.c.id.desc())
        with self._database.write() as connection:
            if (run := connection.scalar(newest.limit(1))) is None:
                whose = "" if stream is None else f" of '{stream}'"
                raise InputError(f"There is no calibration{whose} to undo.")
            chosen &= calibrations.c.run == run
            streams = set(connection.scalars(sa.select(calibrations.c.stream).where(chosen)))
            connection.execute(calibrations.delete().where(chosen))
            for name in sorted(streams):
                detail = f"camera {name}: calibration undone"
                audit_log.note(connection, "configured", detail=detail)
        return sorted(streams)
