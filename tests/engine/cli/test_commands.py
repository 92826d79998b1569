import shutil
import subprocess
import sys
import uuid
from datetime import datetime, timedelta

import av
import cv2
import numpy as np
import pytest

from tests.scenes import Actor, film


@pytest.fixture
def blank(tmp_path):
    cv2.imwrite(str(tmp_path / "blank.jpg"), np.zeros((200, 200, 3), np.uint8))
    return tmp_path / "blank.jpg"


def test_the_demo(cli, tmp_path):
    *hits, summary = cli("demo", "--json").json
    assert sorted((hit["stream"], hit["person"]) for hit in hits) == [
        ("corridor", "Grace Hopper"),
        ("entrance", "Grace Hopper"),
    ]
    with av.open(tmp_path / "sightlist-demo/entrance.mp4") as container:
        assert 2 * sum(1 for _ in container.decode(video=0)) == summary["frames"]
    assert not (tmp_path / "data").exists()


def test_enrol_watch_review_remove(cli, photos, faces, tmp_path):
    name = '[bold]O\'Hopper; --"%s" =1+1 :smile:'
    assert cli("enroll", photos / "Grace.jpg", "--name", name, "--json").json[0]["name"] == name
    assert name in cli("people", "list").out
    film(tmp_path / "door.mp4", [Actor(faces.grace, 0.5, 2)])

    hit, summary = cli("--json", "watch", "door.mp4").json
    contract = {"type", "id", "stream", "track", "person", "score", "threshold", "time", "offset"}
    assert set(hit) == contract | {"frame", "box", "stored", "person_id", "list", "link"}
    assert (hit["type"], hit["stream"], hit["person"], hit["frame"]) == ("hit", "door", name, 6)
    assert (hit["offset"], len(hit["box"]), uuid.UUID(hit["id"]).version) == (0.5, 4, 5)
    assert datetime.fromisoformat(hit["time"]).utcoffset() == timedelta(0)
    assert (summary["type"], summary["frames"], summary["hits"]) == ("summary", 24, 1)

    assert name in cli("hits", "--snapshots", "faces").out
    assert cv2.imread(str(tmp_path / f"faces/{hit['id']}.jpg")).shape == (112, 112, 3)
    assert cli("people", "show", name, "--json").json[0]["hits"] == 1
    cli("people", "remove", name)
    assert cli("people", "list", "--json").json == []


def test_identify_verify_and_detect(cli, photos, blank, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(blank, folder)
    cli("enroll", photos / "Grace.jpg")
    stranger, grace = cli("identify", folder, "--json").json
    assert (stranger["person"], grace["person"]) == (None, "Grace")
    assert set(grace) >= {"source", "box", "person", "score", "threshold", "candidates"}
    choice, warning = cli.err.splitlines()
    assert choice.startswith("Using the ")
    assert warning == f"Warning: {folder / 'blank.jpg'}: no face found"

    images = cli("detect", folder, "--json").json
    assert [len(image["faces"]) for image in images] == [1, 1, 0]
    assert set(images[0]["faces"][0]) == {"box", "score", "landmarks"}

    (result,) = cli("verify", photos / "Grace.jpg", photos / "Eileen.jpg", "--json").json
    assert result["same"] is False
    assert result["score"] < result["threshold"]


def test_a_refusal_fails_the_command_and_keeps_the_good_file(cli, photos, blank):
    refused, enrolled = cli("enroll", blank, photos / "Grace.jpg", "--json", code=1).json
    assert (refused["reason"], enrolled["status"]) == ("no face found", "enrolled")
    assert [person["name"] for person in cli("people", "list", "--json").json] == ["Grace"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("watch missing.mp4", "missing.mp4: No such file"),
        ("watch wrong.yaml", "wrong.yaml: not a video"),
        ("watch --config wrong.yaml", "line 2: unknown key 'adress'"),
        ("watch", "Name a video file or camera"),
        ("watch blank.jpg --watchlist nowhere", "nowhere: No such file"),
        ("enroll blank.jpg", "blank.jpg: no face found"),
        ("detect blank.jpg", "blank.jpg: no face found"),
        ("verify missing.jpg blank.jpg", "missing.jpg: No such file"),
        ("people show Nobody", "Nobody on the list is named 'Nobody'"),
        ("people list --data blank.jpg", "Cannot use blank.jpg as the data folder"),
        ("detect blank.jpg --embedder nothing", "no embedder named"),
        ("identify blank.jpg --false-alert-rate 5", "One in a thousand is 0.001"),
    ],
)
def test_a_mistake_gives_one_clear_message(cli, blank, tmp_path, arguments, message):
    (tmp_path / "wrong.yaml").write_text("streams:\n  - adress: a.mp4\n")
    (line,) = cli("--device", "cpu", *arguments.split(), code=1).err.splitlines()
    assert message in line
    assert cli.out == ""


def test_bench_reports_its_figures(cli, carphone):
    (report,) = cli("bench", carphone, "--copies", 2, "--live", 2, "--seconds", 1, "--json").json
    assert (report["frames"], report["live_cameras"]) == (240, 2)
    assert report["realtime_cameras"] == pytest.approx(report["frames_per_second"] / 29.97, abs=0.2)
    stages = report["stage_ms_per_frame"]
    assert set(stages) >= {"decode", "detect", "track", "align", "embed", "match"}
    assert sum(stages.values()) == pytest.approx(report["cpu_ms_per_frame"], abs=0.01)
    assert (
        0
        < report["latency_ms"]["p50"]
        <= report["latency_ms"]["p95"]
        <= report["latency_ms"]["p99"]
    )


def test_help_loads_nothing_heavy():
    program = "import sys, sightlist.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "av", "cv2", "sqlalchemy", "pydantic"} & set(loaded)
