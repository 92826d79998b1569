"""Before any route: authentication, CSRF, and limits on bodies. After it: protective headers."""

import asyncio
import hmac
import re

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sightlist.errors import StoreError
from sightlist.server import pages
from sightlist.server.access import CSRF_HEADER, Caller, recognise
from sightlist.store.accounts import Accounts
from sightlist.store.audit_log import acting

OPEN = {"/healthz", "/login"}
MAX_BODY, MAX_UPLOAD = 200_000, 100_000_000
_UPLOADS_IN_MEMORY = 500_000_000
_UPLOADS = re.compile(r"/api/v1/(identify|verify|people|people/\d+/photos)")
_READS = {"GET", "HEAD"}
_SILENT_CLIENT = 60
_HEADERS = {
    "content-security-policy": pages.POLICY,
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, accounts: Accounts) -> None:
        self._app, self._accounts = app, accounts
        self._uploading = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, caller = HTTPConnection(scope), None
        try:
            if scope["path"] not in OPEN:
                caller = await asyncio.to_thread(recognise, self._accounts, request)
                if caller is None:
                    await _unauthenticated(request)(scope, receive, protected)
                    return
                request.state.caller = caller
                acting.set(caller.actor)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise HTTPException(422, "No name or id has a NUL character.")
            if scope["method"] not in _READS:
                _require_own_page(request, caller)
            await self._within_limits(request, caller, receive, protected)
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, protected)
        except StoreError:
            await JSONResponse({"detail": "The store cannot be read."}, 503)(
                scope, receive, protected
            )

    async def _within_limits(
        self, request: HTTPConnection, caller: Caller | None, receive: Receive, send: Send
    ) -> None:
        limit, scope, received, complete = MAX_BODY, request.scope, 0, False
        if caller and scope["method"] == "POST" and _UPLOADS.fullmatch(scope["path"]):
            caller.require("operator")  # before the body is taken in
            limit = MAX_UPLOAD
        too_large = HTTPException(413, f"A request can have up to {limit / 1e6:g} MB.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large

        async def counted() -> Message:
            nonlocal received, complete
            try:
                async with asyncio.timeout(None if complete else _SILENT_CLIENT):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The rest of the request did not come.") from None
            size, complete = len(message.get("body", b"")), not message.get("more_body")
            received, self._uploading = received + size, self._uploading + size
            if received > limit:
                raise too_large
            if received > MAX_BODY and self._uploading > _UPLOADS_IN_MEMORY:
                raise HTTPException(429, "Too much is being uploaded.", {"Retry-After": "5"})
            return message

        try:
            await self._app(scope, counted, send)
        finally:
            self._uploading -= received


def _unauthenticated(request: HTTPConnection) -> Response:
    headers = {"www-authenticate": "Bearer"}
    if "text/html" in request.headers.get("accept", ""):
        return pages.login(401, headers)
    return JSONResponse({"detail": "Log in, or send `Authorization: Bearer TOKEN`."}, 401, headers)


def _require_own_page(request: HTTPConnection, caller: Caller | None) -> None:
    """Another site can make a browser send our cookie, but not a header or JSON."""
    if caller is None:
        if not request.headers.get("content-type", "").startswith("application/json"):
            raise HTTPException(415, "Send JSON, with `Content-Type: application/json`.")
    elif caller.csrf_token:
        given = request.headers.get(CSRF_HEADER, "").encode()
        if not hmac.compare_digest(given, caller.csrf_token.encode()):
            raise HTTPException(403, "Send the session's `X-CSRF-Token`, from /api/v1/me.")
