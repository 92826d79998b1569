"""Find the images and videos in directories."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from sightlist.video.content import FileKind, classify_file, has_image_suffix

log = logging.getLogger(__name__)

_MAX_LOGGED_NAMES = 5
_SYSTEM_NAMES = frozenset(
    {
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
        *("__macosx", "icon\r", "lost+found", "@eadir", "#recycle"),
    }
)


def is_clip(path: Path) -> bool:
    return classify_file(path) is FileKind.VIDEO


def is_photo(path: Path) -> bool:
    return classify_file(path) is FileKind.IMAGE


def is_sidecar(path: Path) -> bool:
    """Whether it is certainly neither an image nor a video. An image's suffix saves opening it."""
    return not has_image_suffix(path) and classify_file(path) is FileKind.SIDECAR


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, in order, without hidden and system files.

    A broken link and a directory that cannot be listed are yielded too, so that whoever opens
    them reports the error and goes on with the other files.
    """
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        name, path = entry.name.lower(), folder / entry.name
        if (
            name.startswith((".", "~$"))
            or name.endswith(":zone.identifier")
            or name in _SYSTEM_NAMES
        ):
            continue
        if entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110
            yield path
        elif entry.is_dir():
            yield from files_in(path, above | {real})
        elif entry.is_file():  # reading a pipe or a device would block
            yield path


def find_media(directory: Path, *, images: bool, videos: bool) -> list[Path]:
    """The files of the requested kinds, and the unreadable ones. The others are logged."""
    excluded_kinds = {FileKind.IMAGE: not images, FileKind.VIDEO: not videos}
    selected, skipped = list[Path](), list[Path]()
    for path in files_in(directory):
        if images and videos:
            is_skipped = is_sidecar(path)
        else:
            kind = classify_file(path)
            is_skipped = excluded_kinds.get(kind, kind is FileKind.SIDECAR)
        (skipped if is_skipped else selected).append(path)
    if skipped:
        expected = " or ".join(["photos"] * images + ["videos"] * videos)
        names = [str(path.relative_to(directory)) for path in skipped[:_MAX_LOGGED_NAMES]]
        if remaining_count := len(skipped) - len(names):
            names.append(f"and {remaining_count:,} more")
        log.info("%s: skipped files that are not %s: %s", directory, expected, ", ".join(names))
    return selected
