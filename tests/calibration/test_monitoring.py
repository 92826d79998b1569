import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist_calibration.monitoring import DailyCounts, compute_count_bounds, is_rate_exceeded

daily_counts = st.builds(DailyCounts, st.floats(0, 20), st.integers(0, 30), st.integers(0, 300))


def find_alarm_day(random, expected_per_day, ratio, day_count=30, checks_per_day=8):
    """Simulate a camera whose false alerts are all rejected, and check it all day long."""
    days = []
    for day_index in range(day_count):
        increments = random.poisson(ratio * expected_per_day / checks_per_day, checks_per_day)
        for check, count in enumerate(increments.cumsum().tolist(), 1):
            today = DailyCounts(expected_per_day * check / checks_per_day, count, 0)
            if is_rate_exceeded([*days, today]):
                return day_index
        days.append(today)
    return None


@pytest.mark.parametrize("expected_per_day", [0.1, 2, 50])
def test_repeated_checks_of_a_camera_at_its_rate_raise_no_alarm(expected_per_day):
    random = np.random.default_rng(0)
    assert {find_alarm_day(random, expected_per_day, 1) for _ in range(40)} == {None}


def test_camera_at_five_times_its_rate_is_detected_within_days():
    random = np.random.default_rng(0)
    alarm_days = [find_alarm_day(random, 2, 5) for _ in range(50)]
    assert (np.median(alarm_days) <= 1, max(alarm_days) < 7) == (True, True)


@given(st.lists(daily_counts, max_size=30))
def test_pending_hits_neither_raise_an_alarm_nor_clear_one(days):
    without_rejections = [day._replace(rejected_count=0) for day in days]
    without_pending = [day._replace(pending_count=0) for day in days]
    assert not is_rate_exceeded(without_rejections)
    assert is_rate_exceeded(days) >= is_rate_exceeded(without_pending)


@given(st.lists(daily_counts, max_size=30), st.booleans())
def test_result_is_stable_while_the_counts_are_unchanged(days, was_exceeded):
    result = is_rate_exceeded(days, was_exceeded)
    assert is_rate_exceeded(days, result) == result


def test_unreviewed_days_do_not_dilute_a_reviewed_one_and_clean_days_clear_it():
    unreviewed, bad, clean = DailyCounts(2, 0, 20), DailyCounts(2, 20, 0), DailyCounts(2, 1, 0)
    assert is_rate_exceeded([unreviewed] * 14 + [bad] + [unreviewed] * 14)
    assert not is_rate_exceeded([bad] * 20 + [clean] * 2, was_exceeded=True)


def test_bounds_match_the_exact_poisson_interval_and_cover_pending_hits():
    assert compute_count_bounds(0, 0) == pytest.approx((0, 3.689), abs=1e-3)
    assert compute_count_bounds(10, 0) == pytest.approx((4.795, 18.390), abs=1e-3)
    assert compute_count_bounds(10, 10) == pytest.approx((4.795, 30.888), abs=1e-3)
