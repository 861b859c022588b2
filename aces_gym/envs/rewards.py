"""Weights for the parts of a reward."""

import sys
from collections.abc import Mapping
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.episode import Score
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice

PARTS = Score._fields[1:]
Weights = tuple[float, ...]  # for each of the parts


def checked_weights(reward: Mapping[str, float] | None) -> Weights | None:
    """None if the reward is the game's own."""
    if reward is None:
        return None
    if not isinstance(reward, Mapping):
        raise InputError(f"reward maps parts to weights, like {{'action_cost': 0.5}}, not {reward!r:.60}")
    for part, weight in reward.items():
        check_choice("a part of the reward", part, PARTS)
        if not isinstance(weight, Real) or isinstance(weight, bool) or not abs(weight) <= sys.float_info.max:
            raise InputError(f"the reward's weight for {part} must be a finite number, not {weight!r:.60}")
    weights = tuple(float(reward.get(part, 1)) for part in PARTS)
    return None if set(weights) == {1} else weights


def weighted(weights: Weights, gains: NDArray[np.int64], restarted: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    """The rewards of a step in which the scores changed by ``gains``, in tenths and with a row for each part."""
    # Not a matrix product, whose rounding would depend on a game's place in the batch.
    rewards = sum((weight * part for weight, part in zip(weights, gains, strict=True)), np.zeros(gains.shape[1])) / 10
    return rewards if restarted is None else np.where(restarted, 0.0, rewards)
