"""Every fault at once, on a real RTSP server. `benchmarks.faults` times the recovery."""

import re
import threading
from itertools import pairwise

import pytest

from tests import faults
from tests.servers import wait_for

pytestmark = pytest.mark.services

REASONS = {
    "refuses": "Connection refused",
    "stalls": "stopped sending|no answer",
    "restarts": "no stream at this path",
}


def noticed(statuses):
    told = (re.search(reason, statuses[case].error or "") for case, reason in REASONS.items())
    return all(told) and statuses["truncates slices"].damaged > 10


@pytest.fixture(scope="module")
def outcomes(listed, faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    clips = faults.clips(folder, (faces.grace, faces.eileen))
    return faults.endure(listed, folder, clips, 4, noticed)


@pytest.mark.parametrize("case", faults.CASES)
def test_hits_resume_in_order_and_time_does_not_leap(outcomes, case):
    outcome = outcomes[case]
    assert (outcome.after.state, outcome.after.error) == ("running", None)
    for earlier, later in pairwise(outcome.hits):
        elapsed = (later.time - earlier.time).total_seconds()
        assert earlier.frame <= later.frame
        assert 0 <= later.offset - earlier.offset <= elapsed + 12


@pytest.mark.parametrize("case", REASONS)
def test_a_camera_that_is_down_says_why(outcomes, case):
    during = outcomes[case].during
    assert during.state == "down"
    assert during.error.startswith("127.0.0.1:")
    assert re.search(REASONS[case], during.error)
    assert outcomes[case].after.reconnects >= 1


def test_a_new_size_or_codec_is_taken_up(outcomes):
    assert (outcomes["changes size"].during.width, outcomes["changes size"].after.width) == (
        480,
        720,
    )
    assert outcomes["changes codec"].after.codec == "hevc"


def test_damage_is_counted(outcomes):
    assert outcomes["truncates slices"].after.damaged > 10


def test_no_connection_is_left_behind(outcomes):
    wait_for(lambda: "sightlist-camera" not in [thread.name for thread in threading.enumerate()])
    assert len(outcomes) == len(faults.CASES)
