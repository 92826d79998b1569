"""A connection to an MQTT broker, which tells whether each message was taken."""

import logging
import sys
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from sightlist.delivery.channel import TIMEOUT, UnreachableError, reason_of, tls_context
from sightlist.delivery.receiver import Receiver

log = logging.getLogger(__name__)

_KEEPALIVE = 15
_FIRST_CONNECTION = 2.0
_ENVELOPE = 16  # bytes around a packet's topic and payload
_TOO_NEW = "Unsupported protocol version"


class Broker:
    """It speaks MQTT 5, as before that a broker confirms even what it discards."""

    def __init__(self, receiver: Receiver, will: tuple[str, str]) -> None:
        self.connections = 0
        self.will_received = threading.Event()
        """Set when the broker publishes the will's message, as for an earlier connection."""
        self._receiver, self._will = receiver, will
        self._tls = tls_context(receiver) if receiver.is_secure else None
        self._client: Client | None = None
        self._problem: str | None = "it has not answered yet"
        self._answered, self._largest = threading.Event(), sys.maxsize
        self._refusals: dict[int, str] = {}

    def connect(self) -> Client:
        """Raises unless it is connected. It keeps trying in the background."""
        if not self._client:
            self._client = self._start(MQTTProtocolVersion.MQTTv5)
        if (
            _TOO_NEW in (self._problem or "")
            and self._client.protocol == MQTTProtocolVersion.MQTTv5
        ):
            log.warning("%s has no MQTT 5, so it cannot say if it discards.", self._receiver.name)
            self.close()
            self._client = self._start(MQTTProtocolVersion.MQTTv311)
        if problem := self._problem:
            raise UnreachableError(problem)
        return self._client

    def fits(self, topic: str, body: str) -> bool:
        self.connect()
        return len(topic) + len(body) + _ENVELOPE <= self._largest

    def publish(
        self, messages: Mapping[str, str], retain: bool = False, timeout: float = TIMEOUT
    ) -> dict[str, str]:
        """Gives the reason for each topic that was refused."""
        client = self.connect()
        refused = {t: "too large" for t, body in messages.items() if not self.fits(t, body)}
        receipts = {
            topic: client.publish(topic, body, qos=1, retain=retain)
            for topic, body in messages.items()
            if topic not in refused
        }
        for topic, receipt in receipts.items():
            with suppress(RuntimeError, ValueError):
                receipt.wait_for_publish(timeout)
                if receipt.is_published():
                    if reason := self._refusals.pop(receipt.mid, None):
                        refused[topic] = reason
                    continue
            raise UnreachableError(self._problem or "it did not confirm a message")
        return refused

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()

    def _start(self, version: MQTTProtocolVersion) -> Client:
        receiver, name = self._receiver, f"sightlist{uuid.uuid4().hex[:14]}"
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=version)
        if receiver.username:
            password = receiver.password.get_secret_value() if receiver.password else None
            client.username_pw_set(receiver.username, password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.will_set(*self._will, qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_connect_fail, client.on_publish = self._failed, self._published
        client.on_message = self._handle_message
        self._answered.clear()
        client.connect_async(*receiver.address, _KEEPALIVE)
        client.loop_start()
        self._answered.wait(_FIRST_CONNECTION)
        return client

    def _connected(self, client: Client, _data: Any, _flags: Any, code: Any, terms: Any) -> None:
        self._largest = getattr(terms, "MaximumPacketSize", sys.maxsize)
        self._problem = f"it refused the connection ({code})" if code.is_failure else None
        # An MQTT 3.1.1 broker may close the connection to deny a subscription.
        if not code.is_failure and client.protocol == MQTTProtocolVersion.MQTTv5:
            client.subscribe(self._will[0])
        self.connections += 1
        self._answered.set()

    def _handle_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if not message.retain and message.payload == self._will[1].encode():
            self.will_received.set()

    def _published(self, _client: Client, _data: Any, mid: int, code: Any, _more: Any) -> None:
        if code.is_failure:
            self._refusals[mid] = str(code)
        else:
            self._refusals.pop(mid, None)

    def _disconnected(self, *_: Any) -> None:
        self._problem = self._problem or "the connection broke"

    def _failed(self, *_: Any) -> None:
        """paho passes no error, but calls this while it handles one."""
        self._problem = reason_of(sys.exc_info()[1] or OSError())
        self._answered.set()
