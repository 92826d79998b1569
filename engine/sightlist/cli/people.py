"""Commands for the list."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sightlist.cli.common import Common, with_common
from sightlist.cli.output import (
    count,
    file_progress,
    format_person,
    say,
    show,
    show_json,
    show_table,
    step_progress,
)
from sightlist.cli.people_options import (
    ConflictOption,
    DateOrderOption,
    ExpiresOption,
    IdsOption,
    ListOption,
    NamesArgument,
    ReasonOption,
    select_people,
    select_person,
)

if TYPE_CHECKING:
    from sightlist.results import Enrolment, ImportedRow, Person

log = logging.getLogger(__name__)
app = typer.Typer(no_args_is_help=True, help="List, edit, import, export, audit or remove people.")

_POORLY_SEPARATED = (
    "the model separates faces like this one poorly (as with small children), so this person "
    "will be missed more often"
)
_DOUBTS = {
    "same_person": "{person} and {other} are probably one person (score {score:.2f})",
    "look_alike": "{person} and {other} can be taken for each other (score {score:.2f})",
    "unlike_own": "{person}: {source} is unlike their other files (score {score:.2f})",
    "unrecognizable": "{person}: {source} carries no usable identity, and is not matched",
    "poor_photos": "{person} has only poor pictures",
    "poorly_separated": f"{{person}}: {_POORLY_SEPARATED}",
}


def enroll(
    common: Common,
    paths: Annotated[
        list[Path], typer.Argument(help="Photos, clips, or folders of Name.jpg or Name/.")
    ],
    name: Annotated[str | None, typer.Option(help="All the files are of this person.")] = None,
    person_id: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="Add the files to this listed person.")
    ] = None,
    list_name: ListOption = None,
    reason: ReasonOption = None,
    expires: ExpiresOption = None,
    date_order: DateOrderOption = None,
    on_conflict: ConflictOption = "refuse",
) -> None:
    """Put people on the list. Good files are kept when others are refused."""

    def report(result: "Enrolment") -> None:
        _report(common, result, result.source, result.source)

    with common.open() as sightlist, file_progress("Enrolling", report) as progress:
        results = sightlist.enroll(
            *paths,
            name=name,
            person_id=person_id,
            on_conflict=on_conflict,
            list=list_name,
            reason=reason,
            expires=expires,
            date_order=date_order,
            progress=progress,
        )
    if len(results) > 1:
        say(_tally(results, "file"))
    _exit_on_errors(results)


@app.command("list")
@with_common
def list_people(common: Common) -> None:
    """Everyone on the list."""
    with common.open() as sightlist:
        people = sightlist.people()
    if not people:
        say("The list is empty. Add people with `sightlist enroll FOLDER`.")
    else:
        _show_people(common, people)


@app.command("show")
@with_common
def show_person(
    common: Common,
    name: Annotated[str | None, typer.Argument(show_default=False)] = None,
    person_id: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="Select a person by id, not by name.")
    ] = None,
) -> None:
    """One person's list, reason, expiry, files and number of hits."""
    if (reference := select_person(name, person_id, "NAME or --id")) is None:
        raise typer.BadParameter("give a NAME or --id")
    with common.open() as sightlist:
        person = sightlist.person(reference)
    if common.json:
        show_json(person)
        return
    rows = [
        ("Name", person.name),
        ("Id", person.id),
        ("List", person.list),
        ("Reason", person.reason or ""),
        ("Expires", _expiry(person)),
        ("Enrolled", local_time(person.enrolled)),
        ("Files", "\n".join(person.sources)),
        ("Hits", person.hits),
    ]
    show_table(("", ""), rows)


@app.command()
@with_common
def edit(
    common: Common,
    names: NamesArgument = None,
    person_ids: IdsOption = None,
    new_name: Annotated[
        str | None,
        typer.Option("--name", metavar="NEW", help="Rename one person, in their hits too."),
    ] = None,
    list_name: ListOption = None,
    reason: ReasonOption = None,
    expires: ExpiresOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Change people's name, list, reason or expiry."""
    references = select_people(names, person_ids)
    with common.open() as sightlist:
        people = sightlist.edit(
            *references,
            name=new_name,
            list=list_name,
            reason=reason,
            expires=expires,
            date_order=date_order,
        )
    _show_people(common, people)


@app.command("import-embeddings")
@with_common
def import_embeddings(
    common: Common,
    file: Annotated[Path, typer.Argument(help="An .npz file with `names` and `embeddings`.")],
    list_name: ListOption = None,
    reason: ReasonOption = None,
    expires: ExpiresOption = None,
    date_order: DateOrderOption = None,
    on_conflict: ConflictOption = "refuse",
) -> None:
    """Add people from embeddings that this embedder made elsewhere. Run it again to resume."""
    with common.open() as sightlist, step_progress() as progress:
        added = sightlist.import_embeddings(
            file,
            on_conflict=on_conflict,
            list=list_name,
            reason=reason,
            expires=expires,
            date_order=date_order,
            progress=progress,
        )
    if common.json:
        show_json(file=str(file), added=added)
    else:
        show(f"imported  {file}  ({count(added, 'new embedding')})")


@app.command("import")
@with_common
def import_people(
    common: Common,
    file: Annotated[
        Path,
        typer.Argument(help="CSV or XLSX, with the columns name, photo, list, reason, expiry."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    date_order: DateOrderOption = None,
    on_conflict: ConflictOption = "refuse",
    ignore_columns: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore-column",
            metavar="HEADING",
            help="This column of dates is not the expiry. Repeatable.",
        ),
    ] = None,
) -> None:
    """Enrol from a spreadsheet. Good rows are kept when others are refused."""
    from sightlist.tables.rows import place

    def report(result: "ImportedRow") -> None:
        where, terms = place(result.row, result.sheet), result.terms
        details = [where, result.source]
        if "list" in terms:
            details.append(f"list {terms['list']}")
        if expires := terms.get("expires"):
            details.append(f"until {local_time(expires)}")
        _report(common, result, f"{file}, {where}", "; ".join(filter(None, details)))

    title = "Checking" if dry_run else "Importing"
    with common.open() as sightlist, file_progress(title, report) as progress:
        results = sightlist.import_people(
            file,
            dry_run=dry_run,
            date_order=date_order,
            on_conflict=on_conflict,
            ignore_columns=ignore_columns or (),
            progress=progress,
        )
    note = " This was a dry run: nothing was stored." if dry_run else ""
    say(_tally(results, "row") + note)
    _exit_on_errors(results)


@app.command("export")
@with_common
def export_people(
    common: Common, file: Annotated[Path, typer.Argument(help="A new .csv or .xlsx file.")]
) -> None:
    """Write the list as a spreadsheet, with a folder of face crops beside it."""
    with common.open() as sightlist:
        done = sightlist.export_people(file)
    if common.json:
        show_json(done)
    else:
        show(f"exported  {done.table}  ({count(done.photos, 'photo')} in {done.folder})")


@app.command()
@with_common
def audit(common: Common) -> None:
    """Find one person under two names, look-alikes, and wrong or poor photos."""
    with common.open() as sightlist:
        doubts = sightlist.audit()
    if not doubts:
        say("Nothing doubtful was found.")
    for doubt in doubts:
        if common.json:
            show_json(doubt)
        else:
            person = _label_person(doubt.person, doubt.person_id)
            other = _label_person(doubt.other, doubt.other_id)
            show(_DOUBTS[doubt.kind].format_map(vars(doubt) | {"person": person, "other": other}))


@app.command()
@with_common
def remove(common: Common, names: NamesArgument = None, person_ids: IdsOption = None) -> None:
    """Erase people with their crops, embeddings, hits and snapshots."""
    references = select_people(names, person_ids)
    with common.open() as sightlist:
        sightlist.remove(*references)
    for reference in references:
        is_name = isinstance(reference, str)
        if common.json:
            show_json(None, **{"name" if is_name else "id": reference}, status="removed")
        else:
            show(f"removed  {'' if is_name else 'id '}{reference}")


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def _label_person(name: str | None, person_id: int | None) -> str | None:
    return name if person_id is None else f"{name} (id {person_id})"


def _expiry(person: "Person") -> str:
    if person.expires is None:
        return "never"
    return local_time(person.expires) + (" (expired)" if person.expired else "")


def _show_people(common: Common, people: Sequence["Person"]) -> None:
    if common.json:
        for person in people:
            show_json(person)
        return
    rows = (
        (
            p.name,
            p.id,
            p.list,
            len(p.sources),
            p.hits,
            local_time(p.enrolled),
            _expiry(p),
            p.reason or "",
        )
        for p in people
    )
    show_table(("Name", "Id", "List", "Files", "Hits", "Enrolled", "Expires", "Reason"), rows)


def _report(common: Common, result: "Enrolment", where: str, details: str) -> None:
    from sightlist.models.quality import GOOD

    if common.json:
        show_json(result)
    elif not result.reason:
        show(f"{result.status:9}  {format_person(result.name, result.person_id)}  ({details})")
    if result.quality is not None and result.quality < GOOD:
        log.warning("%s: a poor picture, so this person will be missed more often.", where)
    if result.poorly_separated and result.quality is not None:
        log.warning("%s: %s.", where, _POORLY_SEPARATED)
    if result.read_error:
        log.error("%s: %s. Only the rest was examined.", where, result.read_error)
    if result.reason:
        level = logging.ERROR if result.status == "refused" else logging.WARNING
        log.log(level, "%s: %s", where, result.reason)


def _tally(results: Sequence["Enrolment"], noun: str) -> str:
    tally = Counter(result.status for result in results)
    parts = ", ".join(f"{number:,} {status}" for status, number in tally.items())
    return f"{count(len(results), noun)}: {parts}."


def _exit_on_errors(results: Sequence["Enrolment"]) -> None:
    if any(result.status == "refused" or result.read_error for result in results):
        raise typer.Exit(1)
