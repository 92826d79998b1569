"""POST each event, signed as Standard Webhooks describes."""

import base64
import hmac
import logging
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx

from sightlist.delivery.channel import (
    TIMEOUT,
    RefusedError,
    UnreachableError,
    reason_of,
    tls_context,
)
from sightlist.delivery.events import Event
from sightlist.delivery.receiver import Receiver

_BUSY = {408, 429, 502, 503, 504}
_LONGEST_ANSWER = 65_536
_MAX_RETRY_AFTER_SECONDS = 3600.0
_GONE_REASON = "it answered 410 Gone, so it is disabled until its settings change or a restart"

# httpx logs each URL, and a webhook's path is often its secret.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != "sightlist-courier")


class Webhook:
    def __init__(self, receiver: Receiver) -> None:
        self._url, self._key = receiver.url, receiver.signing_key
        self._is_gone = False
        self._retry_deadline, self._retry_reason = 0.0, ""
        password = receiver.password.get_secret_value() if receiver.password else ""
        self._client = httpx.Client(
            auth=(receiver.username, password) if receiver.username else None,
            verify=tls_context(receiver),
            timeout=TIMEOUT,
            headers={"content-type": "application/json", "user-agent": "Sightlist"},
        )

    def send(self, event: Event, body: str) -> None:
        """Makes no request after a 410 response, or before a `Retry-After` delay has elapsed."""
        if self._is_gone:
            raise UnreachableError(_GONE_REASON)
        if (remaining_seconds := self._retry_deadline - time.monotonic()) > 0:
            raise UnreachableError(self._retry_reason, remaining_seconds)
        stamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{event.id}.{stamp}.{body}".encode(), "sha256")
        headers = {
            "webhook-id": event.id,
            "webhook-timestamp": stamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as answer:
                length = answer.headers.get("content-length", "")
                if length.isdecimal() and int(length) <= _LONGEST_ANSWER:
                    list(answer.iter_raw())  # so that the connection can be used again
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise UnreachableError(reason_of(error)) from None
        if not answer.is_success:
            raise self._record_failure(answer)

    def _record_failure(self, response: httpx.Response) -> UnreachableError | RefusedError:
        """Apply the response's restrictions on later requests, and return the error to raise."""
        if response.status_code == httpx.codes.GONE:
            self._is_gone = True
            return UnreachableError(_GONE_REASON)
        reason = f"it answered {response.status_code}"
        if response.is_redirect:
            return RefusedError(f"{reason}, and redirects are not followed")
        if delay_seconds := parse_retry_after(response.headers.get("retry-after", "")):
            reason += " with Retry-After"
            self._retry_deadline, self._retry_reason = time.monotonic() + delay_seconds, reason
        if response.status_code in _BUSY:
            return UnreachableError(reason, delay_seconds)
        return RefusedError(reason)

    def tend(self, cameras: Mapping[str, bool] | None, leading: bool) -> None:
        """A webhook keeps no state."""

    def close(self) -> None:
        self._client.close()


def parse_retry_after(header: str) -> float:
    """Return the delay in seconds, capped at an hour. 0 if `header` is invalid or in the past."""
    try:
        if header.isdecimal():
            delay_seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            delay_seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
    return min(max(delay_seconds, 0.0), _MAX_RETRY_AFTER_SECONDS)
