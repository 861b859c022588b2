"""The loop of an agent that chooses from features."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import Memory
from aces_gym.envs.features.protocol import Bits, Features, Indices, Masks, Observations

Generators = Sequence[np.random.Generator]
Choose = Callable[[Observations, Masks, Any, Generators], tuple[Any, Any]]  # takes and gives a recurrent state
Chooser = Callable[..., Indices]  # takes observations, masks and, if not all rows have a choice, those that do

# A matrix product can round differently at another size, and a near tie then goes the other way. So a torch model
# always sees this many rows, and an episode does not depend on how many others share its batch.
ROWS = 128


class Spaces(NamedTuple):
    """What a policy sees and chooses from, for one player in one episode."""

    observation: gym.Space[Any]
    action: gym.spaces.Discrete

    @classmethod
    def of(cls, features: Features) -> "Spaces":
        return cls(features.observation_space(), gym.spaces.Discrete(features.action_count))


class FeatureAgent:
    """A batch agent. ``choose`` is given the features' observations and masks, and gives a choice for each episode."""

    def __init__(self, features: Memory | Features, choose: Callable[[Observations, Masks], Indices]) -> None:
        self._features, self._choose = features, choose
        self._played: Indices | None = None

    def act_batch(self, observations: Bits) -> Indices:
        if self._played is not None:
            self._features.record(self._played, observations)
        choices = self._choose(self._features.observe(observations), self._features.masks())
        self._played = self._features.translate(choices)
        return self._played.copy()


def choose_by_parts(
    choose: Choose, rngs: Generators, states: dict[int, Any], inputs: Observations, masks: Masks
) -> Indices:
    """Choose for ``ROWS`` episodes at a time. ``states`` keeps each part's recurrent state."""
    chosen = []
    for first in range(0, len(masks), ROWS):
        own = rngs[first : first + ROWS]
        rows = first + np.arange(ROWS) % len(own)
        actions, states[first] = choose(each(itemgetter(rows), inputs), masks[rows], states.get(first), own)
        chosen.append(actions[: len(own)])
    return np.concatenate(chosen).astype(np.int64)


def choose_where(
    choose: Callable[[Generators, Observations, Masks], Indices],
    rngs: Generators,
    inputs: Observations,
    masks: Masks,
    decides: Masks | None = None,
) -> Indices:
    """Choose only in the rows that ``decides`` marks, if it is given. The others take the first choice."""
    if decides is None:
        return choose(rngs, inputs, masks)
    choices, rows = np.zeros(len(masks), np.int64), np.flatnonzero(decides)
    if len(rows):
        choices[rows] = choose([rngs[row] for row in rows.tolist()], each(itemgetter(rows), inputs), masks[rows])
    return choices


def pick(logits: NDArray[np.float64], masks: Masks, rngs: Generators | None) -> Indices:
    """Take the likeliest allowed action or, given generators, draw one from each episode's own."""
    logits = np.where(masks, logits, -np.inf).round(8)
    if not rngs:
        return logits.argmax(axis=1)  # of hosts that are alike, the first
    below = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
    return (below > np.array([[rng.random()] for rng in rngs]) * below[:, -1:]).argmax(axis=1)


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    """``function(*arrays)``, or for dicts the same for each of their parts."""
    if isinstance(arrays[0], dict):
        return {name: function(*(one[name] for one in arrays)) for name in arrays[0]}
    return function(*arrays)
