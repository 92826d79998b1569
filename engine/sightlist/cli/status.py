"""Follow a run from the terminal: a live status line, and a clean stop on Ctrl-C or SIGTERM."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from rich.progress import ProgressColumn, SpinnerColumn, Task
from rich.text import Text

from sightlist.cli.output import bar, count

if TYPE_CHECKING:
    from sightlist.pipeline.run import Watch
    from sightlist.results import Hit
    from sightlist.status import Summary

_DRAIN_SECONDS = 4.7


class _Status(ProgressColumn):
    def __init__(self, watch: "Watch") -> None:
        super().__init__()
        self._watch = watch

    def render(self, task: Task) -> Text:
        summary = self._watch.summary
        states = Counter(stream.state for stream in summary.streams)
        parts = [
            ", ".join(f"{number} {state}" for state, number in states.items()),
            totals(summary),
        ]
        if length := sum(stream.duration or 0 for stream in summary.streams):
            share = sum(s.offset for s in summary.streams if s.duration) / length
            started = 1 - states["waiting"] / len(summary.streams)
            parts.append(f"{min(share * started, 1):.0%}")
        return Text(" | ".join(parts), no_wrap=True)


def totals(summary: "Summary") -> str:
    speed = summary.frames / max(summary.seconds, 1e-3)
    dropped = f", {summary.dropped:,} dropped" if summary.dropped else ""
    return (
        f"{count(summary.hits, 'hit')}, {summary.frames:,} frames at {speed:,.0f} a second{dropped}"
    )


def _give_up() -> None:
    with suppress(OSError):
        os.write(2, b"Error: the run did not stop in time, and was cut short.\n")
    os._exit(1)


def follow(watch: "Watch", each: Callable[["Hit"], object]) -> bool:
    """Pass on each hit until the run ends. False if a signal ended it; a second one kills."""
    signals, finished = (signal.SIGINT, signal.SIGTERM), True

    def stop(cause: int, _: object) -> None:
        nonlocal finished
        finished = False
        if cause == signal.SIGTERM:  # even if a disk or a driver hangs
            deadline = threading.Timer(_DRAIN_SECONDS, _give_up)
            deadline.daemon = True
            deadline.start()
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        watch.stop()

    earlier = [signal.signal(number, stop) for number in signals]
    try:
        with bar(SpinnerColumn(), _Status(watch)) as progress:
            progress.add_task("")
            for hit in watch:
                each(hit)
    finally:
        for number, handler in zip(signals, earlier, strict=True):
            signal.signal(number, handler)
    return finished
