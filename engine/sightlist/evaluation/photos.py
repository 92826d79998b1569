"""Find a data set's files, and put them through the engine a few at a time."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sightlist.api import Sightlist
from sightlist.errors import InputError
from sightlist.pipeline import enrolment, queries
from sightlist.pipeline.engine import Engine
from sightlist.pipeline.media import Subject
from sightlist_export.progress import Progress


def labelled_files(folder: Path) -> dict[str, list[Path]]:
    """Each person's photos and clips, as `enroll` reads the folder."""
    require([folder])
    people = enrolment.by_person(enrolment.applicants([folder], None))
    if not people:
        raise InputError(f"No photo or clip in {folder}.")
    return people


def require(paths: Iterable[Path]) -> None:
    """Fail before slow work, not in the middle of it."""
    missing = (path for path in paths if not path.exists())
    if first := next(missing, None):
        more = f" Other files missing: {rest:,}." if (rest := sum(1 for _ in missing)) else ""
        raise InputError(f"{first}: No such file or directory.{more}")


def each[Item, Result](
    sightlist: Sightlist,
    job: Callable[[Engine, Item], Coroutine[Any, Any, Result]],
    items: Sequence[Item],
    title: str,
    progress: Progress,
) -> Iterator[Result]:
    """The results in order. None is kept, so memory does not grow with the data set."""
    runtime = sightlist.runtime
    for done, result in enumerate(runtime.each(partial(job, runtime.engine), items), 1):
        progress(title, done, len(items))
        yield result


def subjects(
    sightlist: Sightlist, paths: Sequence[Path], progress: Progress
) -> Iterator[Subject | InputError]:
    """The person in each file as enrolment takes them, or its reason for refusing."""
    return each(sightlist, queries.portrait, paths, "Embedding", progress)
