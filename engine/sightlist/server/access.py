"""Who is calling, and what their role allows."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes
from starlette.requests import HTTPConnection

from sightlist.options import Role, get_choices
from sightlist.store.accounts import Account, Accounts

COOKIE, CSRF_HEADER = "sightlist_session", "x-csrf-token"
_ROLES = get_choices(Role)
_BEARER = HTTPBearer(
    scheme_name="token", description="From `sightlist tokens add`.", auto_error=False
)


@dataclass(frozen=True)
class Caller:
    account: Account
    session: str | None
    """None with an API token."""

    @property
    def actor(self) -> str:
        return f"{'user' if self.session else 'token'}:{self.account.name}"

    @property
    def csrf_token(self) -> str | None:
        return self.session and hmac.digest(self.session.encode(), b"csrf", "sha256").hex()

    def require(self, role: str) -> None:
        if _ROLES.index(self.account.role) < _ROLES.index(role):
            raise HTTPException(403, f"This needs the role {role}; yours is {self.account.role}.")


def recognise(accounts: Accounts, request: HTTPConnection) -> Caller | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        account = accounts.by_token(secret.strip())
        return Caller(account, None) if account else None
    session = request.cookies.get(COOKIE)
    account = accounts.by_session(session) if session else None
    return Caller(account, session) if account else None


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Me = Annotated[Caller, Depends(_caller)]


async def _check(me: Me, roles: SecurityScopes, _: Annotated[object, Depends(_BEARER)]) -> None:
    for role in roles.scopes:
        me.require(role)


VIEWER, OPERATOR, ADMINISTRATOR = ([Security(_check, scopes=[role])] for role in _ROLES)
"""Each route's `dependencies`, which also put its role in the OpenAPI description."""
