"""How slow work tells where it is."""

from collections.abc import Callable, Iterator, Sequence

type Progress = Callable[[str, int, int], object]
"""Called with a title, the steps done and the steps in all. It may be called from any thread."""


def quietly(title: str, done: int, total: int) -> None:
    """For callers who show no progress."""


def steps[Item](progress: Progress, title: str, items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(title, done, len(items))
        yield item
