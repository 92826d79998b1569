"""Parameters that the commands for people share."""

from typing import Annotated

import typer

from sightlist.lists import DEFAULT_LIST, ConflictPolicy, DateOrder

ListOption = Annotated[
    str | None,
    typer.Option("--list", metavar="NAME", help=f"Their list; at first '{DEFAULT_LIST}'."),
]
ReasonOption = Annotated[str | None, typer.Option(help="Why they are listed.")]
ExpiresOption = Annotated[
    str | None,
    typer.Option(metavar="DATE", help="The last day or moment to match them, or 'never'."),
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(help="How to read a date like 01/02/2030.")
]
ConflictOption = Annotated[
    ConflictPolicy,
    typer.Option(
        metavar="POLICY",
        help="If a listed person has the name, but another face, list, reason or expiry: refuse; "
        "update their entry if the face matches; add the file anyway; or enroll a namesake.",
    ),
]
NamesArgument = Annotated[list[str] | None, typer.Argument(show_default=False)]
IdsOption = Annotated[
    list[int] | None,
    typer.Option("--id", metavar="ID", help="Select a person by id, not by name. Repeatable."),
]


def select_person(name: str | None, person_id: int | None, parameters: str) -> str | int | None:
    """Return the one of `name` and `person_id` that is set. `parameters` names them in errors."""
    if name is not None and person_id is not None:
        raise typer.BadParameter(f"give {parameters}, not both")
    return person_id if name is None else name


def select_people(names: list[str] | None, person_ids: list[int] | None) -> list[str | int]:
    if names and person_ids:  # `NAME --id 7` could mean one person or two
        raise typer.BadParameter("give NAMES or --id, not both")
    if not (names or person_ids):
        raise typer.BadParameter("give NAMES or --id")
    return [*(names or ()), *(person_ids or ())]
