"""Check the `lists` and `streams` filters of cameras and receivers against what exists."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from sightlist import names
from sightlist.camera import Camera
from sightlist.config import Site
from sightlist.delivery.receiver import Receiver
from sightlist.errors import SettingsError, StoreError
from sightlist.lists import DEFAULT_LIST
from sightlist.status import FilterError
from sightlist.store.database import Database
from sightlist.store.list_names import read_list_names

_MAX_SUGGESTIONS = 20  # each one compares a name with every known name


class FilterChecker:
    """Checks filters against the lists in the store. Not thread-safe."""

    def __init__(self, open_database: Callable[[], Database], has_guests: bool = False) -> None:
        """The database is opened only for settings that have a `lists` filter."""
        self._open_database, self._has_guests = open_database, has_guests
        self._list_names: list[str] = []
        self._checked: tuple[Site, list[str]] | None = None
        self._errors: list[FilterError] = []

    def find_errors(self, site: Site) -> list[FilterError]:
        """One error for each name in a filter that matches no list or no stream."""
        self._refresh_list_names(site)
        if self._checked != (site, self._list_names):
            self._checked = site, self._list_names
            self._errors = _find_errors(site, self._list_names)
        return self._errors

    def reject_mistyped(self, current: Site, edited: Site) -> None:
        """Raise if an edit leaves a new unmatched name in a filter that also selects less.

        That is how a typo in a filter, or a renamed camera, looks. An unmatched name that drops
        nothing is accepted, and `find_errors` reports it.
        """
        self._refresh_list_names(edited)
        _reject_mistyped(current, edited, self._list_names)

    def _refresh_list_names(self, site: Site) -> None:
        if not (any(c.lists for c in site.streams) or any(r.lists for r in site.receivers)):
            return
        try:
            stored = read_list_names(self._open_database())
        except StoreError:
            if not self._list_names:
                raise
            return  # the run reports the failure, and keeps the lists as they were
        # The default list holds the `--watchlist` people, and is no typo in an empty store.
        self._list_names = [*stored, DEFAULT_LIST] if self._has_guests or not stored else stored


def _find_errors(site: Site, list_names: Collection[str]) -> list[FilterError]:
    stream_names = {name for c in site.streams for name in (c.stream, c.stream.split("/")[0])}
    known_names = {"lists": list_names, "streams": stream_names}
    normalized_names = {key: _normalize(known) for key, known in known_names.items()}
    problems = {"lists": "nobody is on the list", "streams": "no stream is named"}

    @cache
    def describe_problem(key: str, name: str) -> str:
        within_limit = describe_problem.cache_info().currsize < _MAX_SUGGESTIONS
        hint = names.suggestion(name, known_names[key]) if within_limit else ""
        return f"{problems[key]} '{name}'.{hint}"

    errors = []
    for stream, receiver, key, filter_names in _iterate_filters(site):
        unmatched = [n for n in filter_names if names.fold(n) not in normalized_names[key]]
        matches_nothing = len(unmatched) == len(filter_names)
        errors += [
            FilterError(stream, receiver, key, name, matches_nothing, describe_problem(key, name))
            for name in unmatched
        ]
    return errors


def _reject_mistyped(current: Site, edited: Site, list_names: Collection[str]) -> None:
    existing = {(e.stream, e.receiver, e.key, e.name) for e in _find_errors(current, list_names)}
    current_owners, edited_owners = _index_owners(current), _index_owners(edited)
    for error in _find_errors(edited, list_names):
        owner = error.stream, error.receiver
        if (*owner, error.key, error.name) in existing or owner not in current_owners:
            continue
        before, after = current_owners[owner], edited_owners[owner]
        if error.key == "lists":
            dropped = _select_lists(before, list_names) - _select_lists(after, list_names)
        else:
            assert isinstance(before, Receiver)
            assert isinstance(after, Receiver)
            dropped = _find_dropped_streams(before, after, current, edited)
        if dropped:
            raise SettingsError(
                f"{error} Its `{error.key}` would no longer select '{min(dropped)}'."
            )


def _iterate_filters(site: Site) -> Iterator[tuple[str | None, str | None, str, list[str]]]:
    for camera in site.streams:
        yield camera.stream, None, "lists", camera.lists
    for receiver in site.receivers:
        yield None, receiver.name, "lists", receiver.lists
        yield None, receiver.name, "streams", receiver.streams


def _index_owners(site: Site) -> dict[tuple[str | None, str | None], Camera | Receiver]:
    return {
        **{(camera.stream, None): camera for camera in site.streams},
        **{(None, receiver.name): receiver for receiver in site.receivers},
    }


def _normalize(some_names: Iterable[str]) -> set[str]:
    return set(map(names.fold, some_names))


def _select_lists(owner: Camera | Receiver, list_names: Iterable[str]) -> set[str]:
    selected = _normalize(owner.lists)
    return {name for name in list_names if not selected or names.fold(name) in selected}


def _find_dropped_streams(
    before: Receiver, after: Receiver, current: Site, edited: Site
) -> set[str]:
    """Streams of `edited` that only `before` selects. A renamed stream is identified by its URL."""
    old_route, new_route = before.route, after.route
    was_selected = {camera.stream: old_route.covers(camera.stream) for camera in current.streams}
    selected_urls = {camera.url for camera in current.streams if was_selected[camera.stream]}
    return {
        camera.stream
        for camera in edited.streams
        if was_selected.get(camera.stream, camera.url in selected_urls)
        and not new_route.covers(camera.stream)
    }
