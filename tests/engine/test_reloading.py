import json

import pytest

from tests.scenes import Actor, film
from tests.servers import PATIENCE, wait_for


@pytest.mark.parametrize("workers", [None, 2])
def test_changes_are_taken_up_and_wrong_ones_are_not(listed, faces, tmp_path, workers, caplog):
    film(tmp_path / "stay.mp4", [Actor(faces.grace, 0, 200)], size=(480, 320), rate=3)

    def save(**streams):
        stay = {"url": "stay.mp4", "realtime": True, "cooldown": PATIENCE}
        streams = [{"name": name, **stay, **own} for name, own in streams.items()]
        (tmp_path / "streams.yaml").write_text(json.dumps({"streams": streams}))

    def hits():
        return {stream.name: stream.hits for stream in run.summary.streams}

    def states():
        return [stream.state for stream in run.summary.streams]

    save(kept={}, changed={}, removed={})
    out = tmp_path / "tracks"
    with listed.watch(config=tmp_path / "streams.yaml", workers=workers, tracks=out) as run:
        wait_for(lambda: hits() == {"kept": 1, "changed": 1, "removed": 1})
        wait_for(lambda: states() == ["running"] * 3)  # a worker's report follows its hits
        save(kept={"min_fase": 40})
        assert "Did you mean 'min_face'" in wait_for(lambda: run.summary.config_error)
        assert states() == ["running"] * 3

        save(kept={}, added={}, changed={"min_face": 40})
        wait_for(lambda: hits() == {"kept": 1, "added": 1, "changed": 1})
        wait_for((out / "changed.2.txt").exists)
        wait_for(lambda: 1 < run.summary.streams[2].looks < run.summary.streams[0].looks)
        assert run.summary.config_error is None
    assert "The earlier settings stay in use" in caplog.text
    assert run.summary.hits == 4
    assert {path.stem for path in out.iterdir()} == {
        *("kept", "changed", "changed.2", "removed", "added")
    }


def test_probe_reports_each_source_or_its_fault(cli, footage, tmp_path):
    (tmp_path / "streams.yaml").write_text(f"streams: [{{url: {footage}}}, {{url: gone.mp4}}]")
    good, bad = cli("probe", "--config", "streams.yaml", code=1).out.splitlines()
    assert good.endswith("h264, 640x360, 12.0 frames a second")
    assert bad.split() == ["failed", "gone", "(gone.mp4):", "No", "such", "file", "or", "directory"]


def test_a_slip_in_a_url_changes_nothing_and_another_clip_gets_new_ids(
    empty, photos, faces, tmp_path
):
    def save(url):
        stay = {"url": "a.mp4", "name": "stay", "realtime": True}
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [stay, {"url": url, "name": "x"}]}))

    empty.enroll(photos)
    film(tmp_path / "a.mp4", [Actor(faces.driver, 0, 60)], size=(480, 320), rate=1)
    for name in ("b.mp4", "c.mp4"):
        film(tmp_path / name, [Actor(faces.grace, 0, 1)])
    save("b.mp4")
    with empty.watch(config=tmp_path / "s.yaml") as run:
        wait_for(lambda: run.summary.hits)
        save("camera.example/stream")
        assert "No such file" in wait_for(lambda: run.summary.config_error)
        save("c.mp4")
        wait_for(lambda: len(empty.hits()) == 2)
