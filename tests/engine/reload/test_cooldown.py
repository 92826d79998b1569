"""A restart of a camera neither extends its `cooldown` nor repeats an alert."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from sightlist import Camera
from sightlist.alerts.handover import Handover, Interruption
from sightlist.arrays import Box
from sightlist.store.hits import Stay
from tests.scenes import Actor, film
from tests.servers import wait_for


@pytest.fixture(scope="module")
def clip(tmp_path_factory, faces):
    path = tmp_path_factory.mktemp("clip") / "door.mp4"
    return film(path, [Actor(faces.grace, 0, 1)], 60, size=(480, 320), rate=2)


@pytest.mark.parametrize("workers", [None, 1])
def test_pass_after_cooldown_raises_hit_after_reload(site, config, clip, workers):
    """A reload replays the clip, so the person passes again in its first second."""
    camera = {"url": str(clip), "realtime": True, "cooldown": 1}
    with site.watch(config=config.save([camera]), workers=workers) as run:
        wait_for(lambda: run.summary.hits == 1 and run.summary.streams[0].offset >= 3)
        config.apply([camera | {"min_face": 40}])
        wait_for(lambda: run.summary.hits == 2)


@pytest.mark.parametrize(
    ("absent_before", "downtime", "absent_after", "is_flushed", "is_continued"),
    [
        (13, 1, 2, True, False),
        (7, 1, 8, True, False),
        (13, 1, 2, False, False),
        (3, 1, 4, True, True),
        (0, 25, 0.5, True, True),
        (4.5, 25, 0.5, False, True),
        (4.5, 25, 0.5, True, False),
        (0, 25, 5, False, False),
        (0, 600, 0.5, False, False),
    ],
)
def test_sighting_continues_only_within_cooldown_or_if_in_view_throughout(
    absent_before, downtime, absent_after, is_flushed, is_continued
):
    """Durations are in seconds, and `cooldown` is 10."""
    box, stop_time = Box(100, 100, 50, 50), datetime.now(UTC) - timedelta(seconds=downtime)
    stay = Stay(stop_time - timedelta(seconds=absent_before), 60, 0.9, box)
    hits = SimpleNamespace(
        stays=lambda _, __, since: {"hit": stay} if stay.last_seen >= since else {}
    )
    moment = SimpleNamespace(
        time=stop_time + timedelta(seconds=downtime + absent_after),
        offset=absent_after,
        in_source=lambda box: box,
    )
    sighting = SimpleNamespace(
        look=SimpleNamespace(moment=moment), entry=SimpleNamespace(key=1), box=box, best_score=0.5
    )
    camera = Camera(url="rtsp://door.example/", cooldown=10)
    handover = Handover(hits, camera, Interruption(stop_time, is_flushed))
    assert asyncio.run(handover.continued_by(sighting)) == ("hit" if is_continued else None)
