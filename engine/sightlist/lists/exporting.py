"""The list as a spreadsheet, with a folder of photos beside it."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import portraits
from sightlist.lists.expiry import written
from sightlist.new_files import create_staging_directory, new_file, require_unused
from sightlist.results import ListExport
from sightlist.store.people import StoredMedium
from sightlist.tables.files import writer_for

log = logging.getLogger(__name__)

_HEADINGS = ("name", "photo", "list", "reason", "expiry", "sightlist id")
_NAME_LENGTH = 40  # of up to four bytes each, in a file name of at most 255


def export(path: Path, media: Iterable[StoredMedium]) -> ListExport:
    """One row for each photo or clip. If it fails, nothing is left behind."""
    write = writer_for(path)
    folder = path.with_name(f"{path.stem}-photos")
    require_unused(path)
    require_unused(folder)
    try:
        with create_staging_directory(path.parent) as staging_directory:
            (staged_photos := staging_directory / "photos").mkdir(mode=0o700)
            rows, bare = [], 0
            for number, medium in enumerate(media, 1):
                name = _file_name(number, medium.name)
                if medium.faces:
                    portraits.write(staged_photos / name, medium)
                    (staged_photos / name).chmod(0o600)
                bare += not medium.faces
                terms = medium.terms
                expires = written(terms["expires"]) if terms["expires"] else ""
                photo = f"{folder.name}/{name}" if medium.faces else ""
                reason = terms["reason"] or ""
                rows.append((medium.name, photo, terms["list"], reason, expires, medium.person_id))
            with new_file(path) as draft:
                write(draft, [_HEADINGS, *rows])
            staged_photos.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}") from None
    if bare:
        log.warning("Imported embeddings, whose rows have no photo: %d. A backup keeps them.", bare)
    return ListExport(str(path), str(folder), len({row[-1] for row in rows}), len(rows) - bare)


def _file_name(number: int, name: str) -> str:
    """The number tells people apart. The name helps, as far as this system can spell it."""
    encoding = sys.getfilesystemencoding()
    hint = name[:_NAME_LENGTH].encode(encoding, "ignore").decode(encoding)
    return names.file_name(f"{number:04} {hint}", ".png")
