"""Richer observations, fewer actions and masks, all from nothing but what blue has seen and done."""

import copy
from collections.abc import Sequence
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.features.decoy_book import decoy_book
from aces_gym.envs.game import Game
from aces_gym.errors import InputError
from aces_gym.scenario import action_table
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import ACTIVITY
from aces_gym.scenario.settings import check_choice

ObservationKind = Literal["challenge", "memory"]
ActionKind = Literal["challenge", "compact"]
Bits = NDArray[np.int8]
Indices = NDArray[np.int64]

_ACTIVITY, _SCAN = (np.array([*bits, 0, 0], np.int8).view(np.uint32)[0] for bits in ((1, 1), ACTIVITY["scan"]))
_UNPACKED = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)
_NO_ACTION = -1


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
        seen, noted = game.observation_size, (2 + len(DECOYS)) * len(hosts)
        # For each action, and last for none, a whole observation in which only that action's bits are set.
        self._blanks = np.zeros((len(game.actions) + 1, seen + noted + len(verbs) + len(hosts)), np.int8)
        for bits, (verb, host) in zip(self._blanks[:, seen + noted :], action_table(game.scenario), strict=False):
            bits[verbs.index(verb)] = 1
            if host in hosts:
                bits[len(verbs) + hosts.index(host)] = 1
        self.observation_size = len(self._blanks[0]) if self._remembers else seen
        self._placed = np.zeros((count, len(hosts)), np.uint8)
        self._notes = np.zeros((count, noted if self._remembers else 0), np.int8)  # the bits of scans and decoys
        self.last_actions = np.full(count, _NO_ACTION)
        self._unread: list[Indices] = []  # so that a plain env pays for decoys only if someone asks for masks

    def translate(self, actions: Indices) -> Indices:
        """The challenge's indices for these actions."""
        if not self._compact:
            return actions
        return self._book.compact_meaning[
            actions, self._decoys().ravel()[self._cells(self._book.compact_host[actions])]
        ]

    def record(self, actions: Indices, observations: Bits) -> None:
        """Note the challenge's actions that were played, and its observations that followed."""
        self.last_actions = np.array(actions, np.int64)
        self._unread.append(self.last_actions)
        if self._remembers:
            scans = np.ascontiguousarray(observations, np.int8).view(np.uint32) & _ACTIVITY == _SCAN
            hosts, cells = len(scans[0]), np.flatnonzero(scans)
            games = cells // hosts
            _columns(self._notes, hosts, hosts)[games] = bytes(hosts)
            bits = cells + games * (len(self._notes[0]) - hosts)
            self._notes.ravel()[bits] = self._notes.ravel()[bits + hosts] = 1

    def forget(self, games: NDArray[np.bool_]) -> None:
        """Begin a new episode where ``games`` is true."""
        if games.all():
            self._unread.clear()
        self._decoys()[games] = 0
        self._notes[games] = 0
        self.last_actions = np.where(games, _NO_ACTION, self.last_actions)

    def observe(self, observations: Bits) -> Bits:
        """The challenge's current observations, with the memory appended if that was asked for."""
        if not self._remembers:
            return observations
        self._decoys()
        joined, start = self._blanks.take(self.last_actions, axis=0), 0
        for part in (np.ascontiguousarray(observations, np.int8), self._notes):
            width = len(part[0])
            _columns(joined, start, width)[:] = _columns(part, 0, width)
            start += width
        return joined

    def masks(self) -> NDArray[np.bool_]:
        """False for a decoy that can't be placed, and for any action on a host where blue has no session."""
        book, placed = self._book, self._decoys().T.copy()  # an action to a row, since NumPy is fast on long rows
        if not self._compact:
            masks = np.empty((len(self.action_names), len(self._placed)), bool)
            masks[:] = book.possible[:, None]
            masks[book.decoys] = placed.take(book.host[book.decoys], axis=0) & book.blocked_by[book.decoys, None] == 0
            return masks.T
        masks = np.ones((len(self.action_names), len(self._placed)), bool)
        for action in np.flatnonzero(~book.compact_works[:, -1]).tolist():  # only "next decoy" can run out
            book.compact_works[action].take(placed[book.compact_host[action]], out=masks[action], mode="clip")
        return masks.T

    def select(self, games: Sequence[int]) -> Self:
        """An independent memory with a copy of each of these episodes."""
        chosen, rows = copy.copy(self), list(games)
        chosen._placed, chosen._unread = self._decoys()[rows], []
        chosen._notes, chosen.last_actions = self._notes[rows], self.last_actions[rows]
        return chosen

    def _decoys(self) -> NDArray[np.uint8]:
        placed, hosts = self._placed.ravel(), len(self._placed[0])
        for actions in self._unread:
            rows = self._book.host.take(actions)
            cells = self._cells(rows)
            before = placed.take(cells)
            placed[cells] = after = self._book.placed_after.take(actions * len(_UNPACKED) + before)
            if self._remembers:
                games = np.flatnonzero(after != before)
                self._notes[:, 2 * hosts :].view(np.uint64)[games, rows[games]] = _UNPACKED[after[games]]
        self._unread.clear()
        return self._placed

    def _cells(self, hosts: Indices) -> Indices:
        return np.arange(0, self._placed.size, self._placed.shape[1]) + hosts


def _columns(array: Bits, start: int, width: int) -> NDArray[np.void]:
    """A view with these columns of each row as one element, which NumPy moves much faster than a short row."""
    return array[:, start : start + width].view((np.void, width))[:, 0]
