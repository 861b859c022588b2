"""Richer observations, fewer actions and masks, all from nothing but what one side has seen and done."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.features.core import ActionKind, Bits, Indices, MemoryCore, ObservationKind, Observations
from aces_gym.envs.features.red import RedFeatures
from aces_gym.envs.game import Game, checked_slots
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_count


class Memory:
    """Blue's memory of ``count`` episodes. The envs keep the same, and so can an agent, on the observations it gets.

    For each step, call ``translate`` on the chosen actions and then ``record`` with those and the new observations.

    ``observation="memory"`` appends to the challenge's bits, for ``H`` observed hosts or slots:

    - ``H`` bits: a scan has been seen here in this episode;
    - ``H`` bits: the latest scan was seen here;
    - ``8 H`` bits: for each host, the decoys placed since its last restore;
    - a bit for each of blue's verbs and then ``H`` bits: the verb and the host of the last action.

    ``observation="graph"`` gives a dict: ``hosts`` has the ``GRAPH_COLUMNS`` for each slot, ``links`` the bits of
    ``Link`` for each pair of slots, and ``present`` tells which slots have a host.

    ``actions="compact"`` offers sleep and, for each host, analyse, remove, restore and "next decoy".

    ``slots`` pads observations and actions, as in an env.
    """

    def __init__(
        self,
        game: Game,
        count: int = 1,
        observation: ObservationKind = "challenge",
        actions: ActionKind = "challenge",
        slots: int | None = None,
    ) -> None:
        self._game, self._count = game, check_count("count", count, 1)
        self.slots = _slots_for(game, observation, slots)
        self.core = MemoryCore([game.scenario], self._count, observation, actions, self.slots, game.slots)
        self.action_names, self.observation_size = self.core.names(game.scenario.host_names), self.core.observation_size

    @property
    def last_actions(self) -> Indices:
        return self.core.last_actions.copy()

    def translate(self, actions: ArrayLike) -> Indices:
        """The indices in ``game.actions`` for these actions."""
        return self.core.translate(checked_actions(actions, self._count, len(self.action_names)))

    def record(self, actions: ArrayLike, observations: ArrayLike) -> None:
        """Note the game's actions that were played, and its observations that followed."""
        self.core.record(checked_actions(actions, self._count, len(self._game.actions)), self._checked(observations))

    def forget(self, games: ArrayLike) -> None:
        """Begin a new episode where ``games`` is true."""
        chosen = np.asarray(games)
        if chosen.shape != (self._count,) or chosen.dtype != bool:
            raise InputError(f"games must be {self._count} booleans, not {chosen.dtype} of shape {chosen.shape}")
        self.core.forget(chosen)

    def observe(self, observations: ArrayLike) -> Observations:
        """The game's current observations, in the form that was asked for."""
        return self.core.observe(self._checked(observations))

    def masks(self) -> NDArray[np.bool_]:
        """False for a decoy that can't be placed, and for any action on an empty slot or where blue has no session."""
        return self.core.masks()

    def select(self, games: Sequence[int]) -> Self:
        """An independent memory with a copy of each of these episodes."""
        chosen = copy.copy(self)
        chosen.core, chosen._count = self.core.select(games), len(games)
        return chosen

    def _checked(self, observations: ArrayLike) -> Bits:
        bits, shape = np.ascontiguousarray(observations, np.int8), (self._count, self._game.observation_size)
        if bits.shape != shape:
            raise InputError(f"the game's observations have the shape {shape}, not {bits.shape}")
        return bits


class RedMemory:
    """``Memory`` for an attacker: from the game's observations to the red env's, and back from its actions.

    Red's plain observation is a memory already, and its actions are few, so only ``"graph"`` and ``slots`` matter.
    ``masks`` are those of the latest ``observe``.
    """

    def __init__(
        self,
        game: Game,
        count: int = 1,
        observation: ObservationKind = "challenge",
        actions: ActionKind = "challenge",
        slots: int | None = None,
    ) -> None:
        self._layout, self._networks = game.red_layout, np.zeros(check_count("count", count, 1), np.int64)
        self.slots = _slots_for(game, observation, slots)
        self.core = RedFeatures([game.scenario], observation, self.slots)
        self.action_names = Game(game.scenario, self.slots).red_actions
        self.observation_size = self.core.observation_size
        own, first_places = np.unique(self._layout.own_actions, return_index=True)
        self._game_actions = np.zeros(own[-1] + 1, np.int64)
        self._game_actions[own] = first_places
        self.observe(np.zeros((count, self._layout.size), np.int8))

    def translate(self, actions: ArrayLike) -> Indices:
        """The indices in ``game.red_actions`` for these actions."""
        chosen = checked_actions(actions, len(self._networks), len(self.action_names))
        return self._game_actions[self.core.translate(chosen, self._networks)]

    def record(self, actions: ArrayLike, observations: ArrayLike) -> None:
        """The observations hold all that there is to note."""

    def observe(self, observations: ArrayLike) -> Observations:
        if np.shape(observations) != (shape := (len(self._networks), self._layout.size)):
            raise InputError(f"the game's observations have the shape {shape}, not {np.shape(observations)}")
        self._bits = self._layout.unpadded(observations).copy()
        return self.core.observe(self._bits.copy(), self._networks)

    def masks(self) -> NDArray[np.bool_]:
        return self.core.masks(self._bits, self._networks)


class _RedAcross:
    def __init__(self, features: RedFeatures, networks: Indices) -> None:
        self._features, self._networks = features, networks

    def translate(self, actions: Indices) -> Indices:
        return self._features.translate(actions, self._networks)

    def record(self, actions: Indices, observations: Bits) -> None:
        """The observations hold all that there is to note."""

    def observe(self, observations: Bits) -> Observations:
        self._bits = np.ascontiguousarray(observations)
        return self._features.observe(self._bits, self._networks)

    def masks(self) -> NDArray[np.bool_]:
        return self._features.masks(self._bits, self._networks)


def memories_across(scenarios: Sequence[Scenario], side: Side, slots: int) -> Callable[[Indices], Any]:
    """Makes padded memories with compact actions, given the place of each episode's network. They check nothing."""
    if side == "red":
        return partial(_RedAcross, RedFeatures(scenarios, "challenge", slots))
    blank = MemoryCore(scenarios, 1, "challenge", "compact", slots)

    def memory(networks: Indices) -> MemoryCore:
        made = blank.select([0] * len(networks))
        made.forget(np.ones(len(networks), bool), networks.astype(np.uint32))
        return made

    return memory


def _slots_for(game: Game, observation: ObservationKind, slots: int | None) -> int | None:
    slots = game.slots if slots is None else slots
    return checked_slots(slots, [game.scenario]) if slots is not None or observation == "graph" else None


def checked_actions(actions: ArrayLike, games: int, count: int) -> Indices:
    """A new array, with one of ``count`` actions for each game."""
    given = np.asarray(actions)
    if given.shape != (games,) or given.dtype.kind not in "iu":
        raise InputError(f"actions must be {games} whole numbers, not {given.dtype} of shape {given.shape}")
    indices = given.astype(np.int64)
    unsigned = indices.view(np.uint64)  # so that one comparison finds negative numbers too
    if unsigned[unsigned.argmax()] >= count:  # faster than max on a small batch
        bad = int(np.argmax(unsigned >= count))
        raise InputError(f"an action is a whole number from 0 to {count - 1}, not {given[bad]} (sub-env {bad})")
    return indices
