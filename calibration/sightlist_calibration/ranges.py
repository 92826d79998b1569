"""Where to clip a tensor for INT8."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Method = Literal["minmax", "percentile", "entropy"]

_BINS = 2048
_LEVELS = 128
_PERCENTILE = 0.99999


class Magnitudes:
    """A histogram of a tensor's absolute values, whose largest is known."""

    def __init__(self, peak: float) -> None:
        self.peak = peak
        self._counts = np.zeros(_BINS, np.int64)

    def add(self, values: NDArray[np.float32]) -> None:
        """Zeros are left out: any range holds them exactly, and a ReLU gives little else."""
        if self.peak:
            bins = (np.abs(values[values != 0]) * (_BINS / self.peak)).astype(np.intp)
            self._counts += np.bincount(np.minimum(bins, _BINS - 1), minlength=_BINS)

    def limit(self, method: Method) -> float:
        if method == "minmax" or not self._counts.any():
            return self.peak
        if method == "percentile":
            cumulative = self._counts.cumsum()
            bins = int(cumulative.searchsorted(_PERCENTILE * cumulative[-1])) + 1
        else:
            bins = min(range(_BINS, _LEVELS - 1, -16), key=self._divergence)
        return self.peak * bins / _BINS

    def _divergence(self, bins: int) -> float:
        """Kullback-Leibler, of the histogram clipped to so many bins from its 128-level copy."""
        kept = self._counts[:bins].astype(np.float64)
        clipped = kept.copy()
        clipped[-1] += self._counts[bins:].sum()
        used, level = clipped > 0, np.arange(bins) * _LEVELS // bins
        spread = np.bincount(level, kept) / np.maximum(np.bincount(level, used), 1)
        p, q = clipped[used], np.maximum(spread[level][used], 1e-4)
        p, q = p / p.sum(), q / q.sum()
        return float(p @ np.log(p / q))
