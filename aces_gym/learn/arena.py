"""The batch that a policy trains on, as that policy and its critic see it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.scenario.settings import SCRIPTED

_KNOWN_OPPONENTS = len(SCRIPTED) + 1  # the critic tells these apart, the first agent included; rivals are one kind
Seen = tuple[Any, NDArray[np.bool_]]  # observations and masks
Columns = Sequence[NDArray[Any]]


class Arena:
    """All episodes of ``envs`` begin together, and last ``length`` steps."""

    def __init__(self, envs: Any) -> None:
        envs.reset(seed=0)
        self.envs, self.count, self.length = envs, envs.num_envs, envs.episode(0).settings.steps
        self._spare_length = 0

    def reset(self, seed: int) -> Seen:
        observations, _ = self.envs.reset(seed=seed)
        self._step, self._rewards, self._total = 0, np.zeros(self.count, np.float32), np.zeros(self.count)
        self._networks, self.opponents = self.envs.draws()
        return observations, self.envs.action_masks()

    def step(self, actions: NDArray[np.int64]) -> tuple[Seen, NDArray[np.float32]]:
        observations, rewards, *_ = self.envs.step(actions)
        self._step, self._rewards, self._total = self._step + 1, rewards.astype(np.float32), self._total + rewards
        return (observations, self.envs.action_masks()), self._rewards

    def critic_inputs(self) -> NDArray[np.float32]:
        """Give the time, the last reward and the hidden state."""
        truths, times = self.envs.truths(), np.full((self.count, 1), self._time_left)
        hidden = self._hidden([truths.red_access > 0, truths.red_access > 1, truths.red_knows])
        return np.concatenate([times, np.log1p(np.abs(self._rewards))[:, None], *hidden], axis=1, dtype=np.float32)

    def bytes_per_step(self) -> int:
        """Of one episode. Two rounds are in memory at once, and a round's rows are copied once."""
        observations, masks = self.reset(0)
        parts = observations.values() if isinstance(observations, dict) else [observations]
        features, others = sum(part.nbytes for part in parts), masks.nbytes + self.critic_inputs().nbytes
        return (2 * features + 3 * others) // self.count + 200

    def spare(self, observations: Any, length: int) -> Any:
        """Room for a round's observations, by episode and step. Fresh memory is slow, so two take turns."""
        if length != self._spare_length:
            make = partial(each, lambda one: np.empty((self.count, length, *one.shape[1:]), one.dtype), observations)
            self._spares, self._spare_length = [make(), make()], length
        self._spares.reverse()
        return self._spares[0]

    @property
    def _time_left(self) -> float:
        return 1 - self._step / self.length

    def _hidden(self, flags: Columns) -> Columns:
        """Give the critic's columns for the hosts on which red has a shell, is privileged, and knows the address."""
        return flags


class GraphArena(Arena):
    """A critic for networks of any size gets only sums over hosts."""

    def _hidden(self, flags: Columns) -> Columns:
        return [np.log1p(part.sum(axis=1, keepdims=True)) for part in flags]


class ShortlistArena(Arena):
    """Its sums weigh each host by what the shortlist knows of it."""

    def reset(self, seed: int) -> Seen:
        seen, facts = super().reset(seed), self.envs.features.facts
        self._stakes, self._nearness = facts["stake"][self._networks], facts["to_target"][self._networks]
        self._cheap = facts["cheap"][self._networks].astype(np.float32)
        return seen

    def _hidden(self, flags: Columns) -> Columns:
        shells, held, known = (part.astype(np.float32) for part in flags)
        pairs = [(shells - held, self._stakes), (shells, self._nearness), (known, self._stakes)]
        sums = [*(np.einsum("ij,ij->i", *pair) for pair in pairs), np.abs(self._total) / (self._step + 5)]
        # What cheap hosts will cost if they are left to red. A small critic is slow to learn this product.
        drain = np.einsum("ij,ij->i", held, self._cheap) * self._time_left / 2
        return [np.log1p(sums).T, drain[:, None], self.opponents[:, None] == np.arange(_KNOWN_OPPONENTS)]


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    """``function(*arrays)``, or for dicts the same for each of their parts."""
    if isinstance(arrays[0], dict):
        return {name: function(*(one[name] for one in arrays)) for name in arrays[0]}
    return function(*arrays)
