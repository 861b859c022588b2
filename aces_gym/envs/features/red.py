"""Red's features: padding, its graph and masks. Its plain observation is a memory already."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from aces_gym.envs.features import graph
from aces_gym.envs.features.protocol import Bits, Features, FeatureSpec, Indices, Masks, Observations
from aces_gym.envs.game import Game, slot_names
from aces_gym.envs.red_layout import NOTHING, PortableRedObservation, RedLayout
from aces_gym.errors import InputError
from aces_gym.scenario.actions import red_action_names
from aces_gym.scenario.observation import RED_HOST, RED_SUBNET, RED_TURN, red_size

if TYPE_CHECKING:
    from aces_gym.envs.features.red_kernels import Kernels


@cache
def _kernels() -> "Kernels":
    from aces_gym.envs.features.red_kernels import KERNELS  # numba is slow to load

    return KERNELS


class RedFeatures(Features):
    def __init__(self, spec: FeatureSpec, count: int) -> None:
        super().__init__(spec, count)
        layouts = [RedLayout(scenario, spec.slots) for scenario in spec.scenarios]
        self._bits = np.array([layout.own_bits for layout in layouts], np.int16)
        self._actions = np.array([layout.own_actions for layout in layouts], np.int16)
        self._needs = np.array([layout.needs for layout in layouts], np.int16)
        self.observation_size, self.action_count = self._bits.shape[1], self._actions.shape[1]
        self._seen = np.zeros((count, self._bits.max() + 1), np.int8)
        if spec.slots and spec.observation == "graph":
            self._graphs, self._columns = (
                graph.Graphs(spec.scenarios, spec.slots, spec.rulebook),
                _graph_bits(spec.slots),
            )
            self._rows = np.ascontiguousarray(self._bits[:, self._columns])
            self._rows[self._graphs.present == 0] = NOTHING

    def observe(self, bits: Bits) -> Observations:
        bits = self._seen = np.ascontiguousarray(bits)
        if not self.spec.slots:
            return bits.copy()
        given = len(bits), self.spec.threads, bits, self.networks
        if self.spec.observation == "graph":
            hosts = np.empty((len(bits), self.spec.slots, len(graph.RED_GRAPH_COLUMNS)), np.float32)
            _kernels().write_graph(*given, self._rows, self._graphs.fixed, hosts)
            return self._graphs.around(hosts, self.networks)
        padded = np.empty((len(bits), self.observation_size), np.int8)
        _kernels().write_bits(*given, self._bits, padded)
        return padded

    def masks(self) -> Masks:
        masks = np.empty((len(self._seen), self.action_count), bool)
        _kernels().write_masks(len(masks), self.spec.threads, self._seen, self.networks, self._needs, masks)
        return masks

    def translate(self, choices: Indices) -> Indices:
        return self._actions[self.networks, choices].astype(np.int64) if self.spec.slots else choices

    def record(self, actions: Indices, bits: Bits) -> None:
        """The observations hold all that there is to note."""

    def select(self, episodes: Sequence[int]) -> Self:
        chosen = super().select(episodes)
        chosen._seen = self._seen[list(episodes)]
        return chosen

    def names(self, game: Game | None, episode: int = 0) -> tuple[str, ...]:
        slots = slot_names((), self.spec.slots)
        return game.red_actions if game else red_action_names(slots, slots)

    def observation_space(self) -> gym.Space[Any]:
        if self.spec.observation == "graph":
            return self._graphs.space(graph.RED_GRAPH_COLUMNS)
        return gym.spaces.MultiBinary(self.observation_size)

    def project(self, game: Game, observation: ArrayLike | Observations) -> PortableRedObservation:
        if self.spec.observation != "graph" or not isinstance(observation, dict):
            return game.project_red(observation)
        rows, shape = np.asarray(observation["hosts"]), (self.spec.slots, len(graph.RED_GRAPH_COLUMNS))
        if rows.shape != shape:
            raise InputError(f"a graph's hosts have the shape {shape}, not {rows.shape}")
        bits, hosts = np.zeros(self.observation_size), len(game.scenario.hosts)
        bits[self._columns[:hosts]] = rows[:hosts, : self._columns.shape[1]]
        return game.project_red(bits)


def _graph_bits(slots: int) -> Indices:
    """For each slot and each column that is not fixed, its index among the padded bits."""
    turn, hosts, subnets = np.split(np.arange(red_size(slots, slots)), [len(RED_TURN), red_size(slots, 0)])
    return np.hstack(
        [hosts.reshape(-1, len(RED_HOST)), subnets.reshape(-1, len(RED_SUBNET)), np.tile(turn, (slots, 1))]
    )
