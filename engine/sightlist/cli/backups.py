"""Commands for the store as a whole."""

from pathlib import Path
from typing import Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import say, show, show_json


def backup(common: Common, file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the list, hits and calibrations to one file. A watch may be running."""
    with common.open() as sightlist:
        sightlist.backup(file)
    if common.json:
        show_json(file=str(file), bytes=file.stat().st_size)
    else:
        show(f"backed up  {file}  ({file.stat().st_size / 1e6:,.1f} MB)")


def restore(
    common: Common,
    file: Annotated[Path, typer.Argument(help="From `sightlist backup`.")],
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace the list and hits of a store that is not empty."),
    ] = False,
) -> None:
    """Restore a backup. Erasures, revoked access, the retention and the audit log stay."""
    with common.open() as sightlist:
        rows = sightlist.restore(file, replace=replace)
    if common.json:
        show_json(file=str(file), rows=rows)
    else:
        show(f"restored  {file}  (people: {rows['people']:,}, hits: {rows['hits']:,})")


def migrate(
    common: Common,
    url: Annotated[str, typer.Argument(help="postgresql://user@host/name, which must be empty.")],
) -> None:
    """Copy this site into PostgreSQL. Stop every watch first."""
    with common.open() as sightlist:
        rows = sightlist.migrate(url)
    if common.json:
        show_json(rows=rows)
    else:
        show(f"migrated  (people: {rows['people']:,}, hits: {rows['hits']:,})")
    say("Give the URL as --data from now on. Then delete the old store, which erasure will miss.")
