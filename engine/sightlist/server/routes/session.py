"""Logging in and out."""

import asyncio
import hmac
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from sightlist.options import Role
from sightlist.server import pages
from sightlist.server.access import COOKIE, VIEWER, Caller, Me
from sightlist.server.context import Context, Site
from sightlist.server.shapes import Body
from sightlist.store.accounts import LONGEST_PASSWORD, SESSION, Account
from sightlist.store.audit_log import acting

router = APIRouter(tags=["session"])


class Login(Body):
    name: str = Field(max_length=200)
    password: str = Field(max_length=LONGEST_PASSWORD)
    setup: str | None = Field(None, description="The first start's token: create this user.")


class NewPassword(Body):
    current: str
    new: str


@dataclass(frozen=True)
class Identity:
    name: str
    role: Role
    csrf_token: str | None


@router.get("/login", include_in_schema=False)
async def login_page() -> Response:
    return pages.login()


@router.post("/login")
async def log_in(site: Site, login: Login, request: Request, response: Response) -> Identity:
    """Start a session, for a browser. Programs use a token instead."""
    if login.setup is None:
        user = await _check(site, request, login.name, login.password)
    else:
        token = site.setup_token
        if not (token and hmac.compare_digest(login.setup.encode(), token.encode())):
            raise HTTPException(401, "This link is no longer valid. Each start prints a new one.")
        acting.set("setup")
        user = await asyncio.to_thread(
            site.accounts.add_user, login.name, login.password, "administrator", first=True
        )
        site.setup_token = None
    return await _start(site, user, request, response)


@router.post("/api/v1/logout", status_code=204, dependencies=VIEWER)
def log_out(site: Site, me: Me, response: Response) -> None:
    if me.session:
        site.accounts.close_session(me.session)
    response.delete_cookie(COOKIE)


@router.get("/api/v1/me", dependencies=VIEWER)
async def who_am_i(me: Me) -> Identity:
    return Identity(me.account.name, me.account.role, me.csrf_token)


@router.put("/api/v1/me/password", dependencies=VIEWER)
async def change_password(
    site: Site, me: Me, change: NewPassword, request: Request, response: Response
) -> Identity:
    """It ends all the user's sessions, and starts a new one."""
    if not me.session:
        raise HTTPException(422, "A token has no password.")
    user = await _check(site, request, me.account.name, change.current, refusal=422)
    await asyncio.to_thread(site.accounts.change_user, user.id, change.new)
    return await _start(site, user, request, response)


async def _check(
    site: Context, request: Request, name: str, password: str, refusal: int = 401
) -> Account:
    address = request.client.host if request.client else ""
    site.logins.attempt(address, name)
    async with site.logins.hashing:
        user = await asyncio.to_thread(site.accounts.check_password, name, password)
    if user is None:
        raise HTTPException(refusal, "The name or password is wrong.")
    site.logins.succeeded(address, name)
    return user


async def _start(site: Context, user: Account, request: Request, response: Response) -> Identity:
    acting.set(f"user:{user.name}")
    session = await asyncio.to_thread(site.accounts.open_session, user)
    seconds, secure = int(SESSION.total_seconds()), request.url.scheme == "https"
    response.set_cookie(COOKIE, session, seconds, secure=secure, httponly=True, samesite="lax")
    return await who_am_i(Caller(user, session))
