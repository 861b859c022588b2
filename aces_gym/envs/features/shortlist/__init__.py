"""The shortlist: the few hosts that matter now, whatever the network's size. Saved policies depend on every column.

A fixed rule picks them from what the player has seen and done. The policy sees only those hosts and a summary of the
whole, and acts only on them, so its layers cost the same on 200 hosts as on 13.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from aces_gym.engines.arrays import Records, copied_rows, usable
from aces_gym.envs.features.protocol import Bits, Features, FeatureSpec, Indices, Masks, Observations
from aces_gym.envs.features.shortlist.facts import NOTHING, PLACES, facts_of
from aces_gym.envs.game import Game, checked_slots
from aces_gym.errors import InputError
from aces_gym.scenario.model import MAX_HOSTS


class _State(NamedTuple):
    """Each array has a row for each episode."""

    is_due: Masks  # it has an observation that the list doesn't show yet
    episodes: Records
    hosts: Records
    listed: Indices  # the slot of the host in each place
    actions: Indices  # the latest, among the padded ones
    rows: Records
    wholes: Records
    allowed: Masks


class Shortlist(Features):
    """A choice is sleep, or else verb by verb over the list's places. ``padded`` has the side's compact actions."""

    def __init__(self, spec: FeatureSpec, padded: Features) -> None:
        super().__init__(spec, count := len(padded.networks))
        self._padded, self._slots, rules = padded, checked_slots(spec.slots, spec.scenarios), self._rules
        self.facts, self.action_count = (
            facts_of(spec.scenarios, self._slots, spec.rulebook),
            1 + len(rules.VERBS) * PLACES,
        )
        self.observation_size = padded.observation_size
        self._state = _State(
            is_due=np.ones(count, bool),
            episodes=np.zeros(count, rules.EPISODE),
            hosts=np.zeros((count, self._slots), rules.HOST),
            listed=np.full((count, PLACES), NOTHING, np.int64),
            actions=np.zeros(count, np.int64),
            rows=np.zeros((count, PLACES), rules.ROW),
            wholes=np.zeros(count, rules.WHOLE),
            allowed=np.zeros((count, self.action_count), bool),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.facts, self._state = usable(self.facts), _State(*map(usable, self._state))

    @property
    def _rules(self) -> Any:
        return import_module(f"{__name__}.{self.spec.side}")  # numba is slow to load

    def observe(self, bits: Bits) -> Observations:
        self._look(bits)
        rows, wholes = self._state.rows[..., None], self._state.wholes[:, None]
        return {"hosts": rows.view(np.float32).copy(), "whole": wholes.view(np.float32).copy()}

    def masks(self) -> Masks:
        return self._state.allowed.copy()

    def translate(self, choices: Indices) -> Indices:
        """A masked choice is sleep."""
        state, episodes, (verbs, places) = self._state, np.arange(len(choices)), np.divmod(choices - 1, PLACES)
        is_played = (choices > 0) & state.allowed[episodes, choices]
        state.actions[:] = np.where(is_played, 1 + verbs * self._slots + state.listed[episodes, places], 0)
        return self._padded.translate(state.actions.copy())

    def record(self, actions: Indices, bits: Bits) -> None:
        self._padded.record(actions, bits)
        self._state.is_due[:] = True
        self._look(bits)

    def forget(self, episodes: Masks, settings: Records | None = None) -> None:
        super().forget(episodes, settings)
        self._padded.forget(episodes, settings)
        for array in self._state:
            _clear(array, episodes)
        self._state.is_due[episodes], self._state.listed[episodes] = True, NOTHING

    def select(self, episodes: Sequence[int]) -> Self:
        chosen = super().select(episodes)
        chosen._padded = self._padded.select(episodes)
        chosen._state = _State(*(copied_rows(array, list(episodes)) for array in self._state))
        return chosen

    def names(self, game: Game | None, episode: int = 0) -> tuple[str, ...]:
        """They name the hosts that are on the list now."""
        hosts = [f"place {place}" for place in range(PLACES)]
        if game is not None:
            for place, slot in enumerate(self._state.listed[episode].tolist()):
                hosts[place] = hosts[place] if slot == NOTHING else game.scenario.host_names[slot]
        return ("sleep", *(f"{verb} {host}" for verb in self._rules.VERBS for host in hosts))

    def project(self, game: Game, observation: Observations) -> Any:
        if isinstance(observation, dict):
            raise InputError("a shortlist doesn't hold its hosts' names; action_names tells who is on it now")
        return game.project(observation) if self.spec.side == "blue" else game.project_red(observation)

    def observation_space(self) -> gym.Space[Any]:
        row, whole = (layout.itemsize // np.float32().itemsize for layout in (self._rules.ROW, self._rules.WHOLE))
        return gym.spaces.Dict(
            hosts=gym.spaces.Box(0, MAX_HOSTS, (PLACES, row), np.float32),
            whole=gym.spaces.Box(0, MAX_HOSTS, (whole,), np.float32),
        )

    def _look(self, bits: Bits) -> None:
        state = self._state
        if state.is_due.any():
            for array in (state.rows, state.wholes, state.allowed):
                _clear(array, state.is_due)
            seen = self._padded.observe(bits), self._padded.masks()
            self._rules.LOOK(len(bits), self.spec.threads, self.facts, self.networks, *seen, *state)
            state.is_due[:] = False


def _clear(array: Records, episodes: Masks) -> None:
    array.view(np.uint8).reshape(len(array), -1)[episodes] = 0  # NumPy is slow to assign to records
