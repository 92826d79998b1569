"""Write a snapshot from the store. It is a process of its own, so that no camera waits for it."""

import os
import shutil
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from sightlist import processes
from sightlist.errors import SightlistError
from sightlist.gallery import snapshot
from sightlist.gallery.compressed import Coder, Compressed
from sightlist.gallery.entries import stored_entries
from sightlist.gallery.snapshot import Header, Snapshot
from sightlist.store.location import Location
from sightlist.store.templates import BATCH, Revision, Templates
from sightlist_export.card import EmbedderCard

_TRAINING_ROWS = 4096


@dataclass(frozen=True)
class Order:
    location: Location
    card: EmbedderCard
    folder: Path
    fresh_within: int
    """If another process has just built one that lacks fewer changes than this, that will do."""


def main() -> None:
    """It answers with an error, or None."""
    parent = processes.parent()
    order: Order = parent.recv()

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.nice(10)
    os.umask(0o077)
    try:
        with snapshot.locked(order.folder, "build"), closing(order.location.open()) as database:
            templates = Templates(database, order.card.identity)
            if not _is_fresh(order, templates):
                _build(order, templates)
        parent.send(None)
    except SightlistError as error:
        parent.send(str(error))
    except OSError as error:
        parent.send(f"{order.folder.parent}: {error.strerror}")


def usable(folder: Path, templates: Templates, fresh_within: int | None) -> Compressed | None:
    """The snapshot, if it is of this store. With a limit, also not hollow, nor that far behind.

    Raises `OSError` or `ValueError` if it is missing or damaged.
    """
    with snapshot.locked(folder):
        (found := Snapshot(folder)).verify()
    revision = Revision(found.header.revision, found.header.nonce)
    if not templates.has_passed(revision):
        return None
    if fresh_within and len(templates.changed(revision.number, fresh_within)[1]) >= fresh_within:
        return None
    (base := Compressed(found)).expire(time.time())
    return None if fresh_within and base.hollow else base


def _is_fresh(order: Order, templates: Templates) -> bool:
    try:
        return usable(order.folder, templates, order.fresh_within) is not None
    except (OSError, ValueError):
        return False


def _build(order: Order, templates: Templates) -> None:
    card, draft = order.card, order.folder.with_suffix(".draft")
    dimensions = order.card.vector_length
    kind, (revision, everyone) = snapshot.row_type(dimensions), templates.changed(None)
    lists: dict[str, int] = {}
    ids, name_ends, left_out = list[int](), list[int](), list[int]()
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        with (
            (draft / snapshot.ROWS).open("wb") as rows,
            (draft / snapshot.NAMES).open("wb") as names,
        ):
            for some in batched(everyone, BATCH):
                found = templates.of(some)
                lacking = set(some) if found.unembedded else found.foreign
                left_out += lacking
                entries = [e for e in stored_entries(found, card) if e.person_id not in lacking]
                records = np.zeros(len(entries), kind)
                for entry in entries:
                    ids.append(entry.person_id or 0)
                    name_ends.append(
                        (name_ends[-1] if name_ends else 0) + names.write(entry.name.encode())
                    )
                if entries:
                    records["list"] = [lists.setdefault(e.list, len(lists) + 1) for e in entries]
                    records["expires"] = [
                        e.expires.timestamp() if e.expires else 0 for e in entries
                    ]
                    records["vector"] = [entry.vector for entry in entries]
                rows.write(records.data)
        centroids = _encode(draft / snapshot.ROWS, dimensions) if ids else []
        header = Header(*revision, dimensions, list(lists), left_out, centroids)
        snapshot.seal(draft, header, ids, name_ends)
        with snapshot.locked(order.folder):
            shutil.rmtree(order.folder, ignore_errors=True)
            draft.rename(order.folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _encode(path: Path, dimensions: int) -> list[float]:
    rows, coder = np.memmap(path, snapshot.row_type(dimensions), "r+"), Coder(dimensions)
    centroids = coder.train(rows["vector"][:: max(len(rows) // _TRAINING_ROWS, 1)])
    for start in range(0, len(rows), BATCH):
        part = rows[start : start + BATCH]
        part["code"] = coder.encode(part["vector"])
    return centroids
