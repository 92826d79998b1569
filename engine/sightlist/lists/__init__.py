"""The list as people keep it: terms, dates and spreadsheets."""

from typing import Literal

type DateOrder = Literal["dmy", "mdy", "ymd"]
type ConflictPolicy = Literal["refuse", "update", "add", "namesake"]
"""What enrollment does when a listed person has the name, but another face or other terms."""
DEFAULT_LIST = "default"
