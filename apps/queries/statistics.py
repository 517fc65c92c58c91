"""Statistics that a few wild values do not mislead. The same points always give the same answer."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_PAIRED = 1000
"""Pairs grow with the square of the points, so a longer series is thinned evenly to fit its line."""
NOISE = 1e-9


class Line(NamedTuple):
    slope: float
    p_value: float
    """How often points without a trend would line up as well."""


def fit(x: Floats, y: Floats) -> Line:
    """Theil and Sen's median of the slopes between all pairs, with the Mann-Kendall test. `x` must rise."""
    kept = np.linspace(0, len(x) - 1, min(len(x), MOST_PAIRED)).round().astype(int)
    x, y = x[kept], y[kept]
    earlier, later = np.triu_indices(len(x), 1)
    rises = y[later] - y[earlier]
    ties = np.unique(y, return_counts=True)[1]
    variance = (_spread(len(y)) - sum(map(_spread, ties.tolist()))) / 18
    score = max(abs(np.sign(rises).sum()) - 1, 0) / math.sqrt(variance) if variance else 0
    return Line(float(np.median(rises / (x[later] - x[earlier]))), math.erfc(score / math.sqrt(2)))


def departures(x: Floats, y: Floats, line: Line, lengths: Floats) -> tuple[Floats, Floats]:
    """What is expected at each point, and how far off the point is, as a modified z-score.

    A total grows with the length of its period and an average does not, so whichever fits better is expected.
    """
    expected = _along(x, y, line)
    if np.ptp(lengths):
        rates = y / lengths
        by_length = _along(x, rates, fit(x, rates)) * lengths
        if np.median(np.abs(y - by_length)) <= np.median(np.abs(y - expected)) + NOISE * np.abs(y).max():
            expected = min(expected, by_length, key=lambda guess: np.abs(y - guess).sum())
    off = y - expected
    off[np.abs(off) <= NOISE * np.abs(y).max()] = 0
    # The constants make each estimate a standard deviation. The median is 0 if most points are on the line.
    deviation = 1.4826 * np.median(np.abs(off)) or 1.2533 * np.mean(np.abs(off))
    return expected, off / deviation if deviation else off


def _along(x: Floats, y: Floats, line: Line) -> Floats:
    return np.asarray(line.slope * x + np.median(y - line.slope * x))


def _spread(count: int) -> int:
    return count * (count - 1) * (2 * count + 5)
