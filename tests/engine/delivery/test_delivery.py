import base64
import hmac
import json
import logging
import re
import sqlite3
import ssl
import threading
import time
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import pytest
import trustme

from sightlist import Camera, Receiver, SettingsError
from sightlist.delivery import broker as connection
from sightlist.delivery import courier, dispatch, events, monitor
from sightlist.delivery.topics import camera_id
from sightlist.video.photos import decode
from tests.conftest import both_stores
from tests.scenes import Actor, film
from tests.servers import PATIENCE, Hook, Mosquitto, http_server, refusing_port, wait_for

ODD = '=1+1 <b>"a/b"</b> #+'


@pytest.fixture(autouse=True)
def _unhurried(monkeypatch):
    """A run that ends gives its receivers only a moment, which a busy machine can overrun."""
    monkeypatch.setattr(dispatch, "_LAST_SECONDS", PATIENCE)
    monkeypatch.setattr(connection, "_FIRST_CONNECTION", PATIENCE)


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    cast = Actor(faces.grace, 0, 1), Actor(faces.eileen, 1, 2)
    return film(tmp_path_factory.mktemp("clip") / "door.mp4", cast)


@pytest.fixture
def site(empty, photos):
    empty.enroll(photos / "Grace.jpg", name=ODD, list="Guests")
    empty.enroll(photos / "Eileen.jpg", list="Staff")
    return empty


@pytest.fixture
def hook():
    with Hook() as running:
        yield running


def faults_of(hook):
    """Without those that the test machine itself may have."""
    return [event for event in hook.events("fault") if event["kind"] not in ("overload", "disk")]


def webhook(hook, name="hook", **settings):
    return Receiver(name=name, url=hook.url, secret=hook.SECRET, **settings)


def test_a_webhook_gets_each_hit_signed_with_its_link_and_pictures(site, clip, hook, caplog):
    caplog.set_level(logging.DEBUG)
    camera = Camera(url=clip, name="a&b", scene=True, recorder="http://r/{stream}?t={epoch-5}")
    hits = list(site.watch(camera, receivers=[webhook(hook, pictures=True)]))
    assert [(e["id"], e["person"]) for e in hook.events()] == [(h.id, h.person) for h in hits]
    event, headers, body, _ = hook.requests[0]
    signed = f"{event['id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(hook.SECRET.encode(), signed, "sha256")).decode()
    assert (headers["webhook-id"], headers["webhook-signature"]) == (event["id"], f"v1,{signature}")
    assert (event["person"], event["list"], event["stored"]) == (ODD, "Guests", True)
    assert event["link"] == f"http://r/a%26b?t={int(hits[0].time.timestamp()) - 5}"
    assert decode(base64.b64decode(event["snapshot"])).shape == (112, 112, 3)
    assert decode(base64.b64decode(event["scene"])).shape == (360, 640, 3)
    assert "hunter2" not in caplog.text


def test_lists_are_routed_by_camera_and_by_receiver(site, clip, hook, caplog):
    cameras = Camera(url=clip, name="a", lists="staff"), Camera(url=clip, name="b")
    with Hook() as other:
        receivers = webhook(hook, lists=["guests"]), webhook(other, "o", streams=["A", "c"])
        hits = list(site.watch(*cameras, receivers=receivers))
    assert sorted((h.stream, h.list) for h in hits) == [
        ("a", "Staff"),
        ("b", "Guests"),
        ("b", "Staff"),
    ]
    assert [(e["stream"], e["list"]) for e in hook.events()] == [("b", "Guests")]
    assert [(e["stream"], e["list"]) for e in other.events()] == [("a", "Staff")]
    assert "snapshot" not in hook.events()[0]
    assert "no stream is named 'c'" in caplog.text


@both_stores
def test_a_snoozed_persons_hits_are_stored_and_not_sent(site, clip, hook):
    site.snooze("Eileen", 5)
    list(site.watch(clip, receivers=[webhook(hook)]))
    assert (len(site.hits()), [event["person"] for event in hook.events()]) == (2, [ODD])


def test_a_hanging_receiver_holds_up_no_camera_and_no_other(site, turns, hook):
    release = threading.Event()
    hook.answer = lambda _: release.wait(PATIENCE) and 200
    with Hook() as quick, site.watch(turns, receivers=[webhook(hook), webhook(quick, "q")]):
        wait_for(lambda: len(quick.events()) >= 3)
        assert hook.events() == []
        release.set()
        wait_for(lambda: len(hook.events()) >= 3)


@both_stores
def test_a_refused_message_is_tried_again_without_blocking_the_rest(site, clip, hook, monkeypatch):
    monkeypatch.setattr(courier, "_LONGEST_POSTPONEMENT", 0.2)
    hook.answer = lambda event: 400 if event["person"] == ODD else 200
    with site.serve(clip, receivers=[webhook(hook)], port=0):
        assert wait_for(hook.events)[0]["person"] == "Eileen"
        hook.answer = lambda _: 200
        wait_for(lambda: len(hook.events()) == 2)


def test_faults_are_delivered_and_so_are_hits_while_the_store_is_locked(
    site, turns, hook, tmp_path, monkeypatch
):
    def faults():
        return [(event["kind"], event["active"]) for event in faults_of(hook)]

    monkeypatch.setitem(monitor._GRACE, "camera", 0)
    with refusing_port() as port:
        dead = Camera(name="yard", url=f"rtsp://127.0.0.1:{port}/hunter2")
        with site.watch(turns, dead, receivers=[webhook(hook)]) as run:
            wait_for(lambda: faults() and hook.events())
            with closing(sqlite3.connect(tmp_path / "data/sightlist.db", timeout=30)) as other:
                other.execute("BEGIN EXCLUSIVE")
                wait_for(lambda: len(faults()) == 2 and not hook.events()[-1]["stored"])
            wait_for(lambda: len(faults()) == 3 and hook.events()[-1]["stored"])
    assert faults() == [("camera", True), ("store", True), ("store", False)]
    assert faults_of(hook)[0]["detail"] == f"127.0.0.1:{port}: Connection refused"
    assert len({event["id"] for event in hook.events()}) == run.summary.hits == len(site.hits())


@pytest.mark.services
def test_every_hit_arrives_after_the_receivers_were_down_and_we_were_killed(
    site, cli, turns, hook, tmp_path, monkeypatch
):
    with Mosquitto(tmp_path) as broker, broker.subscriber() as (messages, _):
        receivers = [
            {"name": "hook", "url": hook.url, "secret": hook.SECRET},
            {"name": "broker", "url": broker.url},
        ]
        stream = {"url": turns.url, "realtime": True, "cooldown": 0}
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [stream], "receivers": receivers}))
        process = cli.start("watch", "--config", "s.yaml", "--json", "--workers", 1)
        wait_for(hook.events)
        hook.stop()
        broker.stop()
        before = len(site.hits())
        wait_for(lambda: len(site.hits()) >= before + 3)
        process.kill()
        process.communicate()

        monkeypatch.setattr(events, "LATE", timedelta(seconds=0.5))
        time.sleep(0.5)
        with site.serve(receivers=[Receiver(**settings) for settings in receivers], port=0):
            hook.start()
            broker.start()
            wanted = {hit.id for hit in site.hits()}

            def published():
                return {
                    json.loads(m)["id"] for topic, m, _ in messages if topic == "sightlist/events"
                }

            wait_for(lambda: {event["id"] for event in hook.events()} == wanted <= published())
    assert hook.events()[-1]["late"]


@pytest.mark.services
def test_mqtt_topics_discovery_last_will_and_erasure(site, cli, turns, tmp_path):
    with Mosquitto(tmp_path) as broker:
        receiver = {"name": "b", "url": broker.url, "home_assistant": True}
        stream = {"url": turns.url, "name": "a/+#", "realtime": True}
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [stream], "receivers": [receiver]}))
        process, key = cli.start("watch", "--config", "s.yaml"), camera_id(stream["name"])

        def once_all_are_seen():
            now = broker.retained()
            people = {"sightlist/person/1", "sightlist/person/2"} <= now.keys()
            return people and now.get(f"sightlist/camera/{key}/status") == "online" and now

        retained = wait_for(once_all_are_seen)
        process.kill()
        wait_for(lambda: broker.retained()["sightlist/available"] == "offline")

        assert json.loads(retained["sightlist/person/1"])["person"] == ODD
        configs = [
            json.loads(text) for topic, text in retained.items() if topic.endswith("/config")
        ]
        assert len({config["unique_id"] for config in configs}) == 4
        (status,) = (c["state_topic"] for c in configs if c.get("device_class") == "connectivity")
        assert retained[status] == retained["sightlist/available"] == "online"
        assert not set("".join(retained)) & set(' +#"=<')

        site.remove(ODD)
        with site.serve(receivers=[Receiver(**receiver | {"name": "renamed"})], port=0):
            wait_for(lambda: not re.search("a/b|camera", str(broker.retained())))
        assert set(broker.retained()) == {
            "sightlist/available",
            "sightlist/person/2",
            "homeassistant/sensor/sightlist/person_2/config",
        }


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    return tmp_path / "ca.pem", tmp_path / "own.pem"


@pytest.mark.services
def test_tls_is_verified(site, clip, certificates, tmp_path, caplog):
    authority, own = certificates
    posts, context = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(own)

    class Secure(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(204)
            self.end_headers()

    with (
        Mosquitto(tmp_path, f"certfile {own}", f"keyfile {own}") as broker,
        broker.subscriber(authority) as (messages, _),
        http_server(Secure, context) as url,
    ):
        kinds = [
            {"name": "broker", "url": broker.url.replace("mqtt", "mqtts")},
            {"name": "hook", "url": url, "secret": Hook.SECRET, "events": "hit"},
        ]
        list(site.watch(clip, receivers=[Receiver(**kind) for kind in kinds]))
        assert (posts, messages, caplog.text.count("certificate is not trusted")) == ([], [], 2)
        with site.serve(receivers=[Receiver(**kind, ca_file=authority) for kind in kinds], port=0):
            wait_for(lambda: len(posts) == sum(b'"hit"' in m[1] for m in messages) == 2)
    with pytest.raises(SettingsError, match=r"ca_file .*No such file"):
        site.watch(clip, receivers=[Receiver(**kinds[0], ca_file=tmp_path / "gone")])


@pytest.mark.services
def test_what_a_broker_discards_is_kept_and_large_pictures_are_left_out(
    site, clip, tmp_path, caplog
):
    (rules := tmp_path / "acl").write_text("topic readwrite other/#\n")
    with Mosquitto(tmp_path, f"acl_file {rules}", "max_packet_size 2000") as broker:
        list(site.watch(clip, receivers=[Receiver(name="b", url=broker.url)]))
        assert "refused sightlist/events (Not authorized)" in caplog.text
        allowed = Receiver(name="b", url=broker.url, topic="other", pictures=True)
        with broker.subscriber() as (messages, _), site.serve(receivers=[allowed], port=0):
            wait_for(lambda: [message[0] for message in messages].count("other/events") == 2)
    assert "too small for pictures" in caplog.text


def test_a_later_run_closes_a_fault(site, turns, hook, monkeypatch):
    monkeypatch.setitem(monitor._GRACE, "camera", 0)
    with refusing_port() as port:
        for count, url in enumerate((f"rtsp://127.0.0.1:{port}/", turns.url), 1):
            with site.watch(Camera(name="yard", url=url, realtime=True), receivers=[webhook(hook)]):
                wait_for(lambda n=count: len(faults_of(hook)) == n)
    assert [event["active"] for event in faults_of(hook)] == [True, False]
