"""Two real Ray nodes and PostgreSQL. `benchmarks.cluster` times the same."""

import json
import re
import shutil
import signal
from collections import Counter

import httpx
import pytest

from sightlist import SettingsError, Sightlist
from tests.clusters import RAY_SETTINGS, RayNodes
from tests.scenes import Actor, film
from tests.servers import PATIENCE, Hook, MediaMtx, picture_of, refusing_port, wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.services]


@pytest.fixture(scope="module")
def nodes():
    with RayNodes() as running:
        running.add()
        running.add()
        yield running


@pytest.fixture
def site(postgres, cli, photos):
    cli.environment |= RAY_SETTINGS | {"SIGHTLIST_DATA": postgres.new_database()}
    with Sightlist(cli.environment["SIGHTLIST_DATA"]) as sightlist:
        sightlist.enroll(photos)
        yield sightlist


def test_a_folder_is_spread_over_the_nodes_and_gives_the_same_hits(
    nodes, site, cli, footage, tmp_path
):
    (tmp_path / "clips").mkdir()
    for number in range(9):
        shutil.copy(footage, tmp_path / f"clips/{number}.mp4")
    (tmp_path / "clips/broken.mp4").write_text("junk")
    expected = [(hit.person, hit.frame, hit.score) for hit in site.watch(footage)]
    *hits, summary = cli("watch", "clips", "--cluster", nodes.address, "--json", code=1).json
    assert Counter((h["person"], h["frame"], h["score"]) for h in hits) == dict.fromkeys(
        expected, 9
    )
    assert Counter(stream["state"] for stream in summary["streams"]) == {"finished": 9, "failed": 1}
    assert len({stream["node"] for stream in summary["streams"]}) == 2
    assert "broken.mp4: not a video" in cli.err


def test_unstored_hit_is_spooled_on_its_node_and_by_the_command(nodes, site, cli, turns, tmp_path):
    stream = {"url": turns.url, "realtime": True, "cooldown": 0}
    (tmp_path / "s.yaml").write_text(json.dumps({"streams": [stream]}))
    cli.environment["SIGHTLIST_SPOOL"] = str(tmp_path / "spool")
    with site.runtime.database.write(alone=False) as connection:
        connection.exec_driver_sql("LOCK TABLE hits IN EXCLUSIVE MODE")
        process = cli.start("watch", "--config", "s.yaml", "--json", "--cluster", nodes.address)
        hit = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=PATIENCE)
    assert not hit["stored"]
    assert list(tmp_path.glob(f"spool/*/*{hit['id']}.hit"))
    assert hit["id"] in {stored.id for stored in site.hits()}  # from the nodes' spool
    assert site.snapshot(hit["id"])


def test_cameras_move_when_a_node_dies_or_joins_and_nobody_alerts_twice(
    nodes, site, cli, faces, photos, tmp_path
):
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1, to=(330, 180))])
    headers = {"authorization": f"Bearer {site.accounts.add_token('t', 'viewer')[1]}"}
    with MediaMtx(tmp_path) as server, server.camera("cam", clip) as url, Hook() as hook:
        streams = [{"name": name, "url": url, "cooldown": PATIENCE} for name in "abcd"]
        receivers = [{"name": "hook", "url": hook.url, "secret": hook.SECRET}]
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": streams, "receivers": receivers}))
        options = "--port", 0, "--json", "--cluster", nodes.address
        process = cli.start("serve", "--config", "s.yaml", *options)
        home = next(match[0] for line in process.stderr if (match := re.search("http://.*", line)))
        api = httpx.Client(base_url=home, headers=headers, timeout=PATIENCE)

        def cameras():
            return api.get("/api/v1/cameras").json()

        def spread():
            running = (c for c in cameras() if c["state"] == "running")
            return Counter(camera["node"][-7:-1] for camera in running)

        def settled():
            """Each camera has looked at her again."""
            looks = [camera["looks"] for camera in cameras()]
            wait_for(lambda: all(c["looks"] > looks[i] + 1 for i, c in enumerate(cameras())))

        wait_for(lambda: len(hook.events()) == 4)
        doomed, survivor = wait_for(lambda: list((now := spread()).values()) == [2, 2] and now)
        assert picture_of(api, "a").json()["faces"]

        nodes.kill(doomed)
        wait_for(lambda: spread() == {survivor: 4})
        settled()
        newcomer = nodes.add()
        wait_for(lambda: (now := spread()).keys() == {survivor, newcomer} and now.total() == 4)
        settled()
        assert (len(site.hits()), len({event["id"] for event in hook.events()})) == (4, 4)

        site.remove("Grace")
        site.enroll(photos / "Grace.jpg", name="G. Hopper")
        wait_for(lambda: len(hook.events()) >= 8)
        assert Counter(hit.person for hit in site.hits()) == {"G. Hopper": 4}
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors) == (0, False), errors
    assert {json.loads(line)["type"] for line in output.splitlines()} == {"hit", "summary"}


def test_mistakes_are_named(nodes, site, cli, empty, footage, tmp_path):
    with pytest.raises(SettingsError, match="needs PostgreSQL"):
        empty.watch(footage, cluster=nodes.address)
    with refusing_port() as port:
        assert "refused" in cli("watch", footage, "--cluster", f"127.0.0.1:{port}", code=1).err
    failed = cli("watch", footage, "--cluster", nodes.address, "--models", tmp_path, code=1)
    assert "face_detection_yunet" in failed.err


def test_node_with_unusable_gpu_is_a_fault_until_it_leaves(nodes, site, cli, tmp_path):
    gpu_node = nodes.add(gpus=1)
    with Hook() as hook:
        receivers = [{"name": "hook", "url": hook.url, "secret": hook.SECRET}]
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [], "receivers": receivers}))
        process = cli.start("serve", "--config", "s.yaml", "--port", 0, "--cluster", nodes.address)
        try:
            (fault,) = wait_for(lambda: hook.events("fault"))
        finally:
            nodes.kill(gpu_node)
        assert (fault["kind"], gpu_node in fault["detail"]) == ("gpu", True)
        wait_for(lambda: not hook.events("fault")[-1]["active"])
        process.send_signal(signal.SIGTERM)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 0, errors


def test_cluster_without_token_requires_auth_mode_disabled(postgres, cli):
    cli.environment |= RAY_SETTINGS | {"SIGHTLIST_DATA": postgres.new_database()}
    del cli.environment["RAY_AUTH_MODE"]
    with RayNodes(auth_mode="disabled") as cluster:
        arguments = "serve", "--port", 0, "--cluster", cluster.address
        assert "token authentication failed" in cli(*arguments, code=1).err

        cli.environment["RAY_AUTH_MODE"] = "disabled"
        process = cli.start(*arguments)
        assert any("The console is at" in line for line in process.stderr)
        process.kill()
        process.communicate()


def test_ray_version_that_accepts_clusters_without_token_is_rejected(postgres, monkeypatch):
    monkeypatch.setattr("ray.__version__", "2.60.1")
    with (
        refusing_port() as port,
        Sightlist(postgres.new_database()) as sightlist,
        pytest.raises(SettingsError, match=r"Ray 2\.60\.1 does not enforce token authentication"),
    ):
        sightlist.serve(port=0, cluster=f"127.0.0.1:{port}")
