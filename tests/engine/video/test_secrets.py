import base64
import json
import signal
import string
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist import Camera
from tests.scenes import Actor, film
from tests.servers import MediaMtx, http_server, refusing_port

# MediaMTX takes no colon in a password, so that is tried over HTTP.
PASSWORDS = [string.punctuation[:15], string.punctuation[16:], "%23 a+b", "пароль 密码", "${HOME}"]


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    return film(tmp_path_factory.mktemp("clip") / "a.mp4", [Actor(faces.grace, 0, 1)])


@pytest.mark.services
def test_any_character_works_in_an_rtsp_password(listed, clip, tmp_path):
    logins = {f"user{number}": password for number, password in enumerate(PASSWORDS)}
    with MediaMtx(tmp_path, logins) as server, server.camera("private", clip) as url:
        typed = [
            {"url": url, "username": user, "password": password.replace("${", "$${")}
            for user, password in logins.items()
        ]
        (tmp_path / "streams.yaml").write_text(json.dumps({"streams": typed}))
        found = list(listed.probe(config=tmp_path / "streams.yaml"))
    assert [(probe.error, probe.codec) for probe in found] == [(None, "h264")] * len(logins)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a#b", "a#b"),
        ("a%23b", "a#b"),
        ("a/b?:c", "a/b?:c"),
        ("a@b c", "a@b c"),
        ("50%+[", "50%+["),
    ],
)
def test_a_password_in_a_url_arrives_as_it_was_meant(listed, typed, meant):
    sent = []

    class Guarded(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

    with http_server(Guarded) as url:
        (probe,) = listed.probe(url.replace("//", f"//admin:{typed}@") + "/video")
    assert base64.b64decode(sent[-1].split()[1]).decode() == f"admin:{meant}"
    assert probe.error == "the user name or password was refused"


@given(st.text(st.characters(codec="utf-8"), max_size=9))
def test_a_password_never_changes_the_host(password):
    parts = urlsplit(
        Camera(url="rtsp://cam:8554/a", username="u", password=password).url_with_login()
    )
    assert (parts.hostname, parts.port, unquote(parts.password)) == ("cam", 8554, password)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "rtsp://admin:1234/hunter2@cam/a"}, "cannot tell the host"),
        ({"url": "rtsp://cam/a", "username": "a", "password": "hunter2#" * 14}, "126 characters"),
    ],
)
def test_a_login_that_would_be_misread_is_refused(settings, reason):
    with pytest.raises(ValueError, match=reason) as caught:
        Camera(**settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.services
def test_no_secret_reaches_any_output_or_the_store(cli, photos, clip, tmp_path):
    secret = "hunter2"
    with (
        MediaMtx(tmp_path) as server,
        server.camera(f"cam-{secret}", clip),
        refusing_port() as dead,
        http_server(BaseHTTPRequestHandler) as web,
    ):
        places = [f"rtsp://127.0.0.1:{port}" for port in (server.port, server.port, dead)] + [web]
        paths = [f"cam-{secret}", f"private-{secret}", secret, f"user=a&password={secret}"]
        urls = [
            place.replace("//", f"//{secret}:{secret}@") + f"/{path}?token={secret}"
            for place, path in zip(places, paths, strict=True)
        ]
        outputs = "--tracks", "out", "--annotate", "out", "--workers", 1
        process = cli.start("watch", *urls, "--watchlist", photos, "--json", *outputs)
        said = process.stdout.readline()
        probes = cli("probe", *urls, "--json", code=1).json
        process.send_signal(signal.SIGTERM)
        said += "".join(process.communicate(timeout=30)) + cli.out + cli.err
    assert [probe["error"] is None for probe in probes] == [True, False, False, False]
    assert "Grace" in said
    assert "password was refused" in said
    assert secret not in said
    for path in [*tmp_path.glob("data/*"), *tmp_path.glob("out/*")]:
        assert secret.encode() not in path.name.encode() + path.read_bytes()
