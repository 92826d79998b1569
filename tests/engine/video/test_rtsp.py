import json
import signal
from contextlib import ExitStack

import pytest

from sightlist import Camera
from tests.scenes import Actor, film
from tests.servers import MediaMtx, wait_for

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with MediaMtx(tmp_path_factory.mktemp("mediamtx")) as running:
        yield running


@pytest.fixture(scope="module")
def clips(tmp_path_factory, faces):
    folder = tmp_path_factory.mktemp("clips")
    return {
        name: film(folder / f"{name}.mp4", [Actor(face, 0, 1, to=(330, 180))])
        for name, face in vars(faces).items()
    }


def test_four_cameras_give_their_hits(server, clips, cli, photos, tmp_path):
    shown = {
        "cam1": "grace",
        "cam2": "eileen",
        "cam3": "eileen",
        "private4": "grace",
        "cam5": "driver",
    }
    config = "streams:\n" + "".join(f"  - name: {n}\n    url: {server.url(n)}\n" for n in shown)
    login = "rtsp://viewer:${SECRET}@"
    config = config.replace(server.url("private"), server.url("private").replace("rtsp://", login))
    (tmp_path / "streams.yaml").write_text(config)
    cli.environment["SECRET"] = server.PASSWORD
    cli("enroll", photos)
    with ExitStack() as stack:
        for path, person in shown.items():
            stack.enter_context(server.camera(path, clips[person]))
        process = cli.start("watch", "--config", "streams.yaml", "--json")
        hits = [json.loads(process.stdout.readline()) for _ in range(4)]
        process.send_signal(signal.SIGTERM)
        rest, errors = process.communicate(timeout=30)
    assert {hit["stream"]: hit["person"].lower() for hit in hits} == {
        path: person for path, person in shown.items() if person != "driver"
    }
    assert (process.returncode, json.loads(rest)["hits"]) == (0, 4), errors
    assert {hit["id"] for hit in cli("hits", "--json").json} == {hit["id"] for hit in hits}


def test_a_camera_that_comes_late_and_restarts_is_picked_up(server, clips, listed):
    with listed.watch(server.url("cam-restarts")) as run:
        hits = iter(run)
        assert f"127.0.0.1:{server.port}" in wait_for(lambda: run.summary.streams[0].error)
        with server.camera("cam-restarts", clips["grace"]):
            first = next(hits)
        with server.camera("cam-restarts", clips["eileen"]):
            second = next(hits)
    assert (first.person, second.person) == ("Grace", "Eileen")
    assert first.offset < second.offset
    assert first.frame < second.frame


def test_a_wrong_password_is_named_and_the_right_one_works(server, clips, listed):
    with server.camera("private", clips["grace"]) as url:
        cameras = [
            Camera(url=url, username=server.USER, password=password)
            for password in ("wrong", server.PASSWORD)
        ]
        with listed.watch(*cameras) as run:
            wait_for(lambda: "password was refused" in (run.summary.streams[0].error or ""))
            wait_for(lambda: run.summary.streams[1].hits)
