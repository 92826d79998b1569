"""Keep a `watch` running when a reload takes away the sources that it was waiting for."""

from collections.abc import Iterable, Sequence

from sightlist.camera import Camera
from sightlist.status import StreamStatus
from sightlist.video import address
from sightlist.workers.tally import DONE


class RunEndGuard:
    """A `watch` ends with its last source, but never as the result of an edit.

    After a reload removes or restarts an unfinished source, the run continues at least until
    another recording finishes. After one removes the last camera, it waits for a camera.
    """

    def __init__(self) -> None:
        self._awaits_camera = False
        self._awaited_recordings: set[str] | None = None

    @property
    def keep_running(self) -> bool:
        return self._awaits_camera or self._awaited_recordings is not None

    def record_reload(
        self, before: Sequence[Camera], after: Sequence[Camera], statuses: Iterable[StreamStatus]
    ) -> None:
        old, new = ({camera.stream: camera for camera in cameras} for cameras in (before, after))
        done = {status.name for status in statuses if status.state in DONE}
        interrupted = [c for name, c in old.items() if name not in done and new.get(name) != c]
        if interrupted or self._awaited_recordings is not None:
            self._awaited_recordings = {
                name for name, camera in new.items() if name not in done or old.get(name) != camera
            }
        lost_camera = self._awaits_camera or _contains_camera(interrupted)
        self._awaits_camera = lost_camera and not _contains_camera(after)

    def record_statuses(self, statuses: Iterable[StreamStatus]) -> None:
        awaited = self._awaited_recordings or set()
        if any(status.state == "finished" and status.name in awaited for status in statuses):
            self._awaited_recordings = None


def _contains_camera(cameras: Iterable[Camera]) -> bool:
    return not all(address.is_file(camera.url) for camera in cameras)
