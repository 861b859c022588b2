"""CAGE-2's batch as an arena, and what its critic is told with each observation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.choosing import Spaces
from aces_gym.envs.players import Opponent
from aces_gym.learn.arena import Arena, Seen
from aces_gym.learn.cage2.teacher import Teacher
from aces_gym.scenario.settings import SCRIPTED

_KNOWN_OPPONENTS = len(SCRIPTED) + 1  # the critic tells these apart, the first agent included; rivals are one kind
Columns = Sequence[NDArray[Any]]


class Cage2Arena(Arena):
    def __init__(self, envs: Any, teacher: Opponent | None = None) -> None:
        envs.reset(seed=0)
        self.envs, self.count, self.length = envs, envs.num_envs, envs.episode(0).settings.steps
        self.spaces, self.teacher = Spaces.of(envs.features), teacher

    def reset(self, seed: int, taught: bool = False) -> Seen:
        observations, _ = self.envs.reset(seed=seed)
        if taught and self.teacher:
            self._teaching = Teacher(self.teacher, self.envs, seed)
        self._step, self._rewards, self._total = 0, np.zeros(self.count, np.float32), np.zeros(self.count)
        self._networks, self.opponents = self.envs.draws()
        return observations, self.envs.action_masks()

    def step(self, actions: NDArray[np.int64]) -> tuple[Seen, NDArray[np.float32]]:
        observations, rewards, *_ = self.envs.step(actions)
        self._step, self._rewards, self._total = self._step + 1, rewards.astype(np.float32), self._total + rewards
        return (observations, self.envs.action_masks()), self._rewards

    def advice(self, masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return self._teaching.advise(masks)

    def critic_inputs(self, out: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Give the time, the last reward and the hidden state."""
        truths, times = self.envs.truths(), np.full((self.count, 1), self._time_left)
        hidden = self._hidden([truths.red_access > 0, truths.red_access > 1, truths.red_knows])
        columns = [times, np.log1p(np.abs(self._rewards))[:, None], *hidden]
        return np.concatenate(columns, axis=1, dtype=np.float32) if out is None else np.concatenate(columns, 1, out)

    def mean_score(self) -> float:
        return float(self.envs.scores[:, 0].mean())

    @property
    def _time_left(self) -> float:
        return 1 - self._step / self.length

    def _hidden(self, flags: Columns) -> Columns:
        """Give the critic's columns for the hosts on which red has a shell, is privileged, and knows the address."""
        return flags


class GraphArena(Cage2Arena):
    """A critic for networks of any size gets only sums over hosts."""

    def _hidden(self, flags: Columns) -> Columns:
        return [np.log1p(part.sum(axis=1, keepdims=True)) for part in flags]


class ShortlistArena(Cage2Arena):
    """Its sums weigh each host by what the shortlist knows of it."""

    def reset(self, seed: int, taught: bool = False) -> Seen:
        seen, facts = super().reset(seed, taught), self.envs.features.facts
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
