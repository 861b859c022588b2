"""What is said about a sample of scores."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

Scores = NDArray[np.float64]
TAIL = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean with Student's 95% interval. One episode gives no spread, and so no interval."""

    n: int
    mean: float
    std: float | None
    ci_low: float | None
    ci_high: float | None

    @property
    def margin(self) -> float | None:
        return None if self.ci_high is None else self.ci_high - self.mean

    @property
    def excludes_zero(self) -> bool:
        return self.ci_low is not None and self.ci_high is not None and not self.ci_low <= 0 <= self.ci_high


@dataclass(frozen=True)
class Description(Estimate):
    iqm: float | None  # the mean of the middle half
    worst_5_percent: float | None  # their mean, of at least one episode


def estimate(scores: Scores) -> Estimate | None:
    """The mean and its interval, without the NaNs of unscored episodes. Whoever shows it must say how many."""
    scores = scores[~np.isnan(scores)]
    if len(scores) < 2:
        return Estimate(1, tidy(scores[0]), None, None, None) if len(scores) else None
    mean, std = scores.mean(), scores.std(ddof=1)
    margin = t_quantile(len(scores) - 1) * std / math.sqrt(len(scores))
    return Estimate(len(scores), *map(tidy, (mean, std, mean - margin, mean + margin)))


def describe(scores: Scores) -> Description | None:
    if (basics := estimate(scores)) is None:
        return None
    ordered = np.sort(scores[~np.isnan(scores)])
    worst = ordered[: math.ceil(TAIL * len(ordered))]
    return Description(**vars(basics), iqm=tidy(middle_mean(ordered)), worst_5_percent=tidy(worst.mean()))


def middle_mean(scores: Scores) -> Any:
    """Along the last axis, ``scipy.stats.trim_mean(scores, 0.25)``, whose import takes as long as a small study."""
    cut = scores.shape[-1] // 4
    return np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(axis=-1)


@cache
def t_quantile(degrees_of_freedom: int) -> float:
    return float(special.stdtrit(degrees_of_freedom, 0.975))


def tidy(value: float) -> float:
    """Round off the last bits, which differ between processors, and the sign of -0.0."""
    return round(float(value), 9) + 0.0


def summed(cells: list[Scores]) -> Scores:
    """For each episode number that all cells have, its scores summed. A longer cell moves them to keep its mean."""
    size = min(map(len, cells))
    return np.sum([one if len(one) == size else one[:size] + one.mean() - one[:size].mean() for one in cells], axis=0)
