"""Seeds for the episodes that follow an explicit seed: SplitMix64's outputs, cut to 53 bits.

The sensors' noise comes from SplitMix64 too. Its key is read off the game's stream before an episode's first step, or
the first after a new seed, so it follows from the seed and takes nothing from that stream.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Words = TypeVar("Words", int, NDArray[Any])  # one, or an array of uint64

GAMMA = 0x9E3779B97F4A7C15
MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
SEED_BITS = 53  # what JSON and a float hold exactly
NOISE_ROWS = 1024  # draws in each step, one for each row of blue's table and more
_MASK = (1 << 64) - 1
_FEW = 16  # below this, Python's integers are faster than NumPy's


def mix(value: Words) -> Words:
    value = ((value ^ (value >> 30)) * MULTIPLIERS[0]) & _MASK
    value = ((value ^ (value >> 27)) * MULTIPLIERS[1]) & _MASK
    return value ^ (value >> 31)


def seed_counter(root: int, resets: int) -> int:
    """SplitMix64's state after ``resets`` outputs. A root of any size is folded in, 64 bits at a time from the top."""
    state, root, resets = 0, int(root), int(resets)
    for shift in reversed(range(0, max(root.bit_length(), 1), 64)):
        state = mix(((state + GAMMA) & _MASK) ^ ((root >> shift) & _MASK))
    return (state + resets * GAMMA) & _MASK


def seed_counters(roots: Sequence[int], resets: Sequence[int]) -> list[int] | NDArray[np.uint64]:
    """``seed_counter`` for each pair."""
    if len(roots) < _FEW or max(roots) > _MASK:
        return list(map(seed_counter, roots, resets))
    return mix(np.array(roots, np.uint64) ^ GAMMA) + np.array(resets, np.uint64) * GAMMA


def advance(counter: Words) -> tuple[Words, Words]:
    """The next state and its seed."""
    counter = (counter + GAMMA) & _MASK
    return counter, mix(counter) >> (64 - SEED_BITS)


def noise_key(stream: Sequence[int]) -> int:
    """Make the key from the Mersenne Twister's words and position."""
    return mix((mix(stream[1] << 32 | stream[2]) + stream[-1]) & _MASK) | 1


def noise_draw(key: int, step: int, row: int) -> int:
    """Give 64 random bits for a row of blue's table in one step."""
    return mix((key + GAMMA * (step * NOISE_ROWS + row)) & _MASK)


def episode_seed(root: int, resets: int) -> int:
    """The seed of the episode that comes ``resets`` unseeded resets after ``reset(seed=root)``."""
    return root if resets == 0 else advance(seed_counter(root, resets - 1))[1]
