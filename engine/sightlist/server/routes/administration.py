"""Users, tokens, retention and the audit log."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import StrictInt

from sightlist.options import Role
from sightlist.results import LogEntry
from sightlist.server.access import ADMINISTRATOR
from sightlist.server.context import Site
from sightlist.server.shapes import MAX_ID, Body, Id, Limit, Page
from sightlist.store.accounts import Account
from sightlist.store.retention import Retention

router = APIRouter(tags=["administration"], dependencies=ADMINISTRATOR)


class NewToken(Body):
    name: str
    role: Role


class NewUser(NewToken):
    password: str


class UserChange(Body):
    role: Role | None = None
    password: str | None = None


class Keeping(Body):
    days: StrictInt


@dataclass(frozen=True)
class IssuedToken(Account):
    token: str
    """It is shown only this once."""


@router.get("/users")
def list_users(site: Site) -> list[Account]:
    return site.accounts.users()


@router.post("/users", status_code=201)
def add_user(site: Site, user: NewUser) -> Account:
    return site.accounts.add_user(user.name, user.password, user.role)


@router.patch("/users/{user_id}", status_code=204)
def change_user(site: Site, user_id: Id, change: UserChange) -> None:
    site.accounts.change_user(user_id, change.password, change.role)


@router.delete("/users/{user_id}", status_code=204)
def remove_user(site: Site, user_id: Id) -> None:
    site.accounts.remove_user(user_id)


@router.get("/tokens")
def list_tokens(site: Site) -> list[Account]:
    return site.accounts.tokens()


@router.post("/tokens", status_code=201)
def add_token(site: Site, token: NewToken) -> IssuedToken:
    account, secret = site.accounts.add_token(token.name, token.role)
    return IssuedToken(**vars(account), token=secret)


@router.delete("/tokens/{token_id}", status_code=204)
def remove_token(site: Site, token_id: Id) -> None:
    site.accounts.remove_token(token_id)


@router.get("/retention")
def get_retention(site: Site) -> Keeping:
    return Keeping(days=Retention(site.runtime.database).days())


@router.put("/retention")
def set_retention(site: Site, keeping: Keeping) -> Keeping:
    """Older hits are erased at once."""
    return Keeping(days=site.sightlist.retention(keeping.days))


@router.get("/log")
def audit_log(
    site: Site, limit: Limit = 100, after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None
) -> Page[LogEntry]:
    """Newest first."""
    found = site.runtime.audit_log.read(limit + 1, after)
    return Page(found[:limit], str(found[limit - 1].id) if found[limit:] else None)
