"""Keep text from being run as a formula by whoever opens a table."""

import re

_RISKY = re.compile(r"'*[-=+@\t\r]")


def guarded(text: str) -> str:
    """With an apostrophe first, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _RISKY.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _RISKY.match(text) else text
