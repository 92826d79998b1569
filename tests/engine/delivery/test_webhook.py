"""The webhook channel against the Standard Webhooks specification and its official library."""

import base64
import re
import shutil
import subprocess
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Receiver
from sightlist.delivery import dispatch
from sightlist.delivery.channel import RefusedError, UnreachableError
from sightlist.delivery.events import Fault, message
from sightlist.delivery.webhook import Webhook, parse_retry_after
from tests.servers import Hook, wait_for

FAULT = Fault("camera", "Tür 门", True, "Connection refused")
HEX_SECRET = "5f1c0e7a" * 6


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


def create_receiver(hook, secret=Hook.SECRET):
    return Receiver(name="desk", url=hook.url, secret=secret)


def send_and_verify(hook, secret, library_secret):
    with closing(Webhook(create_receiver(hook, secret))) as webhook:
        webhook.send(FAULT, message(FAULT))
    _, headers, body, _ = hook.requests[-1]
    return standardwebhooks.Webhook(library_secret).verify(body, dict(headers))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_secret_from_the_advised_command_verifies_with_the_official_library(hook):
    with pytest.raises(ValueError, match="needs a `secret`") as error:
        Receiver(name="desk", url=hook.url)
    command = re.search(r"`([^`]*openssl[^`]*)`", str(error.value))[1]
    secret = subprocess.check_output(command, shell=True, text=True).strip()
    assert send_and_verify(hook, secret, secret)["stream"] == FAULT.stream


@pytest.mark.parametrize("key_size", [16, 24, 32, 64])
def test_whsec_secret_verifies_with_and_without_padding(hook, key_size):
    secret = "whsec_" + base64.b64encode(bytes(range(255, 255 - key_size, -1))).decode()
    assert send_and_verify(hook, secret, secret)["id"] == FAULT.id
    assert send_and_verify(hook, secret.rstrip("="), secret)["id"] == FAULT.id


def test_secret_without_prefix_is_the_key_itself(hook):
    assert send_and_verify(hook, HEX_SECRET, HEX_SECRET.encode())["id"] == FAULT.id
    assert " " not in hook.requests[-1][1]["webhook-signature"]


def test_retry_after_accepts_seconds_and_dates():
    assert parse_retry_after("120") == 120
    assert parse_retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, 0.2)
    assert parse_retry_after(time.asctime(time.gmtime(time.time() + 600))) > 480
    assert parse_retry_after("9" * 5000) == 3600
    for header in ("", "-5", "nan", "soon", "Wed, 21 Oct 2015 07:28:00 GMT"):
        assert parse_retry_after(header) == 0


@given(st.text())
def test_retry_after_is_bounded_for_any_header(header):
    assert 0 <= parse_retry_after(header) <= 3600


@pytest.mark.parametrize(("status", "error_type"), [(429, UnreachableError), (500, RefusedError)])
def test_no_request_is_made_before_retry_after(hook, status, error_type):
    hook.answer, hook.response_headers = lambda _: status, {"Retry-After": "600"}
    with closing(Webhook(create_receiver(hook))) as webhook:
        with pytest.raises(error_type):
            webhook.send(FAULT, message(FAULT))
        hook.answer = lambda _: 200
        with pytest.raises(UnreachableError, match=f"{status} with Retry-After"):
            webhook.send(FAULT, message(FAULT))
    assert hook.requests == []


def test_delivery_resumes_after_retry_after(empty, photos, footage, hook):
    request_times = []

    def respond(_):
        request_times.append(time.monotonic())
        return 503 if len(request_times) == 1 else 200

    empty.enroll(photos)
    hook.answer, hook.response_headers = respond, {"Retry-After": "1"}
    with empty.serve(footage, receivers=[create_receiver(hook)], port=0):
        wait_for(lambda: len(hook.events()) == 2)
    assert request_times[1] - request_times[0] >= 1


def test_410_stops_requests_raises_a_fault_and_keeps_the_backlog(
    empty, photos, footage, hook, monkeypatch
):
    monkeypatch.setattr(dispatch, "_FAULT_DELAY_SECONDS", 0)
    attempts = []
    empty.enroll(photos)
    hook.answer = lambda event: attempts.append(event) or 410
    with Hook() as other_hook:
        other_receiver = Receiver(name="other", url=other_hook.url, secret=Hook.SECRET)
        with empty.serve(footage, receivers=[create_receiver(hook), other_receiver], port=0):
            wait_for(lambda: len(other_hook.events()) == 2)
            (fault,) = wait_for(
                lambda: [e for e in other_hook.events("fault") if e["kind"] == "receiver"]
            )
    assert "desk receives nothing: it answered 410 Gone" in fault["detail"]
    assert len(attempts) == 1
    hook.answer = lambda _: 200
    with empty.serve(receivers=[create_receiver(hook)], port=0):
        wait_for(lambda: len(hook.events()) == 2)
