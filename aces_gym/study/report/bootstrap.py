"""The interquartile mean and the probability of improvement of Agarwal et al. (arXiv 2108.13264), for totals.

Each method is a stratum, and a training is drawn whole. Cells are no strata: one model plays them all, so they rise and
fall together, and drawing them apart gives intervals that are far too narrow.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from aces_gym.study.report.statistics import Scores, middle_mean, t_quantile, tidy

LEAST_TRAININGS = 5  # with fewer, even the range of the totals misses their median too often
_DRAWS = 10_000
_Z = 1.959963984540054


class Bounded(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # of 95%


def interquartile_mean(totals: Scores) -> Bounded:
    value, count = tidy(middle_mean(totals)), len(totals)
    if count < LEAST_TRAININGS:
        return Bounded(value, None)
    # Percentiles of few trainings lie too close together, so these are as far out as Student's t would be.
    tail = special.ndtr(-math.sqrt(count / (count - 1)) * t_quantile(count - 1))
    low, high = np.quantile(middle_mean(np.sort(totals)[_draws(count, 0)]), [tail, 1 - tail])
    return Bounded(value, (tidy(low), tidy(high)))


def chance_of_higher(first: Scores, second: Scores) -> Bounded:
    """The probability that a training of the first method beats one of the second. A tie counts half."""
    wins = (np.sign(np.sort(first)[:, None] - np.sort(second)) + 1) / 2
    value = float(wins.mean())
    if min(wins.shape) < LEAST_TRAININGS:
        return Bounded(tidy(value), None)
    drawn = ((_counts(len(first), 0) @ wins) * _counts(len(second), 1)).sum(axis=1) / wins.size
    low, high = np.quantile(drawn, [0.025, 0.975])
    # If every training of one beats every one of the other, so it is in every draw, which would claim certainty.
    low, high = min(low, _least_chance(value, *wins.shape)), max(high, 1 - _least_chance(1 - value, *wins.shape))
    return Bounded(tidy(value), (tidy(low), tidy(high)))


def _least_chance(found: float, *counts: int) -> float:
    """The score bound: the chance that lies 1.96 of its own standard errors (Hanley and McNeil's) below ``found``."""
    from scipy import optimize  # slow to import, and only methods need it

    def excess(chance: float) -> float:
        shared = (sum(counts) / 2 - 1) * ((1 - chance) / (2 - chance) + chance / (1 + chance))
        return found - chance - _Z * math.sqrt(chance * (1 - chance) * (1 + shared) / math.prod(counts))

    return float(optimize.brentq(excess, 0, min(found, 1 - 1e-9))) if found else 0.0


def _draws(count: int, stratum: int) -> NDArray[np.int64]:
    """Resample the trainings. NumPy has frozen this generator's stream, so `verify` gets the same in any release."""
    return np.random.RandomState(stratum).randint(count, size=(_DRAWS, count), dtype=np.int64)


@lru_cache(4)
def _counts(count: int, stratum: int) -> Scores:
    """How often each draw has each training."""
    indices = _draws(count, stratum) + count * np.arange(_DRAWS)[:, None]
    return np.bincount(indices.ravel(), minlength=indices.size).reshape(indices.shape).astype(float)
