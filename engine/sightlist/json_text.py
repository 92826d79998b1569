"""Results and events as JSON."""

import json
from datetime import datetime


def to_json(values: object) -> str:
    return json.dumps(values, default=_plain)


def _plain(value: object) -> str:
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else str(value)
