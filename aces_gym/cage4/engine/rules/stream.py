"""PCG64, and the ways in which NumPy's ``Generator`` consumes it."""

from typing import Any

import numpy as np

from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import routine, rule
from aces_gym.engines.machine import leading_zeros, upper_product

_MULTIPLIER_HIGH, _MULTIPLIER_LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)
_HALF = 1 << 32


@rule
def _word(stream: Record) -> Any:
    low = stream.low * _MULTIPLIER_LOW + stream.increment_low
    high = upper_product(stream.low, _MULTIPLIER_LOW) + stream.low * _MULTIPLIER_HIGH + stream.high * _MULTIPLIER_LOW
    high += stream.increment_high + np.uint64(low < stream.increment_low)
    stream.high, stream.low = high, low
    folded, turn = high ^ low, high >> np.uint64(58)
    return (folded >> turn) | (folded << (-turn & np.uint64(63)))


@rule
def _half_word(stream: Record) -> Any:
    if stream.has_spare:
        stream.has_spare = False
        return np.uint64(stream.spare)
    word = _word(stream)
    stream.has_spare, stream.spare = True, word >> np.uint64(32)
    return word & np.uint64(_HALF - 1)


@routine
def below(stream: Record, limit: int) -> int:
    """``integers(limit)``, and the index that ``choice`` takes, by Lemire's method. One out of one draws nothing."""
    if limit == 1:
        return 0
    while True:
        product: Any = np.int64(_half_word(stream)) * limit
        remainder = product & (_HALF - 1)
        if remainder >= limit or remainder >= _HALF % limit:  # the first test nearly always spares the division
            return product >> 32


@rule
def fraction(stream: Record) -> float:
    """``random()``."""
    return np.int64(_word(stream) >> np.uint64(11)) / 2.0**53


@routine
def skip_shuffle(stream: Record, count: int) -> None:
    """Draw what ``shuffle`` draws for a list of so many items. It masks each draw, and rejects one that is too high."""
    last = count - 1
    while last > 0:
        mask = (1 << (64 - leading_zeros(last))) - 1
        last -= np.int64(_half_word(stream)) & mask <= last
