"""What a webhook and a broker have in common."""

import ssl
from collections.abc import Mapping
from typing import Protocol

from sightlist.delivery.events import Event
from sightlist.delivery.receiver import Receiver
from sightlist.errors import SettingsError

TIMEOUT = 10.0


class UnreachableError(Exception):
    """Nothing gets through at present. The text holds no secret."""

    def __init__(self, reason: str, retry_delay_seconds: float = 0.0) -> None:
        """`retry_delay_seconds` is the wait that the receiver requested, or 0 for the backoff."""
        super().__init__(reason)
        self.retry_delay_seconds = retry_delay_seconds


class RefusedError(Exception):
    """The receiver did not take this message, but may take others."""


class Channel(Protocol):
    def send(self, event: Event, body: str) -> None:
        """It returns once the receiver has confirmed."""

    def tend(self, cameras: Mapping[str, bool] | None, leading: bool) -> None:
        """Called often: whether each camera is up once that is known, and if the outbox is ours."""

    def close(self) -> None: ...


def tls_context(receiver: Receiver) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=receiver.ca_file)
    except OSError as error:
        reason = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"{receiver.name}: ca_file {receiver.ca_file}: {reason}") from None
    if not receiver.verify_tls:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def reason_of(error: BaseException) -> str:
    """From the deepest cause, which is the system's and quotes no URL."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). See `ca_file`"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return getattr(error, "strerror", None) or "the connection broke"
