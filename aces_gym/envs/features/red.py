"""Red's observations and actions in an env's form. Red's plain observation is its memory, so this keeps no state."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.features import graph
from aces_gym.envs.features.core import Bits, Indices, ObservationKind, Observations
from aces_gym.envs.game import Game
from aces_gym.envs.red_layout import NOTHING, PortableRedObservation, RedLayout
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.scenario.observation import RED_HOST, RED_SUBNET, RED_TURN, red_size
from aces_gym.scenario.settings import check_choice

if TYPE_CHECKING:
    from aces_gym.envs.features.red_kernels import Kernels


@cache
def _kernels() -> "Kernels":
    from aces_gym.envs.features.red_kernels import KERNELS  # numba is slow to load

    return KERNELS


class RedFeatures:
    """Its methods take what an engine gives or wants, and the place of each game's network. It trusts its caller."""

    graph_columns = graph.RED_GRAPH_COLUMNS

    def __init__(
        self, scenarios: Sequence[Scenario], observation: ObservationKind, slots: int | None, threads: int | None = 1
    ) -> None:
        check_choice("observation", observation, get_args(ObservationKind))
        self.observation, self.slots, self._threads = observation, slots, threads
        self._bits, self._actions, self._needs = (
            np.array(table, np.int16)
            for table in zip(*(_tables(RedLayout(scenario, slots)) for scenario in scenarios), strict=True)
        )
        self.observation_size, self.action_count = self._bits.shape[1], self._actions.shape[1]
        if slots and observation == "graph":
            self._graphs, self._columns = graph.Graphs(scenarios, slots), _graph_places(slots)
            self._rows = np.ascontiguousarray(self._bits[:, self._columns])
            self._rows[self._graphs.present == 0] = NOTHING

    def translate(self, actions: Indices, networks: Indices) -> Indices:
        return self._actions[networks, actions].astype(np.int64) if self.slots else actions

    def observe(self, bits: Bits, networks: Indices) -> Observations:
        if not self.slots:
            return bits
        if self.observation == "graph":
            hosts = np.zeros((len(bits), self.slots, len(self.graph_columns)), np.float32)
            _kernels().write_graph(len(bits), self._threads, bits, networks, self._rows, self._graphs.fixed, hosts)
            return self._graphs.around(hosts, networks)
        padded = np.empty((len(bits), self.observation_size), np.int8)
        _kernels().write_bits(len(bits), self._threads, bits, networks, self._bits, padded)
        return padded

    def masks(self, bits: Bits, networks: Indices) -> NDArray[np.bool_]:
        masks = np.empty((len(bits), self.action_count), bool)
        _kernels().write_masks(len(bits), self._threads, bits, networks, self._needs, masks)
        return masks

    def project(self, game: Game, observation: ArrayLike | Observations) -> PortableRedObservation:
        if self.observation != "graph" or not isinstance(observation, dict):
            return game.project_red(observation)
        rows, shape = np.asarray(observation["hosts"]), (self.slots, len(self.graph_columns))
        if rows.shape != shape:
            raise InputError(f"a graph's hosts have the shape {shape}, not {rows.shape}")
        bits, hosts = np.zeros(self.observation_size), len(game.scenario.hosts)
        bits[self._columns[:hosts]] = rows[:hosts, : self._columns.shape[1]]
        return game.project_red(bits)


def _tables(layout: RedLayout) -> tuple[Indices, Indices, Indices]:
    return layout.own_bits, layout.own_actions, layout.needs


def _graph_places(slots: int) -> Indices:
    """For each slot and each column that is not fixed, its place among the padded bits."""
    turn, hosts, subnets = np.split(np.arange(red_size(slots, slots)), [len(RED_TURN), red_size(slots, 0)])
    return np.hstack(
        [hosts.reshape(-1, len(RED_HOST)), subnets.reshape(-1, len(RED_SUBNET)), np.tile(turn, (slots, 1))]
    )
