"""Commands for who may use the console and the HTTP API."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from sightlist.cli.common import Common, with_common
from sightlist.cli.output import say, show, show_json, show_table
from sightlist.cli.people import local_time
from sightlist.errors import NotFoundError
from sightlist.options import Role

if TYPE_CHECKING:
    from sightlist.store.accounts import Account, Accounts

users = typer.Typer(no_args_is_help=True, help="Who may log in to the console.")
tokens = typer.Typer(no_args_is_help=True, help="Which programs may call the HTTP API.")

_Role = Annotated[Role, typer.Option(help="What they may do.")]


@users.command("add")
@with_common
def add_user(common: Common, name: str, role: _Role = "viewer") -> None:
    """Add a user. The password is read from a prompt, or from one line of stdin."""
    with _opened(common) as accounts:
        _show(common, [accounts.add_user(name, _password(), role)])


@users.command("list")
@with_common
def list_users(common: Common) -> None:
    """Everyone who can log in."""
    with _opened(common) as accounts:
        _show(common, accounts.users())


@users.command("password")
@with_common
def set_password(common: Common, name: str) -> None:
    """Set a new password, and end the user's sessions."""
    with _opened(common) as accounts:
        accounts.change_user(accounts.user(name).id, _password())
    say("The password is changed.")


@users.command("role")
@with_common
def set_role(common: Common, name: str, role: Role) -> None:
    """Give a user another role."""
    with _opened(common) as accounts:
        accounts.change_user(accounts.user(name).id, role=role)
        _show(common, [accounts.user(name)])


@users.command("remove")
@with_common
def remove_user(common: Common, name: str) -> None:
    """Remove a user. Their sessions end at once."""
    with _opened(common) as accounts:
        accounts.remove_user(accounts.user(name).id)
    say(f"{name} is removed.")


@tokens.command("add")
@with_common
def add_token(common: Common, name: str, role: _Role = "viewer") -> None:
    """Print a new token. It cannot be shown again."""
    with _opened(common) as accounts:
        account, secret = accounts.add_token(name, role)
    if common.json:
        show_json(account, token=secret)
    else:
        show(secret)


@tokens.command("list")
@with_common
def list_tokens(common: Common) -> None:
    """List the tokens, with their roles."""
    with _opened(common) as accounts:
        _show(common, accounts.tokens())


@tokens.command("remove")
@with_common
def remove_token(common: Common, name: str) -> None:
    """Revoke a token. It stops working at once."""
    with _opened(common) as accounts:
        if not (found := [token for token in accounts.tokens() if token.name == name]):
            raise NotFoundError(f"No token is named '{name}'.")
        accounts.remove_token(found[0].id)
    say(f"{name} is removed.")


@contextmanager
def _opened(common: Common) -> Iterator["Accounts"]:
    with common.open() as sightlist:
        yield sightlist.accounts


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


def _show(common: Common, accounts: list["Account"]) -> None:
    if not accounts:
        say("There are none.")
    elif common.json:
        for account in accounts:
            show_json(account)
    else:
        rows = ((account.name, account.role, local_time(account.created)) for account in accounts)
        show_table(("Name", "Role", "Created"), rows)
