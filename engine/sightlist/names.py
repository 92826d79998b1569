"""Names of people and streams: any text that can be shown."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from sightlist.errors import InputError

MAX_LENGTH = 200


def clean(name: str) -> str:
    """The name as typed, with accents composed, so that macOS's file names match typed ones."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_LENGTH:
        raise ValueError(f"a name needs 1 to {MAX_LENGTH} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError("a name cannot hold control characters or bytes that are not UTF-8")
    return name


def person(name: str) -> str:
    try:
        return clean(name)
    except ValueError as error:
        raise InputError(str(error)) from None


def clean_person_name(name: str) -> str:
    """Return the stored form of a person's name: NFC, with each run of whitespace as one space."""
    cleaned_name = person(" ".join(name.split()))
    if not make_name_key(cleaned_name):
        raise InputError("a name needs at least one visible character")
    return cleaned_name


def make_name_key(name: str) -> str:
    """Return the key by which people's names are compared: `fold`, without format characters.

    `people.name_key` stores it, so a change here needs a migration.
    """
    if not name.isascii():  # zero-width spaces, soft hyphens and direction marks are invisible
        name = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return fold(name)


def fold(text: str) -> str:
    """Without what typing changes: letter case, spacing, curly apostrophes, composed accents."""
    text = text.replace("\u2019", "'")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def printable(text: str) -> str:
    """With control characters, and bytes of a file name that are not UTF-8, written as escapes."""
    unsafe = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], text)


def file_name(name: str, suffix: str) -> str:
    """A file name of its own for each name, which stays inside its folder."""
    return re.sub(r'^\.|[%/\\:*?"<>|]', lambda match: f"%{ord(match[0]):02X}", name) + suffix


def suggestion(typed: str, known: Iterable[str]) -> str:
    """' Did you mean ...?', or nothing."""
    by_fold = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(typed.casefold(), by_fold, n=1)
    return f" Did you mean '{by_fold[close[0]]}'?" if close else ""
