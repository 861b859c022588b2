"""Richer observations, fewer actions and masks, all from nothing but what blue has seen and done."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.features.core import ActionKind, Bits, Indices, MemoryCore, ObservationKind, Observations
from aces_gym.envs.game import Game, checked_slots
from aces_gym.errors import InputError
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
        slots = game.slots if slots is None else slots
        self.slots = checked_slots(slots, [game.scenario]) if slots is not None or observation == "graph" else None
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
