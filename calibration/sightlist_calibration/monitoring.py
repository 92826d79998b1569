"""Compare the false alerts that reviewers found with the number that the configured rate allows.

Rejected hits are a lower bound on the false alerts, whichever hits the reviewers chose to look
at. Rejected and pending hits together are an upper bound. Neither assumes a random sample.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

ALTERNATIVE_RATIO = 4.0
"""The multiple of the configured rate that the test is tuned for. Evidence accumulates from
`(ratio - 1) / ln(ratio)`, or 2.2, times that rate."""
FALSE_ALARM_PROBABILITY = 1e-4
"""An upper bound per day, for independent false alerts at the configured rate."""
_RAISE_THRESHOLD = -math.log(FALSE_ALARM_PROBABILITY)
_CLEAR_THRESHOLD = _RAISE_THRESHOLD / 2


class DailyCounts(NamedTuple):
    expected_count: float
    rejected_count: int
    pending_count: int


def is_rate_exceeded(days: Iterable[DailyCounts], was_exceeded: bool = False) -> bool:
    """Run a Poisson CUSUM over `days`, oldest first. The last one may be incomplete.

    The statistic restarts only between days, and each restart begins a likelihood ratio. Ville's
    inequality bounds the chance that it ever reaches the threshold, however often it is checked.
    Pending hits cannot raise the alarm, but count as false until they are reviewed once it is
    raised. `was_exceeded` is the previous result, for hysteresis within a day.
    """
    raise_threshold = _CLEAR_THRESHOLD if was_exceeded else _RAISE_THRESHOLD
    statistic, is_exceeded = 0.0, False
    for day in days:
        count = day.rejected_count + (day.pending_count if is_exceeded else 0)
        statistic += count * math.log(ALTERNATIVE_RATIO)
        statistic -= day.expected_count * (ALTERNATIVE_RATIO - 1)
        is_exceeded = statistic >= (_CLEAR_THRESHOLD if is_exceeded else raise_threshold)
        statistic = min(max(statistic, 0.0), _RAISE_THRESHOLD)  # the cap shortens a recovery
    return is_exceeded


def compute_count_bounds(rejected_count: int, pending_count: int) -> tuple[float, float]:
    """Return exact 95% Poisson bounds on the mean number of false alerts."""
    from scipy.special import gammaincinv

    low = gammaincinv(rejected_count, 0.025) if rejected_count else 0.0
    return float(low), float(gammaincinv(rejected_count + pending_count + 1, 0.975))
