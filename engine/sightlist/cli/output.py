"""Results go to stdout; progress and messages go to stderr. Users' text is never markup."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from sightlist.json_text import to_json
from sightlist.names import printable

_FOLDED_ROWS = 1000
_result_stream: ContextVar[IO[str]] = ContextVar("result_stream")


class _StderrConsole(Console):
    def on_broken_pipe(self) -> None:
        """Discard further messages. Rich's default is to exit the process."""
        discard_output(self.file)


console = _StderrConsole(stderr=True, highlight=False, markup=False, emoji=False)


def discard_output(stream: IO[str]) -> None:
    """Redirect `stream` to the null device, so that later writes and the final flush succeed."""
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


def get_result_stream() -> IO[str]:
    return _result_stream.get(sys.stdout)


@contextmanager
def reserve_stdout() -> Iterator[None]:
    """Send all output but that of `show` to stderr. Ray prints a node's death to `sys.stdout`."""
    token = _result_stream.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _result_stream.reset(token)


def say(text: str, style: str = "") -> None:
    with suppress(OSError):  # a log on a full disk must not end a run
        console.print(Text(printable(text), style), soft_wrap=True)


def show(line: str) -> None:
    """One line of results."""
    if console.is_terminal and sys.__stdout__ and sys.__stdout__.isatty():
        say(line)  # the same screen: keep it clear of the progress bar
    else:
        print(printable(line), file=get_result_stream(), flush=True)


def show_json(result: Any = None, **first: object) -> None:
    show(to_json(first | (asdict(result) if result else {})))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal, a short one is folded to fit. That takes half a millisecond a row."""
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    if sys.stdout.isatty() and len(texts) <= _FOLDED_ROWS:
        table = Table(box=None, pad_edge=False, show_header=any(headings))
        for heading in headings:
            table.add_column(heading, overflow="fold")
        for row in texts:
            table.add_row(*map(Text, row))
        Console().print(table)
    else:
        sys.stdout.writelines(_aligned([headings, *texts] if any(headings) else texts))
        sys.stdout.flush()


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    lines = [
        line for row in rows for line in zip_longest(*(c.split("\n") for c in row), fillvalue="")
    ]
    columns = []
    for cells in zip(*lines, strict=True):
        widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        widest = max(widths)
        columns.append([c + " " * (widest - w) for c, w in zip(cells, widths, strict=True)])
    return ("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def format_person(name: str, person_id: int | None) -> str:
    """The id tells namesakes apart. A `--watchlist` person has none."""
    return name if person_id is None else f"{name} (id {person_id})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def bar(*columns: Any) -> Progress:
    """Shown on a terminal only, and gone when done."""
    return Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )


@contextmanager
def file_progress[Result](
    title: str, each: Callable[[Result], object]
) -> Iterator[Callable[[Result, int], None]]:
    """The API's `progress` callback, which draws a bar and passes each result on."""
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with bar(*columns) as progress:
        task = progress.add_task(title, total=None)

        def advance(result: Result, total: int) -> None:
            progress.update(task, total=total, advance=1)
            each(result)

        yield advance


@contextmanager
def step_progress() -> Iterator[Callable[[str, int, int], None]]:
    """The API's `progress` callback for work in titled stages."""
    with bar(
        TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    ) as progress:
        task = progress.add_task("Starting", total=None)
        yield lambda title, done, total: progress.update(
            task, description=title, completed=done, total=total
        )


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            say(f"Error: {record.getMessage()}", "red")
        elif record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", "yellow")
        else:
            say(record.getMessage())
