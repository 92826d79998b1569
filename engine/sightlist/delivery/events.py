"""What receivers and the live event stream are sent."""

import uuid
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime, timedelta
from typing import Literal

from sightlist.json_text import to_json
from sightlist.results import Hit, StoredHit

LATE = timedelta(seconds=10)

type FaultKind = Literal[
    "camera", "overload", "damage", "store", "disk", "config", "filter", "gpu", "receiver",
    "false_alerts",
]  # fmt: skip


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    stream: str | None
    active: bool
    """False when it is over."""
    detail: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


type Event = Hit | Fault


def message(event: Event, **extra: object) -> str:
    """As JSON, for sending at this moment."""
    now = datetime.now(UTC)
    kind, shape = ("hit", Hit) if isinstance(event, Hit) else ("fault", Fault)
    values = asdict(event)
    own = {column.name: values[column.name] for column in fields(shape)}
    if isinstance(event, Hit):  # someone may have judged it while it waited
        own["review"] = event.review if isinstance(event, StoredHit) else "pending"
    return to_json({"type": kind, **own, "sent": now, "late": now - event.time > LATE, **extra})
