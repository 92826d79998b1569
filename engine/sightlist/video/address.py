"""Tell files from cameras, and name a camera without its secrets."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_MISTYPED = re.compile(
    r"""\s*(?: (?:rtsps?|https?)(?::|\W?//|;/) | \w\w+:/ | (?:[^/]*//)?[^/]*:.*@
    | \d+(?:\.\d+){3}(?:[:/]|$) | [\w.-]+:\d+(?:/|$) | .*[?&]\w+= | .*pass(?:word)?= )""",
    re.I | re.X,
)
_CREDENTIAL_PARAMETER = re.compile(
    r"(?:user|pass|pwd|token|auth)[a-z]*=.*?(?=[&;/]|_[a-z]+=|$)", re.I
)


def is_network(url: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", url) is not None


def is_secure(url: str) -> bool:
    return url.startswith(("https://", "rtsps://"))


def is_device(url: str) -> bool:
    return url.startswith(("/dev/video", "/dev/v4l/"))


def is_file(url: str) -> bool:
    return not is_network(url) and not is_device(url)


def check(url: str) -> str:
    """The URL as FFmpeg wants it. Errors never repeat it, as it may hold a password."""
    if "\0" in url:
        raise ValueError("a URL or path cannot contain a NUL character")
    if not is_network(url.strip()):
        if (
            _MISTYPED.match(url)
            and not os.path.lexists(url)
            and not url.startswith(("./", "../", "/", "~"))
        ):
            raise ValueError("a camera's URL starts with rtsp:// or http://, and a file's with ./")
        return url
    url = url.strip()
    scheme, rest = url.split("://", 1)
    if scheme.lower() not in DEFAULT_PORTS:
        raise ValueError(f"{scheme}:// is not supported; use {', '.join(DEFAULT_PORTS)} or a path")
    login, at, place = rest.rpartition("@")
    # In `a:1/b@c`, the host could be `a` or `c`. In `a:x/b@c`, only `c` can be.
    ambiguous = re.search("[/?#]", login) and _has_host(rest)
    if ambiguous or not _has_host(place) or not url.isprintable():
        raise ValueError(
            "cannot tell the host and port of this URL. Give the password as `password` in "
            "streams.yaml or percent-encode it, and write an @ in the path as %40"
        )
    user, colon, password = (unquote_to_bytes(part) for part in login.partition(":"))
    return f"{scheme.lower()}://{escape(user)}{colon.decode()}{escape(password)}{at}{place}"


def escape(login: str | bytes) -> str:
    """A user name or password as part of a URL. FFmpeg has little room, so no more than needed."""
    return quote(login, safe="!$&'()*,;=")


def _has_host(rest: str) -> bool:
    try:
        parts = urlsplit("//" + re.split("[/?#]", rest)[0].rpartition("@")[2])
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def label(url: str) -> str:
    """A camera's `host:port`, or a path. Passwords also hide in a URL's path and query."""
    if not is_network(url):
        return url
    parts = urlsplit(url)
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    return f"{host}:{parts.port or DEFAULT_PORTS[parts.scheme]}"


def default_name(url: str) -> str:
    return label(url) if is_network(url) else Path(url).stem


def compute_path_digest(url: str) -> str:
    """Six hex digits that identify a network URL's path and query, excluding credentials."""
    parts = urlsplit(url)
    resource = _CREDENTIAL_PARAMETER.sub("", f"{parts.path}?{parts.query}")
    return hashlib.sha256(resource.encode()).hexdigest()[:6]
