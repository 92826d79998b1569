import re
import signal
import ssl
import stat
import subprocess
import sys

import httpx
import pytest
import trustme

from sightlist import SettingsError
from sightlist.server import guard
from tests.servers import PATIENCE, refusing_port

ROLES = [None, "viewer", "operator", "administrator"]
LEAST_ROLE = {
    None: "GET /healthz, GET /login, POST /login",
    "viewer": """GET /, GET /console/*, GET /openapi.json, GET /metrics, GET me, PUT me/password,
        POST logout, GET hits, GET hits/*, GET hits/*/snapshot, GET hits/*/scene, GET reviews,
        GET people, GET people/*, GET people/*/portrait, GET people/*/photos, GET people/*/photos/*,
        GET lists, GET cameras, GET cameras/picture, GET status, GET events""",
    "operator": """GET hits.csv, POST reviews, POST people, PATCH people/*, PUT people/*/snooze,
        POST people/*/photos, DELETE people/*/photos/*, POST identify, POST verify""",
    "administrator": """DELETE people/*, GET users, POST users, PATCH users/*, DELETE users/*,
        GET tokens, POST tokens, DELETE tokens/*, GET retention, PUT retention, GET log""",
}
ROUTES = {
    (method, path if path[0] == "/" else f"/api/v1/{path}"): role
    for role, text in LEAST_ROLE.items()
    for method, path in map(str.split, text.split(","))
}
LOGIN = {"name": "ada", "password": "correct horse"}


def test_every_route_needs_its_role(serve):
    _, clients = serve()
    paths = clients["viewer"].get("/openapi.json").json()["paths"]
    described = {
        (method.upper(), re.sub(r"\{\w+\}", "*", path)): operation
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    assert {path for _, path in ROUTES.keys() ^ described.keys()} == {
        *("/", "/console/*", "/login", "/openapi.json")
    }
    for (method, path), least in ROUTES.items():
        if least and (method, path) in described:
            assert described[method, path]["security"] == [{"token": [least]}]
        for role, client in clients.items():
            with client.stream(method, path.replace("*", "999")) as answer:
                status = answer.status_code
            if ROLES.index(role) >= ROLES.index(least):
                assert status in (200, 204, 404, 415, 422), (method, path, role)
            else:
                assert status == (403 if role else 401), (method, path, role)
    for path in ("/docs", "/login/", "/healthz/../api/v1/hits", "//api/v1/hits", "/api/v1/x"):
        assert clients[None].get(path).status_code == 401


def test_the_first_administrator_is_made_once_from_the_printed_link(serve, empty, tmp_path):
    serving, clients = serve()
    nobody, token = clients[None], serving.setup_url.partition("#setup=")[2]
    assert serving.url.startswith("http://127.0.0.1:")
    assert nobody.post("/login", json=LOGIN).status_code == 401
    assert nobody.post("/login", json=LOGIN | {"setup": ""}).status_code == 401
    assert "10 to" in nobody.post("/login", json=LOGIN | {"setup": token, "password": "a"}).text
    assert nobody.post("/login", json=LOGIN | {"setup": token}).json()["role"] == "administrator"
    assert nobody.post("/login", json=LOGIN | {"setup": token, "name": "b"}).status_code == 401
    assert "last administrator" in clients["administrator"].delete("/api/v1/users/1").text

    secrets = LOGIN["password"], nobody.cookies["sightlist_session"]
    secrets += (clients["viewer"].headers["authorization"].split()[1],)
    for path in (tmp_path / "data").iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert not any(secret.encode() in path.read_bytes() for secret in secrets)


def test_a_session_needs_its_csrf_token_and_ends_with_the_password(serve, empty):
    user = empty.accounts.add_user("Ada", LOGIN["password"], "operator")
    browser = serve()[1][None]
    assert browser.post("/login", data=LOGIN).status_code == 415
    answer = browser.post("/login", json=LOGIN)
    assert re.search("HttpOnly.*SameSite=lax", answer.headers["set-cookie"])
    verdict = {"json": {"hits": ["none"], "verdict": "rejected"}}
    for token, status in (("", 403), ("wrong", 403), (answer.json()["csrf_token"], 404)):
        sent = browser.post("/api/v1/reviews", headers={"x-csrf-token": token}, **verdict)
        assert sent.status_code == status
    empty.accounts.change_user(user.id, role="viewer")
    assert browser.get("/api/v1/hits.csv").status_code == 403
    empty.accounts.change_user(user.id, password="another password")
    assert browser.get("/api/v1/me").status_code == 401


def test_logins_are_limited_and_errors_repeat_no_password(serve, empty):
    empty.accounts.add_user("ada", LOGIN["password"], "viewer")
    nobody = serve()[1][None]
    assert "horse" not in nobody.post("/login", json={"password": "horse"}).text
    statuses = [nobody.post("/login", json=LOGIN | {"password": "x"}).status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert int(nobody.post("/login", json=LOGIN | {"name": "ADA"}).headers["retry-after"]) > 500


def test_large_bodies_are_refused_whether_or_not_they_state_their_size(serve, monkeypatch):
    monkeypatch.setattr(guard, "MAX_UPLOAD", 300_000)
    _, clients = serve()
    assert clients[None].post("/login", json={"name": "a" * 250_000}).status_code == 413
    request = clients["operator"].build_request(
        "POST", "/api/v1/identify", files={"file": bytes(400_000)}
    )
    headers = {"content-type": request.headers["content-type"]}
    for body in (request.read(), iter([request.content])):
        assert (
            clients["operator"].post(request.url, content=body, headers=headers).status_code == 413
        )


def test_tls(empty, tmp_path):
    authority, own = trustme.CA(), tmp_path / "own.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    authority.configure_trust(context := ssl.create_default_context())
    empty.accounts.add_user("ada", LOGIN["password"], "administrator")
    with empty.serve(port=0, tls=(own, own)) as serving:
        answer = httpx.post(f"{serving.url}/login", json=LOGIN, verify=context, timeout=PATIENCE)
    assert (serving.url[:6], serving.setup_url) == ("https:", None)
    assert "Secure" in answer.headers["set-cookie"]
    with pytest.raises(SettingsError, match="not a PEM certificate"):
        empty.serve(port=0, tls=(__file__, __file__))
    with refusing_port() as port, pytest.raises(SettingsError, match="already in use"):
        empty.serve(port=port)


def test_the_commands_for_a_server(cli):
    add = [sys.executable, "-m", "sightlist", "users", "add", "ada", "--role", "operator"]
    subprocess.run(add, input=b"correct horse\n", env=cli.environment, check=True)
    headers = {"authorization": f"Bearer {cli('tokens', 'add', 'monitor').out.strip()}"}
    process = cli.start("serve", "--port", 0)
    url = next(match[0] for line in process.stderr if (match := re.search("http://.*", line)))
    assert "/login#setup=" in process.stderr.readline()
    assert httpx.post(f"{url}/login", json=LOGIN, timeout=PATIENCE).json()["role"] == "operator"
    with (
        httpx.Client(base_url=url, headers=headers, timeout=PATIENCE) as api,
        api.stream("GET", "/api/v1/events") as listener,
    ):
        cli("tokens", "remove", "monitor")
        assert api.get("/metrics").status_code == 401
        process.send_signal(signal.SIGTERM)
        assert listener.read().startswith(b": alive")
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert [entry["action"] for entry in cli("log", "--json").json].count("configured") == 3
