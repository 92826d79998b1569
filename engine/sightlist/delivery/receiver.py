"""The settings of one webhook or broker, and what is routed to it."""

import base64
import binascii
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

from sightlist import names
from sightlist.fields import Names, lowered, one_or_more

MAX_RECEIVERS = 100
PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}
_SHORTEST_SECRET = 16
_MQTT_ONLY = {"topic", "home_assistant"}

type EventType = Literal["hit", "fault"]


def _url(url: str) -> str:
    """Errors never repeat it, as a webhook's path is often its secret."""
    try:
        parts = urlsplit(url := url.strip())
        sound = parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        raise ValueError("cannot tell its host and port. Give a login as `username`") from None
    if not sound or parts.scheme not in PORTS:
        raise ValueError(f"it starts with {'://, '.join(PORTS)}://, and a host")
    if "@" in parts.netloc or (parts.port and "@" in url):
        raise ValueError("give the login as `username` and `password`, and write any @ as %40")
    if parts.scheme.startswith("mqtt") and parts.path.strip("/"):
        raise ValueError("a broker's URL has no path. Give the topics' prefix as `topic`")
    return url


def _topic(topic: str) -> str:
    if not re.fullmatch(r"[\w-]+(/[\w-]+)*", topic := topic.strip("/"), re.ASCII):
        raise ValueError("use letters, digits, _ and -, with / between levels")
    return topic


@dataclass(frozen=True)
class Route:
    """What a receiver wants. It holds no secret."""

    receiver: str
    events: frozenset[EventType]
    streams: frozenset[str]
    lists: frozenset[str]

    def wants(self, event: EventType, stream: str | None, list_name: str | None = None) -> bool:
        """A folder's name stands for its files. What has no stream or list goes to everyone."""
        return event in self.events and self.covers(stream) and _among(list_name, self.lists)

    def covers(self, stream: str | None) -> bool:
        return _among(stream, self.streams) or _among((stream or "").split("/")[0], self.streams)


def _among(name: str | None, folded: frozenset[str]) -> bool:
    return name is None or not folded or names.fold(name) in folded


class Receiver(BaseModel):
    """The fields are the keys of a receiver in `streams.yaml`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: Annotated[str, AfterValidator(names.clean)]
    """Its backlog is kept under this name."""
    url: Annotated[str, AfterValidator(_url)] = Field(repr=False)
    secret: SecretStr | None = None
    username: str | None = None
    password: SecretStr | None = None
    verify_tls: bool = True
    ca_file: Path | None = None
    events: Annotated[list[Annotated[EventType, lowered]], one_or_more] = Field(
        default=["hit", "fault"], min_length=1
    )
    streams: Names = Field(default=[])
    lists: Names = Field(default=[])
    pictures: bool = False
    topic: Annotated[str, AfterValidator(_topic)] = Field(default="sightlist", max_length=200)
    home_assistant: bool = False

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if self.is_mqtt:
            if self.secret:
                raise ValueError("a broker takes `username` and `password`, not `secret`")
        elif stray := _MQTT_ONLY & self.model_fields_set:
            raise ValueError(f"`{min(stray)}` is for an mqtt:// or mqtts:// receiver")
        elif len(self.signing_key) < _SHORTEST_SECRET:
            raise ValueError(
                f"a webhook needs a `secret` of {_SHORTEST_SECRET} or more bytes, with which its "
                "messages are signed. `echo whsec_$(openssl rand -base64 32)` makes one"
            )
        return self

    @property
    def is_mqtt(self) -> bool:
        return self.url.lower().startswith("mqtt")

    @property
    def is_secure(self) -> bool:
        return urlsplit(self.url).scheme.endswith("s")

    @property
    def destination(self) -> tuple[str, str | None]:
        """What identifies a receiver across renames."""
        return self.url, self.topic

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or PORTS[parts.scheme]

    @property
    def signing_key(self) -> bytes:
        secret = self.secret.get_secret_value() if self.secret else ""
        if not secret.startswith("whsec_"):
            return secret.encode()
        try:
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
        except binascii.Error:
            raise ValueError("what follows whsec_ in a secret is base64") from None

    @property
    def route(self) -> Route:
        streams, lists = (frozenset(map(names.fold, some)) for some in (self.streams, self.lists))
        return Route(self.name, frozenset(self.events), streams, lists)
