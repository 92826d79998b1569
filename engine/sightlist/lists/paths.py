"""The file that a spreadsheet's cell names, though it was written on another system."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from sightlist import names
from sightlist.errors import InputError


class PhotoFinder:
    """Paths are relative to `folder`. Backslashes, letter case and composed accents are free."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, text: str, link: str = "") -> Path:
        """A linked cell's text may be the path again, or only a label."""
        if not link:
            return self._locate(text)
        found, errors = [], []
        for written in (link, unquote(link), text):
            try:
                found.append(self._locate(written))
            except InputError as error:
                errors.append(error)
        if not found:
            raise errors[0]
        if not found[0].samefile(found[-1]):
            raise InputError(f"the cell says '{text}' but links to '{link}'; correct one of them")
        return found[0]

    def _locate(self, written: str) -> Path:
        if re.match(r"(https?|ftp)://", written, re.I):
            raise InputError("the photo is a web address; download it, and give its path")
        text = written.strip('"')  # as Windows' "Copy as path" adds
        if re.match("file:", text, re.I):
            text = unquote(re.sub(r"(?i)^file:(//(localhost)?)?(/(?=[a-z]:|\.))?", "", text))
        text = text.replace("\\", "/")
        exact = (self._folder / spelling for spelling in (written, text))
        path = next(filter(os.path.exists, exact), None) or self._search(text)
        if path is None:
            foreign = re.match(r"[A-Za-z]:/|//", text)
            where = "; give its path from the table's folder" if foreign else f" in {self._folder}"
            raise InputError(f"no file '{written}'{'' if text[:1] == '/' != text[1:2] else where}")
        if not path.is_file():
            raise InputError(f"'{written}' is not a file; give each photo a row of its own")
        return path

    def _search(self, text: str) -> Path | None:
        path = self._folder
        for part in Path(text).parts:
            alike = [part] if os.path.lexists(path / part) else self._alike(path, part)
            if len(alike) > 1:
                raise InputError(f"'{part}' could be {' or '.join(alike)}; spell it exactly")
            if not alike:
                return None
            path /= alike[0]
        return path

    def _alike(self, folder: Path, name: str) -> list[str]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                for entry in sorted(folder.iterdir()):
                    listing.setdefault(names.fold(entry.name), []).append(entry.name)
            except OSError:
                return []
        return self._listings[folder].get(names.fold(name), [])
