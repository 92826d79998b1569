"""Write files for the user: private, atomically, and with no partial copy left by a kill."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from sightlist.errors import InputError

_PREFIX, _SUFFIX, _LOCK_NAME = "sightlist-staging-", ".part", "owner.lock"
_CLEANUP_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


def require_unused(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another name, or delete it first.")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """An empty file to fill, which takes the name `path` once it is on the disk."""
    require_unused(path)
    try:
        with create_staging_directory(path.parent) as directory:
            temporary_path = directory / "content"
            with open(temporary_path, "wb", opener=_open_private) as file:
                yield temporary_path
                os.fsync(file)
            require_unused(path)
            temporary_path.rename(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}") from None
    with suppress(OSError):  # not every file system can sync a directory
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_private_file(path: Path, content: bytes) -> None:
    """Create or replace `path` with mode 0600. Raises `OSError`."""
    path.unlink(missing_ok=True)  # an existing file would keep its mode
    with open(path, "xb", opener=_open_private) as file:
        file.write(content)


@contextmanager
def create_staging_directory(parent: Path | None) -> Iterator[Path]:
    """Yield a private directory in `parent`, or in the system's temporary directory if it is None.

    SQLite cannot open an anonymous file, so the directory has a name. If this process is killed, a
    child process deletes it. After a power failure, the next call for the same `parent` does.
    """
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    delete_abandoned_staging_directories(parent)
    directory = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent))
    try:
        command = [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, str(directory)]
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as cleaner,
            FileLock(directory / _LOCK_NAME, mode=0o600),
        ):
            try:
                yield directory
            finally:
                cleaner.kill()
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def delete_abandoned_staging_directories(parent: Path) -> None:
    for directory in parent.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):  # `Timeout` if its owner is alive, or it is another user's
            # The owner locks before it writes, so a directory without content may be a new one.
            if any(path.name != _LOCK_NAME for path in directory.iterdir()):
                with FileLock(directory / _LOCK_NAME, timeout=0, mode=0o600):
                    shutil.rmtree(directory)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
