"""The observed false-alert rate, from the store to the API, the metrics and the fault."""

import uuid
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

from sightlist import Camera, Hit, Receiver
from sightlist.alerts import false_alerts
from sightlist.alerts.false_alerts import FalseAlertMonitor
from sightlist.arrays import Box
from sightlist.pipeline.health import TrackCounter
from sightlist.store.hits import NewHit, Stay
from sightlist.store.track_counts import TrackCount, write_track_counts
from tests.conftest import both_stores
from tests.servers import Hook, wait_for

BOX = Box(1.0, 2.0, 30.0, 40.0)


def get_midnight(days_ago):
    now = datetime.now(UTC)
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days_ago)


def store_tracks(site, start_time, track_count, rate=0.001, run_id=None):
    end_time = start_time.replace(hour=0) + timedelta(1)
    count = TrackCount(run_id or str(uuid.uuid4()), "door", start_time, end_time, track_count, rate)
    with site.runtime.database.write() as connection:
        write_track_counts(connection, [count])


def store_hits(site, time, hit_count, review, stream="door", is_poster=False):
    hits = [
        Hit(str(uuid.uuid4()), stream, 1, "Guest", 0.5, 0.4, time, 1.0, 5, BOX, True)
        for _ in range(hit_count)
    ]
    stays = {hit.id: Stay(time, 1.0, 0.5, BOX, is_poster) for hit in hits}
    site.runtime.hits.save([NewHit(hit, b"jpeg") for hit in hits], stays, 30)
    site.review(review, *stays)
    return list(stays)


def observe(site):
    monitor = FalseAlertMonitor(site.runtime.database, [])
    monitor.refresh()
    return monitor.observations


@both_stores
def test_rejections_and_tracks_cover_the_same_period(empty):
    start_time, hour = get_midnight(3) + timedelta(hours=12), timedelta(hours=1)
    store_hits(empty, start_time - hour, 20, "rejected")  # before tracks were counted
    for track_count in (400, 1000, 700):  # one run's total, rewritten and replayed out of order
        store_tracks(empty, start_time, track_count, run_id="a")
    store_tracks(empty, start_time + 2 * hour, 1000, rate=0.002)
    for review, hit_count in {"rejected": 4, "pending": 6, "confirmed": 5}.items():
        store_hits(empty, start_time + hour, hit_count, review)
    store_hits(empty, start_time + hour, 20, "rejected", is_poster=True)
    store_hits(empty, start_time + hour, 20, "rejected", stream="yard")
    store_tracks(empty, get_midnight(9), 50_000)  # its hits have expired
    empty.retention(7)

    (observed,) = observe(empty).values()
    assert (observed.since, observed.track_count, observed.expected_count) == (start_time, 2000, 3)
    assert (observed.rejected_count, observed.pending_count) == (4, 6)
    assert tuple(vars(observed.rate).values()) == (0.002, 0.000545, 0.0092)
    assert not observed.is_over_rate


def test_track_counts_expire_and_do_not_block_a_restore(empty, tmp_path):
    for days_ago in (9, 1):
        store_tracks(empty, get_midnight(days_ago), 100)
    empty.backup(tmp_path / "before.db")
    assert empty.restore(tmp_path / "before.db")["track_counts"] == 2
    empty.retention(7)
    assert empty.migrate(tmp_path / "target")["track_counts"] == 1


def test_track_counter_counts_each_identity_once_and_starts_a_row_each_day():
    counts = []
    counter = TrackCounter(uuid.uuid4(), "door", 0.001, counts.append)
    track = Mock()
    for days, track_id in [(0, 1), (0, 1), (0, 2), (2, 3)]:
        track.id, track.seen.time = track_id, get_midnight(-days)
        counter.update([track], [])
    counter.flush()
    counter.flush()
    assert [count.track_count for count in counts] == [2, 1]
    assert counts[1].end_time - counts[1].start_time == timedelta(1)


def test_track_counts_add_up_across_runs(empty, photos, footage):
    empty.enroll(photos)
    first_hit, _ = empty.watch(footage)
    list(empty.watch(footage, workers=1))
    empty.review("rejected", first_hit.id)
    observed = observe(empty)[first_hit.stream]
    assert (observed.track_count, observed.rejected_count, observed.pending_count) == (6, 1, 3)


def test_fault_follows_the_reviews_across_a_restart(empty, serve, turns, monkeypatch):
    monkeypatch.setattr(false_alerts, "_MIN_REFRESH_SECONDS", 0.1)
    monkeypatch.setattr(false_alerts, "_MAX_QUERY_TIME_FRACTION", 0.5)
    store_tracks(empty, get_midnight(1), 2000)
    hit_ids = store_hits(empty, get_midnight(1), 25, "pending")
    camera = Camera(name="door", url=turns.url, realtime=True)
    with Hook() as hook:
        receivers = [Receiver(name="desk", url=hook.url, secret=hook.SECRET)]

        def get_faults():
            return [e for e in hook.events("fault") if e["kind"] == "false_alerts"]

        with empty.watch(camera, receivers=receivers):
            assert not observe(empty)["door"].is_over_rate
            empty.review("rejected", *hit_ids)
            assert "rejected 25 hits" in wait_for(get_faults)[0]["detail"]

        viewer = serve(camera, receivers=receivers)[1]["viewer"]
        observed = wait_for(
            lambda: viewer.get("/api/v1/cameras").json()[0]["observed_false_alerts"]
        )
        assert (observed["rejected_count"], observed["is_over_rate"]) == (25, True)
        assert observed["rate"]["low"] > 0.005
        metrics = viewer.get("/metrics").text
        assert 'sightlist_hits_rejected{stream="door"} 25.0' in metrics
        assert 'sightlist_false_alert_rate_exceeded{stream="door"} 1.0' in metrics

        empty.review("confirmed", *hit_ids)
        wait_for(lambda: len(get_faults()) > 1)
    assert [(e["stream"], e["active"]) for e in get_faults()] == [("door", True), ("door", False)]
