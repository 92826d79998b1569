"""Users, their sessions, and API tokens. No secret is stored, only its hash."""

import hashlib
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import argon2
import sqlalchemy as sa

from sightlist import names, options
from sightlist.errors import InputError, NotFoundError
from sightlist.options import Role
from sightlist.store import audit_log
from sightlist.store.database import Database
from sightlist.store.schema import sessions, tokens, users

SESSION = timedelta(days=7)
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
_HASHER = argon2.PasswordHasher(parallelism=1)  # a login leaves the cameras their cores


@dataclass(frozen=True)
class Account:
    """A user or a token."""

    id: int
    name: str
    role: Role
    created: datetime


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def users(self) -> list[Account]:
        return self._read(_select(users).order_by(users.c.name))

    def tokens(self) -> list[Account]:
        return self._read(_select(tokens).order_by(tokens.c.name))

    def add_user(self, name: str, password: str, role: Role, first: bool = False) -> Account:
        """With `first`, only while there is no administrator."""
        name, hashed = _checked(name, role), _hashed(password)
        with self._database.write() as connection:
            if first and _administrators(connection):
                raise InputError("There is an administrator already.")
            if connection.scalar(sa.select(users.c.id).where(_named(name))):
                raise InputError(f"There is a user named '{name}' already.")
            own = {"folded": names.fold(name), "password": hashed}
            return _insert(connection, users, name, role, own)

    def user(self, name: str) -> Account:
        if found := self._read(_select(users).where(_named(name))):
            return found[0]
        hint = names.suggestion(name, (user.name for user in self.users()))
        raise NotFoundError(f"No user is named '{name}'.{hint}")

    def change_user(self, key: int, password: str | None = None, role: Role | None = None) -> None:
        """A new password ends the user's sessions."""
        values = {} if password is None else {"password": _hashed(password)}
        if role:
            options.check("role", role, Role)
            values["role"] = role
        if not values:
            raise InputError("Nothing to change. Give a password or a role.")
        with self._database.write() as connection:
            name = _name_of(connection, users, key)
            if role and role != "administrator":
                _keep_an_administrator(connection, key)
            connection.execute(users.update().where(users.c.id == key), values)
            if password is not None:
                connection.execute(sessions.delete().where(sessions.c.user_id == key))
            changed = ", ".join(role or "" if k == "role" else "new password" for k in values)
            audit_log.note(connection, "configured", detail=f"user {name}: {changed}")

    def remove_user(self, key: int) -> None:
        with self._database.write() as connection:
            _keep_an_administrator(connection, key)
            _delete(connection, users, key)

    def add_token(self, name: str, role: Role) -> tuple[Account, str]:
        """The secret cannot be had again."""
        name, secret = _checked(name, role), f"sl_{secrets.token_urlsafe(32)}"
        with self._database.write() as connection:
            if connection.scalar(sa.select(tokens.c.id).where(tokens.c.name == name)):
                raise InputError(f"There is a token named '{name}' already.")
            return _insert(connection, tokens, name, role, {"digest": _digest(secret)}), secret

    def remove_token(self, key: int) -> None:
        with self._database.write() as connection:
            _delete(connection, tokens, key)

    def check_password(self, name: str, password: str) -> Account | None:
        """It takes as long for a name that nobody has."""
        with self._database.read() as connection:
            row = connection.execute(users.select().where(_named(name))).first()
        try:
            _HASHER.verify(row.password if row else _decoy(), _normal(password))
        except argon2.exceptions.VerificationError:
            return None
        return Account(row.id, row.name, row.role, row.created) if row else None

    def open_session(self, user: Account) -> str:
        secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
        values = {"digest": _digest(secret), "user_id": user.id, "expires": now + SESSION}
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires < now))
            connection.execute(sessions.insert(), values)
            audit_log.note(connection, "logged_in")
        return secret

    def close_session(self, secret: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == _digest(secret)))

    def by_session(self, secret: str) -> Account | None:
        valid = (
            sessions.c.digest == _digest(secret),
            sessions.c.expires > datetime.now(UTC),
        )
        return next(iter(self._read(_select(users).join(sessions).where(*valid))), None)

    def by_token(self, secret: str) -> Account | None:
        return next(
            iter(self._read(_select(tokens).where(tokens.c.digest == _digest(secret)))), None
        )

    def _read(self, query: sa.Select[int, str, Role, datetime]) -> list[Account]:
        with self._database.read() as connection:
            return [Account(*row) for row in connection.execute(query)]


def _select(table: sa.Table) -> sa.Select[int, str, Role, datetime]:
    return sa.select(table.c.id, table.c.name, table.c.role, table.c.created)


def _named(name: str) -> sa.ColumnElement[bool]:
    return users.c.folded == names.fold(names.printable(name))


def _checked(name: str, role: Role) -> str:
    options.check("role", role, Role)
    return names.person(name)


def _insert(
    connection: sa.Connection, table: sa.Table, name: str, role: Role, own: dict[str, str]
) -> Account:
    now = datetime.now(UTC)
    result = connection.execute(table.insert(), {"name": name, "role": role, "created": now, **own})
    assert result.inserted_primary_key
    audit_log.note(connection, "configured", detail=f"{table.name[:-1]} {name}: added as {role}")
    return Account(result.inserted_primary_key[0], name, role, now)


def _name_of(connection: sa.Connection, table: sa.Table, key: int) -> str:
    if (name := connection.scalar(sa.select(table.c.name).where(table.c.id == key))) is None:
        raise NotFoundError(f"No {table.name[:-1]} has the id {key}.")
    return str(name)


def _delete(connection: sa.Connection, table: sa.Table, key: int) -> None:
    name = _name_of(connection, table, key)
    connection.execute(table.delete().where(table.c.id == key))
    audit_log.note(connection, "configured", detail=f"{table.name[:-1]} {name}: removed")


def _administrators(connection: sa.Connection) -> list[int]:
    return list(connection.scalars(sa.select(users.c.id).where(users.c.role == "administrator")))


def _keep_an_administrator(connection: sa.Connection, leaving: int) -> None:
    if _administrators(connection) == [leaving]:
        raise InputError("This is the last administrator. Add another first.")


def _normal(password: str) -> bytes:
    """Keyboards compose accents in different ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(
            f"A password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters."
        )
    return _HASHER.hash(_normal(password))


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _digest(secret: str) -> str:
    """These secrets are random and long, so a quick hash is enough."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()
