"""The one step loop. Every env is a face of it, and a single env has a batch of one."""

import copy
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.actions import Action, red_action_name
from aces_gym.cage4.config import Config
from aces_gym.cage4.engine.batch import Engine
from aces_gym.cage4.episode import Activity, HostTruth, Score, Truth, Truths
from aces_gym.cage4.layout import Layout
from aces_gym.cage4.scenario import AGENTS, ATTACKERS, HOSTS, MESSAGE_BITS, PARTS, PHASES, Settings
from aces_gym.engines.arrays import usable
from aces_gym.envs.episode import Episode, TerminalReason
from aces_gym.envs.identity import Identities
from aces_gym.envs.spaces import with_masks
from aces_gym.errors import EpisodeError
from aces_gym.scenario.settings import check_count

Flags = NDArray[np.bool_]

_FLAT_SCORES = ("score", *PARTS, "challenge_score")
_ACCESS = get_args(HostTruth.__annotations__["red_access"])
_STATE_LAYOUT = Layout(Config())
_MANY_DECOYS = 4  # `state` counts no further


class Core:
    """A batch of games, with the identity of each episode. Its arrays are the team's; ``layout`` splits them."""

    def __init__(self, config: Config) -> None:
        self.count, self.first_settings = int(config.num_envs), Settings(config.red, config.steps)
        self.layout, self.engine = Layout(config), Engine(self.count, config.threads)
        self._identities = Identities(self.first_settings, list(Settings.declared()), self.count, "cage4")
        self._masks = self.layout.masks(np.zeros((self.count, len(HOSTS)), bool))
        self.started = False
        self.ended: Flags | None = None  # the games that are over, if any is
        self._ended_early: dict[int, TerminalReason] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _masks=usable(state["_masks"]))

    @property
    def kind(self) -> tuple[object, ...]:
        """Its size and spaces. A core can stand in for another of its kind."""
        return "cage4", self.count, self.layout.has_tables, self.layout.game.pad, self.layout.space

    def reset(self, games: Sequence[int], seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        """Begin an episode in these games. Bad seeds and options change nothing."""
        rows, records = list(games), self.engine.games
        entries = self._identities.prepare(rows, seeds, options, records)
        self._identities.enter(rows, entries)
        origins = [entry[0] for entry in entries]
        records["restarts"][rows] = 0
        self.engine.configure(rows, [origin.settings for origin in origins])
        if not origins[0].continued:
            self.engine.seed(rows, [origin.seed for origin in origins])
        self._start(rows)
        self.started = self._identities.all_started

    def step(self, actions: NDArray[np.int64], messages: NDArray[np.int8] | None) -> tuple[NDArray[np.float64], Flags]:
        """Play valid ``actions`` (games x agents) and send ``messages`` (games x agents x bits), both new arrays.

        A game that is over restarts instead. Gives the team's rewards, and which games are over now.
        """
        if messages is None:
            messages = np.zeros((self.count, len(AGENTS), MESSAGE_BITS), np.int8)
        rewards, ends = self.engine.step(actions, messages)
        self.restart()
        self.ended = ends.copy() if np.count_nonzero(ends) else None
        return rewards, ends

    def restart(self) -> None:
        """Restart the games that are over now, without waiting for the next step."""
        if self.ended is not None:
            rows, restarts = np.flatnonzero(self.ended).tolist(), self.engine.games["restarts"]
            restarts[rows] += 1
            self.engine.seed(rows, list(map(self._identities.seed, rows, restarts[rows].tolist())))
            self._start(rows)

    def terminate(self, game: int, reason: TerminalReason) -> None:
        self._ended_early[game] = reason
        self.engine.games["over"][game] = True
        self._note_ends()

    def fork(self, games: Sequence[int], seeds: Sequence[int] | None = None) -> Self:
        """An independent core with a copy of each of these games, on fresh streams if there are ``seeds``."""
        fork, rows = copy.copy(self), list(games)
        fork.count, fork.engine, fork._masks = len(rows), self.engine.select(rows), self._masks[rows]
        fork._identities = self._identities.select(rows)
        fork._ended_early = {new: self._ended_early[old] for new, old in enumerate(rows) if old in self._ended_early}
        fork._note_ends()
        if seeds is not None:
            fresh, restarts = [check_count("seed", seed, 0) for seed in seeds], fork.engine.games["restarts"]
            for game, seed in enumerate(fresh):
                fork._identities.reseed(game, int(restarts[game]), seed)
            restarts[:] = 0
            fork.engine.seed(range(fork.count), fresh)
        return fork

    def observe(self) -> Any:
        """The team's observations, in new arrays."""
        layout = self.layout
        if layout.has_tables:
            tables = self.engine.tables(layout.subnet_starts)
            if layout.game.pad:
                layout.mark_padding(tables["hosts"])
            return tables if layout.space == "bits" else {name: tables[name].astype(np.float32) for name in tables}
        vectors = self.engine.vectors(layout.vector_starts)
        if layout.space == "masked":
            return with_masks(vectors, self._masks)
        return vectors if layout.space == "bits" else vectors.astype(np.float32)

    def masks(self) -> Flags:
        return self._masks.copy()

    def flat_scores(self) -> dict[str, NDArray[np.float64]]:
        """The scores as ``info="flat"`` has them."""
        return dict(zip(_FLAT_SCORES, self.scores().T, strict=True))

    def scores(self) -> NDArray[np.float64]:
        """A row for each game, with the fields of ``Score``."""
        parts = self.engine.games["part_losses"]
        total = parts.sum(axis=1)
        return 0.0 - np.column_stack([total, parts, total - self.engine.games["last_step_losses"].sum(axis=1)])

    def challenge_scores(self) -> NDArray[np.float64]:
        parts = self.engine.games["part_losses"] - self.engine.games["last_step_losses"]
        return 0.0 - np.column_stack([parts.sum(axis=1), parts])

    def score(self, game: int) -> Score:
        return Score(*self.scores()[game].tolist())

    def score_parts(self) -> NDArray[np.float64]:
        """The scores by game, phase, zone and part."""
        return 0.0 - self.engine.games["losses"]

    def episode(self, game: int) -> Episode:
        record = self.engine.games[game]
        reason = self._ended_early.get(game, "truncated") if record["over"] else None
        return self._identities.episode(game, int(record["restarts"]), reason)

    def truths(self) -> Truths:
        self._check_started()
        return self.engine.truths()

    def truth(self, game: int) -> Truth:
        self._check_started()
        game = range(self.count)[operator.index(game)]  # the kernel checks nothing
        columns = [part[0].tolist() for part in self.engine.truths(game)]
        hosts = {
            name: HostTruth(_ACCESS[access], stopped, round(reliability, 6), decoys)
            for name, exists, access, stopped, reliability, decoys in zip(HOSTS, *columns, strict=True)
            if exists
        }
        red = {
            name: Activity(red_action_name(one["verb"], one["target"]), int(one["steps_left"]))
            for name, one in zip(ATTACKERS, self.engine.games[game]["attackers"], strict=True)
        }
        return Truth(hosts, red)

    def blue_activities(self, game: int) -> dict[str, Activity]:
        return {
            name: Activity(Action(*one[["verb", "target", "source"]].item()).name, int(one["steps_left"]))
            for name, one in zip(AGENTS, self.engine.games[game]["defenders"], strict=True)
        }

    def states(self) -> NDArray[np.float32]:
        """A row for each game: the five plain vectors, the hidden state, and the share of steps taken."""
        truths, games = self.truths(), self.engine.games
        hidden = [truths.exists, truths.red_access > 0, truths.red_access > 1, truths.service_stopped]
        shares = [truths.reliability, np.minimum(truths.decoys / np.float32(_MANY_DECOYS), 1)]
        vectors, time = self.engine.vectors(_STATE_LAYOUT.vector_starts), games["steps_taken"] / (games["steps"] - 1)
        return np.concatenate([vectors, *hidden, *shares, time[:, None]], axis=1, dtype=np.float32)

    def state_space(self) -> gym.spaces.Box:
        high = np.ones(_STATE_LAYOUT.vector_starts[-1] + 6 * len(HOSTS) + 1, np.float32)
        high[_STATE_LAYOUT.vector_starts[:-1]] = len(PHASES) - 1
        return gym.spaces.Box(0, high)

    def _start(self, rows: list[int]) -> None:
        self.engine.start(rows)
        self._masks[rows] = self.layout.masks(self.engine.games["hosts"]["exists"][rows])
        self._ended_early = {game: reason for game, reason in self._ended_early.items() if game not in rows}
        self._note_ends()

    def _note_ends(self) -> None:
        over = self.engine.games["over"]
        self.ended = over.copy() if over.any() else None

    def _check_started(self) -> None:
        if not self.started:
            raise EpisodeError("there is no episode yet; call reset first")
