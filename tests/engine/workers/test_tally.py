from datetime import UTC, datetime

from sightlist import Camera
from sightlist.status import StreamStatus
from sightlist.workers.tally import TRIES, History

DOOR, CLIP = Camera(name="door", url="rtsp://door.example/"), Camera(name="clip", url="a.mp4")
READING = [StreamStatus(name, "running", frames=10) for name in ("door", "clip")]
REPORT_TIME = datetime(2030, 1, 1, tzinfo=UTC)


def die(history):
    for name in history.cameras:
        history.keep(name, READING, REPORT_TIME)
        history.mourn(name, "it died")


def test_a_cameras_counts_run_on_and_a_files_start_again():
    (history := History()).update([DOOR, CLIP])
    assert not history.resumed([DOOR])
    die(history)
    assert [status.frames for status in history.statuses(READING)] == [20, 10]
    assert history.resumed([DOOR]) == {"door": (REPORT_TIME, False)}


def test_a_file_is_given_up_but_passes_no_deaths_to_another_of_its_name():
    (history := History()).update([DOOR, CLIP])
    for _ in range(TRIES):
        die(history)
    assert history.unfinished() == [DOOR]
    assert history.update([DOOR, other := Camera(name="clip", url="b.mp4")]) == ["clip"]
    die(history)
    assert history.unfinished() == [DOOR, other]
