"""Richer observations, fewer actions and masks, all from nothing but what blue has seen and done."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.decoy_book import decoy_book
from aces_gym.envs.game import BITS_PER_HOST, Game
from aces_gym.errors import InputError
from aces_gym.scenario import action_table
from aces_gym.scenario.settings import check_choice

ObservationKind = Literal["challenge", "memory"]
ActionKind = Literal["challenge", "compact"]
Bits = NDArray[np.int8]
Indices = NDArray[np.int64]

_ACTIVITY, _SCAN = (np.array(bits, np.int8).view(np.uint32)[0] for bits in ([1, 1, 0, 0], [1, 0, 0, 0]))
_UNPACKED = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


class Memory:
    """Blue's memory of ``count`` episodes. The envs use it, and so can an agent, on the observations that it gets.

    For each step, call ``translate`` on the chosen actions and then ``record`` with those and the new observations.

    ``observation="memory"`` appends to the challenge's bits, for ``H`` observed hosts:

    - ``H`` bits: a scan has been seen here in this episode;
    - ``H`` bits: the latest scan was seen here;
    - ``8 H`` bits: for each host, the decoys placed since its last restore;
    - a bit for each of blue's verbs and then ``H`` bits: the verb and the host of the last action.

    ``actions="compact"`` offers sleep and, for each host, analyse, remove, restore and "next decoy".
    """

    def __init__(
        self, game: Game, count: int = 1, observation: ObservationKind = "challenge", actions: ActionKind = "challenge"
    ) -> None:
        check_choice("observation", observation, get_args(ObservationKind))
        check_choice("actions", actions, get_args(ActionKind))
        book = self._book = decoy_book(game.scenario)
        self._remembers, self._compact = observation == "memory", actions == "compact"
        if self._compact and book.sleep is None:
            raise InputError("the compact actions need a scenario in which blue can sleep")
        self.action_names = book.compact_names if self._compact else game.actions

        hosts, verbs = game.hosts, game.scenario.blue.verbs
        self._action_bits = np.zeros((len(game.actions), len(verbs) + len(hosts)), np.int8)
        for bits, (verb, host) in zip(self._action_bits, action_table(game.scenario), strict=True):
            bits[verbs.index(verb)] = 1
            if host in hosts:
                bits[len(verbs) + hosts.index(host)] = 1
        self._placed = np.zeros((count, len(hosts)), np.uint8)
        self._decoy_bits = np.zeros((count, len(hosts)), np.uint64)  # the same, with a byte for each bit
        self._scanned = np.zeros((count, len(hosts)), bool)
        self._scanned_last = np.zeros((count, len(hosts)), bool)
        self._last_action = np.zeros((count, self._action_bits.shape[1]), np.int8)
        self._unread: list[Indices] = []  # so that a plain env pays for decoys only if someone asks for masks
        self.observation_size: int = self.observe(np.zeros((count, BITS_PER_HOST * len(hosts)), np.int8))[0].size

    def translate(self, actions: Indices) -> Indices:
        """The challenge's indices for these actions."""
        if not self._compact:
            return actions
        return self._book.compact_meaning[
            actions, self._decoys().ravel()[self._cells(self._book.compact_host[actions])]
        ]

    def record(self, actions: Indices, observations: Bits) -> None:
        """Note the challenge's actions that were played, and its observations that followed."""
        self._unread.append(np.array(actions))
        if self._remembers:
            scans = np.ascontiguousarray(observations, np.int8).view(np.uint32) & _ACTIVITY == _SCAN
            self._scanned |= scans
            games = np.flatnonzero(scans) // scans.shape[1]
            _rows(self._scanned_last)[games] = _rows(scans).take(games)
            self._last_action = self._action_bits.take(actions, axis=0)

    def forget(self, games: NDArray[np.bool_]) -> None:
        """Begin a new episode where ``games`` is true."""
        if games.all():
            self._unread.clear()
        for array in (self._decoys(), self._decoy_bits, self._scanned, self._scanned_last, self._last_action):
            array[games] = 0

    def observe(self, observations: Bits) -> Bits:
        """The challenge's current observations, with the memory appended if that was asked for."""
        if not self._remembers:
            return observations
        self._decoys()
        parts = [np.ascontiguousarray(observations, np.int8), self._scanned, self._scanned_last]
        parts += [self._decoy_bits, self._last_action]
        joined = np.empty(len(observations), [("", np.void, part[0].nbytes) for part in parts])
        for name, part in zip(joined.dtype.names or (), parts, strict=True):
            joined[name] = _rows(part)
        return joined.view(np.int8).reshape(len(observations), -1)

    def masks(self) -> NDArray[np.bool_]:
        """False for a decoy that can't be placed, and for any action on a host where blue has no session."""
        book, placed = self._book, self._decoys().T.copy()
        if not self._compact:
            masks = np.zeros((len(self.action_names), len(self._placed)), bool)
            masks[book.possible] = True
            decoys = np.flatnonzero(book.possible & (book.blocked_by != 0))
            masks[decoys] = placed[book.host[decoys]] & book.blocked_by[decoys, None] == 0
            return masks.T
        masks = np.ones((len(self.action_names), len(self._placed)), bool)
        for action in np.flatnonzero(~book.compact_works[:, -1]).tolist():  # only "next decoy" can run out
            book.compact_works[action].take(placed[book.compact_host[action]], out=masks[action], mode="clip")
        return masks.T

    def select(self, games: Sequence[int]) -> Self:
        """An independent memory with a copy of each of these episodes."""
        chosen, rows = copy.copy(self), list(games)
        chosen._placed, chosen._unread = self._decoys()[rows], []
        chosen._scanned, chosen._scanned_last = self._scanned[rows], self._scanned_last[rows]
        chosen._decoy_bits, chosen._last_action = self._decoy_bits[rows], self._last_action[rows]
        return chosen

    def _decoys(self) -> NDArray[np.uint8]:
        placed = self._placed.ravel()
        for actions in self._unread:
            cells = self._cells(self._book.host[actions])
            placed[cells] = changed = self._book.placed_after[actions, placed[cells]]
            self._decoy_bits.ravel()[cells] = _UNPACKED.take(changed)
        self._unread.clear()
        return self._placed

    def _cells(self, hosts: Indices) -> Indices:
        return np.arange(0, self._placed.size, self._placed.shape[1]) + hosts


def _rows(array: NDArray[Any]) -> NDArray[np.void]:
    """Each row as one opaque element, which NumPy moves much faster than a short row of numbers."""
    return array.view((np.void, array[0].nbytes))[:, 0]
