"""The retained availability topic, against Mosquitto."""

import socket

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from sightlist import Receiver
from sightlist.delivery import mqtt
from tests.servers import Mosquitto, wait_for

pytestmark = pytest.mark.services

TOPIC = "sightlist/available"


def connect_stale_client(broker):
    """Return a connection like that of a crashed run, which the broker has not yet timed out."""
    client = Client(CallbackAPIVersion.VERSION2)
    client.will_set(TOPIC, "offline", qos=1, retain=True)
    client.connect("127.0.0.1", broker.port, keepalive=600)
    wait_for(lambda: client.loop(0.05) == 0 and client.is_connected())
    return client


@pytest.mark.parametrize("access", ["readwrite", "write"])
def test_will_of_an_earlier_connection_does_not_leave_the_topic_offline(
    empty, tmp_path, monkeypatch, access
):
    refresh_seconds = 3600 if access == "readwrite" else 0.5
    monkeypatch.setattr(mqtt, "_AVAILABILITY_REFRESH_SECONDS", refresh_seconds, raising=False)
    acl_path = tmp_path / "acl"
    acl_path.write_text(f"topic readwrite #\nuser sightlist\ntopic {access} #\n")
    with (
        Mosquitto(tmp_path, f"acl_file {acl_path}") as broker,
        broker.subscriber() as (messages, _),
    ):

        def get_states():
            return b" ".join(payload for topic, payload, _ in messages if topic == TOPIC)

        stale_client = connect_stale_client(broker)
        receiver = Receiver(name="home", url=broker.url, username="sightlist")
        with empty.serve(receivers=[receiver], port=0):
            wait_for(get_states)
            stale_client.socket().shutdown(socket.SHUT_RDWR)
            wait_for(lambda: b"online offline online" in get_states())
            assert broker.retained()[TOPIC] == "online"
        wait_for(lambda: broker.retained()[TOPIC] == "offline")
