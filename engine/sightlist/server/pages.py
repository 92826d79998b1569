"""The console's files. The login page carries its own style and script, as nothing else is open."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

from starlette.responses import HTMLResponse, Response

from sightlist.errors import NotFoundError

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {
    path.name: path.read_text("utf-8")
    for path in Path(__file__).with_name("console").iterdir()
    if path.suffix in _TYPES
}


def _hash(name: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_FILES[name].encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; script-src 'self' {_hash('login.js')}; "
    f"style-src 'self' {_hash('base.css')}; img-src 'self' data: blob:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_LOGIN = (
    _FILES["login.html"]
    .replace("<style></style>", f"<style>{_FILES['base.css']}</style>")
    .replace("<script></script>", f"<script>{_FILES['login.js']}</script>")
)


def login(status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return HTMLResponse(_LOGIN, status, headers)


def file(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("The console has no such file.")
    return Response(_FILES[name], media_type=_TYPES[Path(name).suffix])
