"""Apply changes to `streams.yaml` during a run. No content of the file raises from here."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sightlist.config import MAX_BYTES, Site, load_config
from sightlist.errors import SettingsError, SightlistError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_RETRY_SECONDS = 2.0
_PREFIX_DELAY_SECONDS = 5.0  # a file that only lost its end may be a slow save in progress


class _Revision(NamedTuple):
    """One saved state of the file."""

    content: bytes
    has_receivers: bool
    site: Site


class Reloader:
    def __init__(self, path: Path, merge: Callable[[Site], Site]) -> None:
        """Load the file, or raise. `merge` adds the sources and receivers given as arguments."""
        self.error: str | None = None
        self._path, self._merge = path, merge
        self._loaded_signature = self._get_signature()  # before the read, so no change is missed
        self._applied = _Revision(b"", False, Site())
        self._applied = self._load_revision()

    @property
    def site(self) -> Site:
        """The settings in use."""
        return self._applied.site

    def poll_file(self, apply: Callable[[Site], object], ended: threading.Event) -> None:
        """Run until `ended` is set.

        `apply` must raise before it changes anything. It is then retried with the same settings,
        because a list or a file that they name may appear later.
        """
        signature, pending, apply_time = self._loaded_signature, None, 0.0
        while not ended.wait(_POLL_SECONDS):
            previous_signature, signature = signature, self._get_signature()
            if signature != previous_signature:  # a save is in progress
                continue
            try:
                if signature != self._loaded_signature:
                    self._loaded_signature, pending, apply_time = signature, None, 0.0
                    pending = self._load_revision()
                    if self._is_prefix_of_applied(pending.content):
                        apply_time = time.monotonic() + _PREFIX_DELAY_SECONDS
                if (
                    pending
                    and time.monotonic() >= apply_time
                    and self._get_signature() == signature
                ):
                    apply_time = time.monotonic() + _RETRY_SECONDS
                    apply(pending.site)
                    self._applied, pending, self.error = pending, None, None
                    log.info("%s has changed, and is now in use.", self._path)
            except (SightlistError, OSError) as error:
                self._report_error(str(error))
            except Exception as error:  # its text may quote a password
                self._report_error(f"{self._path} cannot be applied: {type(error).__name__}")

    def _load_revision(self) -> _Revision:
        self._reject_truncated_line(content := self._read_content())
        saved = load_config(self._path)
        if self._applied.has_receivers and "receivers" not in saved.model_fields_set:
            raise SettingsError(
                f"{self._path}: 'receivers' is missing or empty, so the file may be truncated. "
                "To remove all receivers, write `receivers: []`"
            )
        return _Revision(content, bool(saved.receivers), self._merge(saved))

    def _is_prefix_of_applied(self, content: bytes) -> bool:
        applied = self._applied.content
        return len(content) < len(applied) and applied.startswith(content)

    def _report_error(self, message: str) -> None:
        if message != self.error:
            log.error("%s\nThe earlier settings stay in use.", message)
        self.error = message

    def _reject_truncated_line(self, content: bytes) -> None:
        """Raise if `content` ends inside a line that the applied file had in full."""
        last_line = content.rpartition(b"\n")[2].rstrip()
        if not last_line or not self._applied.content.endswith(b"\n"):
            return
        applied_lines = [line.rstrip() for line in self._applied.content.splitlines()]
        if last_line not in applied_lines and any(
            line.startswith(last_line) for line in applied_lines
        ):
            line_number = content.count(b"\n") + 1
            raise SettingsError(
                f"{self._path}, line {line_number}: the file ends in the middle of this line. "
                "If it is complete, end it with a newline"
            )

    def _read_content(self) -> bytes:
        """Empty if the file cannot be read, which `load_config` reports, or if it is a pipe."""
        with suppress(OSError):
            if self._path.is_file():
                with self._path.open("rb") as file:
                    return file.read(MAX_BYTES)
        return b""

    def _get_signature(self) -> tuple[int, ...] | None:
        try:
            details = self._path.stat()
            is_regular = self._path.is_file()
        except OSError:
            return None
        return (details.st_ino, details.st_size, details.st_ctime_ns) if is_regular else ()
