"""Features for an agent's own use. These check what they are given."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from aces_gym.envs.features import make_features
from aces_gym.envs.features.protocol import ActionKind, Bits, FeatureSpec, Indices, Masks, ObservationKind, Observations
from aces_gym.envs.game import Game, checked_slots
from aces_gym.errors import InputError
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_count


class Memory:
    """Blue's features, as an env makes them, from the plain observations that an agent gets.

    For each step, call ``translate`` on the chosen actions and then ``record`` with those and the new observations.

    Args:
        game: The game whose observations it is given.
        count: The number of episodes. Every array has a row for each.
        observation: ``"challenge"``, ``"memory"``, ``"graph"`` or ``"shortlist"``, as in an env.
        actions: ``"challenge"``, or ``"compact"`` for sleep and each host's analyse, remove, restore and next decoy.
        slots: The number of hosts that observations and actions are padded to.
    """

    side: Side = "blue"

    def __init__(
        self,
        game: Game,
        count: int = 1,
        observation: ObservationKind = "challenge",
        actions: ActionKind = "challenge",
        slots: int | None = None,
    ) -> None:
        slots = game.slots if slots is None else slots
        self.slots = checked_slots(slots, [game.scenario]) if slots is not None or observation == "graph" else None
        self._game, self._own_game = game, Game(game.scenario, self.slots, game.rulebook)
        spec = FeatureSpec(self.side, [game.scenario], observation, actions, self.slots, game.slots, game.rulebook)
        self.features = make_features(spec, check_count("count", count, 1))
        self.observation_size, self._last_actions = self.features.observation_size, np.full(count, -1)
        self._translated = self._last_actions

    @property
    def action_names(self) -> tuple[str, ...]:
        """The names of the actions that ``translate`` takes. A shortlist's are those of the first episode."""
        return self.features.names(self._own_game)

    @property
    def last_actions(self) -> Indices:
        """What ``record`` was last given in each episode, or -1."""
        return self._last_actions.copy()

    def translate(self, actions: ArrayLike) -> Indices:
        """Give the index in ``game.actions``, or for red in ``game.red_actions``, of each of these ``actions``."""
        played = self._in_game(
            self.features.translate(checked_actions(actions, self._count, self.features.action_count))
        )
        self._translated = played.copy()
        return played

    def record(self, actions: ArrayLike, observations: ArrayLike) -> None:
        """Note the game's ``actions`` that were played, and its ``observations`` that followed."""
        played = checked_actions(actions, self._count, len(self._game.actions_of(self.side)))
        if self.features.spec.observation == "shortlist" and not np.array_equal(played, self._translated):
            raise InputError("a shortlist follows its own choices, so record must be given what translate last gave")
        self.features.record(played, self._checked(observations))
        self._last_actions = played

    def forget(self, games: ArrayLike) -> None:
        """Begin a new episode where ``games`` is true."""
        chosen = np.asarray(games)
        if chosen.shape != (self._count,) or chosen.dtype != bool:
            raise InputError(f"games must be {self._count} booleans, not {chosen.dtype} of shape {chosen.shape}")
        self.features.forget(chosen)
        self._last_actions = np.where(chosen, -1, self._last_actions)

    def observe(self, observations: ArrayLike) -> Observations:
        """Give the game's current ``observations`` in the form that was asked for."""
        return self.features.observe(self._checked(observations))

    def masks(self) -> Masks:
        """Give an env's action masks. Red's and a shortlist's are those of the latest ``observe``."""
        return self.features.masks()

    def select(self, games: Sequence[int]) -> Self:
        """Make an independent memory with a copy of the episode at each index in ``games``."""
        chosen = copy.copy(self)
        chosen.features, chosen._last_actions = self.features.select(games), self._last_actions[list(games)]
        chosen._translated = self._translated[list(games)]
        return chosen

    @property
    def _count(self) -> int:
        return len(self._last_actions)

    def _in_game(self, actions: Indices) -> Indices:
        return actions

    def _checked(self, observations: ArrayLike) -> Bits:
        bits = np.ascontiguousarray(observations, np.int8)
        if bits.shape != (shape := (self._count, self._game.observation_size_of(self.side))):
            raise InputError(f"the game's observations have the shape {shape}, not {bits.shape}")
        return bits


class RedMemory(Memory):
    """``Memory`` for an attacker, with the same arguments. Its actions are indices in ``game.red_actions``.

    Red's plain observation is a memory already, and its actions are few, so ``"memory"`` and ``"compact"`` add nothing.
    """

    side = "red"

    def _in_game(self, actions: Indices) -> Indices:
        return self._game.red_layout.padded_actions[actions]

    def _checked(self, observations: ArrayLike) -> Bits:
        return self._game.red_layout.unpadded(super()._checked(observations)).copy()  # for ``masks``


MEMORIES: dict[Side, type[Memory]] = {"blue": Memory, "red": RedMemory}


def checked_actions(actions: ArrayLike, games: int, count: int) -> Indices:
    """Make a new array with one of ``count`` actions for each game, or raise InputError."""
    given = np.asarray(actions)
    if given.shape != (games,) or given.dtype.kind not in "iu":
        raise InputError(f"actions must be {games} whole numbers, not {given.dtype} of shape {given.shape}")
    indices = given.astype(np.int64)
    unsigned = indices.view(np.uint64)  # so that one comparison finds negative numbers too
    if unsigned[unsigned.argmax()] >= count:  # faster than max on a small batch
        bad = int(np.argmax(unsigned >= count))
        raise InputError(f"an action is a whole number from 0 to {count - 1}, not {given[bad]} (sub-env {bad})")
    return indices
