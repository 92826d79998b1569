"""A link to the moment of a hit in the user's own recorder."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlsplit

_PLACEHOLDER = re.compile(r"\{(stream|epoch|epoch_ms|utc|local)([+-]\d{1,5})?(?::([^{}]*))?\}")


def check(template: str) -> str:
    if re.search("[{}]", _PLACEHOLDER.sub("", template := template.strip())):
        raise ValueError("the placeholders are {stream}, {epoch}, {epoch_ms}, {utc} and {local}")
    parts = urlsplit(link(template, "stream", datetime.now(UTC)))
    if parts.scheme not in ("http", "https", "rtsp", "rtsps") or not parts.netloc:
        raise ValueError("it starts with http://, https:// or rtsp://")
    if "@" in parts.netloc:
        raise ValueError("it is stored and sent with each hit, so it cannot hold a password")
    return template


def link(template: str, stream: str, time: datetime) -> str:
    def value(match: re.Match[str]) -> str:
        name, shift, form = match.groups()
        when = time + timedelta(seconds=int(shift or 0))
        values = {
            "stream": stream,
            "epoch": str(int(when.timestamp())),
            "epoch_ms": str(int(when.timestamp() * 1000)),
            "utc": when.strftime(form or "%Y-%m-%dT%H:%M:%SZ"),
            "local": when.astimezone().strftime(form or "%Y-%m-%dT%H:%M:%S"),
        }
        return quote(values[name], safe="")

    return _PLACEHOLDER.sub(value, template)
