"""The engine protocol over a list of CybORG simulations."""

import copy
import pickle
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.cyborg.native import native_scenario
from aces_gym.engines.cyborg.readback import NetworkReading, read_network
from aces_gym.engines.cyborg.simulation import Simulation
from aces_gym.engines.protocol import (
    SETTING_CODES,
    STATUS_FIELDS,
    HostTruth,
    Outcome,
    Truths,
    blank_truths,
    most_red_bits,
    most_watched,
)
from aces_gym.engines.seeds import advance
from aces_gym.scenario import Scenario
from aces_gym.scenario.observation import BITS_PER_HOST


class CyborgEngine:
    name = "cyborg"

    def __init__(self, scenarios: Sequence[Scenario], count: int) -> None:
        self.settings = np.zeros(count, SETTING_CODES)
        self.status = np.zeros(count, STATUS_FIELDS)
        self._scenarios, self._bits = scenarios, BITS_PER_HOST * most_watched(scenarios)
        self._red_bits = most_red_bits(scenarios)
        self._games = [Simulation(native_scenario(scenarios[0])) for _ in range(count)]
        self._networks = np.zeros(count, int)  # that each simulation was built for

    def observations(self) -> NDArray[np.int8]:
        observations = np.zeros((len(self._games), self._bits), np.int8)
        for row, game in zip(observations, self._games, strict=True):
            row[: len(game.observation)] = game.observation
        return observations

    def red_observations(self) -> NDArray[np.int8]:
        observations = np.zeros((len(self._games), self._red_bits), np.int8)
        for row, game in zip(observations, self._games, strict=True):
            if game.free_red:
                bits = game.free_red.observation(waiting=game.red.delay > 0)
                row[: len(bits)] = bits
        return observations

    def reserve(self, steps: int) -> None:
        """CybORG's lists grow by themselves."""

    def seed(self, games: Sequence[int], seeds: Sequence[int]) -> None:
        for game, seed in zip(games, seeds, strict=True):
            self._games[game].seed(seed)

    def start(self, games: Sequence[int]) -> None:
        for game in games:
            if (network := self.settings[game]["network"]) != self._networks[game]:
                simulation = Simulation(native_scenario(self._scenarios[network]))
                simulation.context.stream.setstate(self._games[game].context.stream.getstate())
                self._games[game], self._networks[game] = simulation, network
            self._games[game].start(self.settings[game], self.status[game])

    def restart(self) -> None:
        for game in np.flatnonzero(self.status["over"]).tolist():
            status = self.status[game]
            status["seed_counter"], seed = advance(int(status["seed_counter"]))
            status["restarts"] += 1
            self.seed([game], [seed])
            self.start([game])

    def step(self, actions: NDArray[np.int64], red_actions: NDArray[np.int64] | None = None) -> Outcome:
        running = np.flatnonzero(~self.status["over"])
        self.restart()
        rewards = np.zeros(len(self._games))
        for game in running:
            red_action = 0 if red_actions is None else int(red_actions[game])
            rewards[game] = self._games[game].step(int(actions[game]), red_action, self.status[game])
        ends = self.status["over"].copy()
        return rewards, ends, bool(ends.any()), bool(self.status["crash"].any())

    def step_only_game(self, actions: NDArray[np.int64]) -> tuple[NDArray[np.int8], float, bool]:
        rewards, _, ended, _ = self.step(actions)
        return self.observations(), rewards.item(), ended

    def select(self, games: Sequence[int]) -> Self:
        chosen = copy.copy(self)
        chosen.settings, chosen.status = self.settings[list(games)], self.status[list(games)]
        chosen._networks = self._networks[list(games)]
        chosen._games = [pickle.loads(pickle.dumps(self._games[game])) for game in games]  # faster than deepcopy
        return chosen

    def truth(self, game: int) -> list[HostTruth]:
        return self._games[game].truth()

    def truths(self, slots: int) -> Truths:
        truths = blank_truths(len(self._games), slots)
        for index, game in enumerate(self._games):
            for slot, host in enumerate(game.truth()):
                truths.red_access[index, slot] = ("none", "user", "privileged").index(host.red_access)
                truths.red_knows[index, slot], truths.decoys[index, slot] = host.red_knows, host.decoys
                truths.service_stopped[index, slot] = host.service_stopped
        return truths

    def host_losses(self, slots: int) -> NDArray[np.int64]:
        losses = np.zeros((len(self._games), slots), np.int64)
        for row, game in zip(losses, self._games, strict=True):
            row[: len(game.hosts)] = game.host_losses()
        return losses

    def read_network(self, game: int) -> NetworkReading:
        return read_network(self._games[game], self._scenarios[self._networks[game]])

    def stream_state(self, game: int) -> tuple[int, ...]:
        return self._games[game].context.stream.getstate()[1]
