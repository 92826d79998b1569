from hypothesis import given
from hypothesis import strategies as st

from sightlist.arrays import Box
from sightlist.models.detection import Face
from sightlist.tracking.schedule import LookSchedule
from sightlist.tracking.tracker import Tracker
from sightlist.video.samples import Moment


def ids(tracker, now, *places):
    faces = [Face(Box(x, y, 50, 60), 0.9, None) for x, y in places]
    return [track.id for track in tracker.update(faces, Moment(0, now, None))[0]]


@given(st.floats(5, 60), st.floats(-400, 400))
def test_a_walker_keeps_one_track_at_any_frame_rate(rate, speed):
    tracker = Tracker()
    times = [index / rate for index in range(int(3 * rate))]
    assert {ids(tracker, now, (speed * now, 0))[0] for now in times} == {1}


@given(st.floats(5, 30), st.floats(60, 300))
def test_people_who_cross_keep_their_tracks(rate, speed):
    tracker = Tracker()
    for index in range(int(4 * rate)):
        x = speed * (index / rate - 2)
        assert ids(tracker, index / rate, (x, 0), (-x, 15)) == [1, 2]


@given(st.floats(5, 60))
def test_patience_is_in_seconds(rate):
    for gap, expected in ((0.7, 1), (1.3, 2)):
        tracker = Tracker()
        ids(tracker, 0, (0, 0))
        for index in range(1, int(gap * rate)):
            ids(tracker, index / rate)
        assert ids(tracker, gap, (0, 0)) == [expected]


def test_trackers_share_nothing():
    first, second = Tracker(), Tracker()
    assert ids(first, 0, (0, 0), (300, 0)) == [1, 2]
    assert ids(second, 0, (0, 0)) == [1]


@given(st.floats(5, 60), st.booleans())
def test_every_track_is_looked_at_about_once_a_second(rate, settled):
    schedule, looks = LookSchedule(), 0
    schedule.settled = settled
    for index in range(int(20 * rate)):
        if schedule.due(index / rate, 0.5):
            schedule.looked(index / rate, 0.5)
            schedule.hurry()
            looks += 1
    assert 20 <= looks <= 30
