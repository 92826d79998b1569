"""The Python API. The command line is a thin layer over it."""

from sightlist.api.people import PeopleApi
from sightlist.api.queries import QueriesApi
from sightlist.api.records import RecordsApi
from sightlist.api.tuning import TuningApi
from sightlist.api.watching import WatchingApi


class Sightlist(PeopleApi, WatchingApi, RecordsApi, QueriesApi, TuningApi):
    """A list of people and the models to find them. Safe to share between threads.

    Models and the database are opened on first use. The arguments are the command line's common
    options, and default in the same way.
    """
