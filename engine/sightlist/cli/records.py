"""Commands for what the store has on record."""

from pathlib import Path
from typing import Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import count, say, show, show_json, show_table
from sightlist.cli.people import local_time
from sightlist.cli.people_options import select_person


def hits(
    common: Common,
    person: Annotated[str | None, typer.Option(help="Only those of this name.")] = None,
    person_id: Annotated[
        int | None, typer.Option(metavar="ID", help="Only those of the person with this id.")
    ] = None,
    stream: Annotated[str | None, typer.Option(help="Only this stream's.")] = None,
    list_name: Annotated[str | None, typer.Option("--list", help="Only this list's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="At most so many.")] = 100,
    snapshots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each matched face here, as <id>.jpg.")
    ] = None,
) -> None:
    """Stored hits, newest first."""
    reference = select_person(person, person_id, "--person or --person-id")
    with common.open() as sightlist:
        found = sightlist.hits(person=reference, stream=stream, list=list_name, limit=limit)
        if snapshots:
            sightlist.export_snapshots(found, snapshots)
    if not found:
        say("No hits.")
    elif common.json:
        for hit in found:
            show_json(hit)
    else:
        rows = (
            (
                local_time(h.time),
                h.person,
                h.person_id or "",
                h.stream,
                f"{h.score:.2f}",
                f"{h.last_offset - h.offset:.0f} s",
                h.review,
                h.id,
            )
            for h in found
        )
        show_table(
            ("Time", "Person", "Person id", "Stream", "Score", "Stayed", "Review", "Id"), rows
        )


def log(
    common: Common,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="At most so many.")] = 100,
) -> None:
    """The audit log, newest first: who enrolled, searched, reviewed, exported or erased."""
    with common.open() as sightlist:
        entries = sightlist.log(limit)
    if not entries:
        say("The log is empty.")
    elif common.json:
        for entry in entries:
            show_json(entry)
    else:
        rows = (
            (local_time(e.time), e.actor, e.action, " ".join(map(str, e.people)), e.detail or "")
            for e in entries
        )
        show_table(("Time", "Who", "Action", "People's ids", "Detail"), rows)


def retention(
    common: Common,
    days: Annotated[int | None, typer.Argument(help="Keep hits for so long from now on.")] = None,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Finish the erasures of a large store now.")
    ] = False,
) -> None:
    """Show or set for how many days hits are kept, and erase what is older."""
    with common.open() as sightlist:
        days = sightlist.retention(days, rewrite=rewrite)
    if common.json:
        show_json(days=days)
    else:
        show(f"Hits and their pictures are kept for {count(days, 'day')}.")
