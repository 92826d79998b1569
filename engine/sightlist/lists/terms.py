"""The terms on which someone is listed, from what a user typed."""

import re
from collections.abc import Iterable
from datetime import date

from sightlist import names
from sightlist.errors import InputError
from sightlist.lists import DEFAULT_LIST, DateOrder
from sightlist.lists.expiry import expiry
from sightlist.results import Terms

MAX_REASON = 2000
_LIST_SEPARATOR = re.compile(r"[,;|、،]")
_LIST_CONJUNCTION = re.compile(r"[/&+\n]| and ")


class TermsReader:
    """A list keeps its first spelling, so that `staff` does not start a second beside `Staff`."""

    def __init__(self, lists: Iterable[str], date_order: DateOrder | None = None) -> None:
        self._lists = {names.fold(name): name for name in (DEFAULT_LIST, *lists)}
        self._order = date_order

    def add_list(self, list_name: str) -> None:
        """Accept `list_name` as an existing list, whatever characters it has."""
        self._lists.setdefault(names.fold(list_name), list_name)

    def is_several_lists(self, text: str) -> bool:
        """Whether `text` enumerates lists, as `Barred, VIP` does, and no list has that name."""
        if names.fold(text) in self._lists:
            return False
        parts = _LIST_CONJUNCTION.split(text.strip())
        has_only_known_parts = all(names.fold(part) in self._lists for part in parts)
        return has_only_known_parts or bool(_LIST_SEPARATOR.search(names.fold(text)))

    def read(
        self,
        list_name: str | None,
        reason: str | None,
        expires: date | str | None,
        default_order: DateOrder | None = None,
    ) -> Terms:
        """What is None is left out. `default_order` applies if the reader has no date order."""
        terms = Terms()
        if list_name is not None:
            try:
                cleaned_name = names.clean(" ".join(list_name.split()))
            except ValueError as error:
                raise InputError(f"the list: {error}") from None
            if self.is_several_lists(list_name):
                raise InputError(
                    f"the list '{cleaned_name}' names several lists, but a person is on one; "
                    "keep one name, without commas, semicolons or bars"
                )
            key = names.fold(cleaned_name)
            spelling = self._lists.get(key.rstrip("."), cleaned_name)  # `Barred.` joins `Barred`
            terms["list"] = self._lists.setdefault(key, spelling)
        if reason is not None:
            terms["reason"] = names.printable(" ".join(reason.split())) or None
            if len(terms["reason"] or "") > MAX_REASON:
                raise InputError(f"a reason has at most {MAX_REASON:,} characters")
        if expires is not None:
            terms["expires"] = expiry(expires, self._order or default_order)
        return terms
