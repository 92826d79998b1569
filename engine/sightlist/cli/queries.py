"""Commands that answer a question about photos or clips."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import count, file_progress, format_person, show, show_json
from sightlist.errors import NoFaceError
from sightlist.options import MIN_SCORE

if TYPE_CHECKING:
    from sightlist.results import Detection, Identification, IdentifiedFace

log = logging.getLogger(__name__)

Thorough = Annotated[
    bool, typer.Option("--thorough", help="Search at more scales, for tiny faces and close-ups.")
]


class _Faults:
    """A faceless image in a folder is a warning. Anything else fails the command at its end."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._named = set(map(str, paths))
        self._failed = False

    def note(self, result: "Detection | Identification") -> None:
        if result.error:
            mild = isinstance(result.error, NoFaceError) and result.source not in self._named
            log.log(
                logging.WARNING if mild else logging.ERROR, "%s: %s", result.source, result.error
            )
            self._failed |= not mild

    def exit(self) -> None:
        raise typer.Exit(int(self._failed))


def identify(
    common: Common,
    paths: Annotated[list[Path], typer.Argument(help="Photos, folders or clips.")],
    thorough: Thorough = False,
) -> None:
    """Search the list for every face."""
    faults = _Faults(paths)

    def report(result: "Identification") -> None:
        faults.note(result)
        for face in result.faces:
            if common.json:
                show_json(face)
            else:
                show(_describe(face))

    with common.open() as sightlist, file_progress("Identifying", report) as progress:
        sightlist.identify(*paths, thorough=thorough, progress=progress)
    faults.exit()


def verify(
    common: Common,
    a: Annotated[Path, typer.Argument(help="A photo, folder or clip of one person.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
) -> None:
    """Tell whether A and B are of the same person."""
    with common.open() as sightlist:
        result = sightlist.verify(a, b)
    if common.json:
        show_json(result)
    else:
        verdict = "same person" if result.same else "different people"
        show(f"{verdict}  score {result.score:.2f}, threshold {result.threshold:.2f}")
    raise typer.Exit(int(bool(result.errors)))


def detect(
    common: Common,
    paths: Annotated[list[Path], typer.Argument(help="Photos or folders.")],
    thorough: Thorough = False,
    min_score: Annotated[
        float, typer.Option(metavar="S", help="The lowest detection score to report.")
    ] = MIN_SCORE,
) -> None:
    """Find faces, without naming them."""
    faults = _Faults(paths)

    def report(result: "Detection") -> None:
        faults.note(result)
        if result.error and not isinstance(result.error, NoFaceError):
            return
        if common.json:
            show_json(result)
        elif result.faces:
            show(f"{result.source}: {count(len(result.faces), 'face')}")
            for face in result.faces:
                show(f"  {_place(face.box)}  score {face.score:.2f}")

    with common.open() as sightlist, file_progress("Detecting", report) as progress:
        sightlist.detect(*paths, thorough=thorough, min_score=min_score, progress=progress)
    faults.exit()


def _describe(face: "IdentifiedFace") -> str:
    if face.person:
        who = format_person(face.person, face.candidates[0].person_id)
    else:
        who = "stranger" if face.usable else "too poor to judge"
    when = f" at {face.offset:.1f} s" if face.frame else ""
    scores = f"score {face.score:.2f}, threshold {face.threshold:.2f}"
    return f"{face.source}{when}  {_place(face.box)}  {who}  {scores}"


def _place(box: Sequence[float]) -> str:
    return "[{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(*box)
