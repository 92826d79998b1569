"""Where a store is: a folder for SQLite, or PostgreSQL's URL."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from sightlist.errors import SettingsError

if TYPE_CHECKING:
    from sightlist.store.database import Database

FILE_NAME = "sightlist.db"
_URL = re.compile(r"(?P<scheme>[a-z][\w+]+):(?=/)/{0,2}(?P<rest>.*)", re.I | re.S)
_PASSWORD = re.compile(r":(?!//)[^?]*(?=@)|password=[^&]*")
_PLACE = re.compile(r"(?:(?P<login>[^?]*)@)?(?P<place>[^?@]*)(?:\?.*)?", re.S)


@dataclass(frozen=True)
class Location:
    label: str
    """It holds no password."""
    folder: Path | None = None
    url: str = field(default="", repr=False)

    @classmethod
    def of(cls, chosen: str | os.PathLike[str] | None) -> "Location":
        """Without a choice, SIGHTLIST_DATA or the user's data folder."""
        text = os.fspath(chosen or os.environ.get("SIGHTLIST_DATA") or "")
        if not (url := _URL.fullmatch(text.strip())):
            folder = Path(text).expanduser() if text else platformdirs.user_data_path("sightlist")
            return cls(str(folder), folder)
        if url["scheme"].lower().partition("+")[0] not in ("postgres", "postgresql"):
            raise SettingsError("The data is a folder, or a URL that starts with postgresql://.")
        if not (parts := _PLACE.fullmatch(url["rest"])):
            raise SettingsError(
                "Cannot tell the host of the database. Percent-encode its password."
            )
        return cls(f"postgresql://{parts['place']}", url=f"postgresql+psycopg://{url['rest']}")

    @property
    def key(self) -> str:
        """For the name of its cache."""
        place = os.fsencode(self.folder.resolve() if self.folder else _PASSWORD.sub("", self.url))
        return hashlib.sha256(place).hexdigest()[:16]

    def exists(self) -> bool:
        """False only if opening it would create a file."""
        # Before Python 3.14, `Path.exists` raises for a directory that cannot be searched.
        return not self.folder or os.path.exists(self.folder / FILE_NAME)  # noqa: PTH110

    def open(self) -> "Database":
        if self.folder:
            from sightlist.store.sqlite_database import SqliteDatabase

            return SqliteDatabase(self)
        from sightlist.store.postgres_database import PostgresDatabase

        return PostgresDatabase(self)
