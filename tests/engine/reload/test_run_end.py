"""No content of `streams.yaml` ends a run."""

import shutil
import time

import pytest

from sightlist import Camera, reloading
from sightlist.run_end import RunEndGuard
from sightlist.status import StreamStatus
from tests.servers import wait_for


def test_file_name_may_start_with_a_url_scheme(listed, footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(footage, "rtsp_door.mkv")
    assert [(p.stream, p.error) for p in listed.probe("rtsp_door.mkv")] == [("rtsp_door", None)]


def test_invalid_content_is_reported_and_changes_nothing(listed, config, door, monkeypatch):
    def raise_unexpected_error(_):
        raise KeyError("hunter2")

    def assert_rejected(content, expected):
        config.path.write_text(content)
        wait_for(lambda: expected in (run.summary.config_error or ""))
        assert "hunter2" not in run.summary.config_error
        assert (run.running, [s.name for s in run.summary.streams]) == (True, ["door"])

    with listed.watch(config=config.save([door | {"min_face": 120}])) as run:
        complete = config.path.read_text()
        assert_rejected("streams:\n- url: rtsp;//viewer:hunter2@host\n", "starts with rtsp://")
        assert_rejected("streams:\n- url: rtsp", "No such file")
        assert_rejected(complete.removesuffix("0\n"), "ends in the middle of this line")
        monkeypatch.setattr(reloading, "load_config", raise_unexpected_error)
        assert_rejected(complete, "cannot be applied: KeyError")


@pytest.mark.parametrize("workers", [None, 1])
def test_watch_outlives_edits_that_leave_no_working_source(listed, config, door, footage, workers):
    def get_states():
        return [stream.state for stream in run.summary.streams]

    with listed.watch(config=config.save([door]), workers=workers) as run:
        wait_for(lambda: get_states() == ["running"])
        config.apply([])
        time.sleep(1)  # for the removed stream to stop
        assert run.running
        config.apply([door | {"decoder": "mpeg4"}])
        wait_for(lambda: get_states() == ["failed"])
        config.apply([{"url": str(footage), "rate": 1}])
        wait_for(lambda: not run.running)
        assert get_states() == ["finished"]


def test_watch_waits_for_a_removed_camera_even_after_recordings_finish():
    camera, recording = Camera(name="door", url="rtsp://door.example/"), Camera(url="a.mp4")
    guard = RunEndGuard()
    guard.record_reload([recording, camera], [recording], [])
    guard.record_statuses([StreamStatus("a", "finished")])
    assert guard.keep_running
    guard.record_reload([recording], [recording, camera], [StreamStatus("a", "finished")])
    assert not guard.keep_running
