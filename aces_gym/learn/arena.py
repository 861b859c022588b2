"""The batch that a policy trains on, as that policy and its critic see it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.saved.networks import Form
from aces_gym.agents.saved.shortlist import Shortlists
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED

_KNOWN_OPPONENTS = len(SCRIPTED) + 1  # the critic tells these apart, the first agent included; rivals are one kind
Seen = tuple[Any, NDArray[np.bool_]]  # observations and masks


class Arena:
    """``envs`` has the features of ``form``. All its episodes begin together, and last ``length`` steps."""

    def __init__(self, envs: Any, side: Side, form: Form) -> None:
        envs.reset(seed=0)
        self.envs, self.count, self.length = envs, envs.num_envs, envs.episode(0).settings.steps
        self._form = form
        self._lists = Shortlists(envs.scenarios, side, envs.slots) if form == "shortlist" else None
        self._spare_length = 0

    def reset(self, seed: int) -> Seen:
        observations, _ = self.envs.reset(seed=seed)
        self._step, self._rewards, self._total = 0, np.zeros(self.count, np.float32), np.zeros(self.count)
        networks, self.opponents = self.envs.draws()
        if self._lists:
            self._list = self._lists.begin(networks)
            self._stakes, self._nearness = (self._lists.facts[name][networks] for name in ("stake", "to_target"))
            self._cheap = self._lists.facts["cheap"][networks].astype(np.float32)
        return self._seen(observations)

    def step(self, actions: NDArray[np.int64]) -> tuple[Seen, NDArray[np.float32]]:
        observations, rewards, *_ = self.envs.step(self._list.translate(actions) if self._lists else actions)
        self._step, self._rewards, self._total = self._step + 1, rewards.astype(np.float32), self._total + rewards
        return self._seen(observations), self._rewards

    def critic_inputs(self) -> NDArray[np.float32]:
        """The time, the last reward and the hidden state. A critic for any size gets only sums over hosts."""
        truths, time_left = self.envs.truths(), 1 - self._step / self.length
        hidden: Sequence[NDArray[Any]] = [truths.red_access > 0, truths.red_access > 1, truths.red_knows]
        if self._lists:
            shells, held, known = (flags.astype(np.float32) for flags in hidden)
            pairs = [(shells - held, self._stakes), (shells, self._nearness), (known, self._stakes)]
            sums = [*(np.einsum("ij,ij->i", *pair) for pair in pairs), np.abs(self._total) / (self._step + 5)]
            # What cheap hosts will cost if they are left to red. A small critic is slow to learn this product.
            drain = np.einsum("ij,ij->i", held, self._cheap) * time_left / 2
            hidden = [np.log1p(sums).T, drain[:, None], self.opponents[:, None] == np.arange(_KNOWN_OPPONENTS)]
        elif self._form == "shared":
            hidden = [np.log1p(flags.sum(axis=1, keepdims=True)) for flags in hidden]
        times = np.full((self.count, 1), time_left)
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

    def _seen(self, observations: Any) -> Seen:
        masks = self.envs.action_masks()
        return self._list.look(observations, masks) if self._lists else (observations, masks)


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    """``function(*arrays)``, or for dicts the same for each of their parts."""
    if isinstance(arrays[0], dict):
        return {name: function(*(one[name] for one in arrays)) for name in arrays[0]}
    return function(*arrays)
