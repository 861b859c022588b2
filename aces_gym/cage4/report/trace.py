"""What happened in each step of stored episodes, found by playing their moves again. It needs no agent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from aces_gym.cage4.actions import ACTIONS, MOST_ACTIONS, RESTORE, SLEEP, Action
from aces_gym.cage4.moves import ACTION, MoveRoute
from aces_gym.cage4.scenario import AGENTS, HOSTS, PARTS, ZONES
from aces_gym.study.report.analysis import Array
from aces_gym.study.results.move_columns import by_step
from aces_gym.study.results.stored_game import check_scores

ZONE_NAMES = tuple(re.sub(r"\b[ab]$", lambda side: side[0].upper(), " ".join(zone.split("_")[:-1])) for zone in ZONES)
_MOST_STEPS = 130_000  # of one trace, which has about 300 bytes for each
_ACTIONS = np.array([[*own, *[Action(SLEEP)] * (MOST_ACTIONS - len(own))] for own in ACTIONS])
_DOING = ("verb", "target", "steps_left")


@dataclass(frozen=True)
class Trace:
    """Episodes of one game. Most arrays are by step and episode, and some then by host or by player."""

    settings: Any
    rows: pa.Table
    is_played: Array  # false after an episode has failed
    moves: Array
    exists: Array  # by episode and host
    phases: Array  # by step
    access: Array  # red's, as in `Truths`. It has one step more, since it begins with the reset
    losses: Array  # then by zone and part. The episode's last step has none, since it is not scored
    blue: dict[str, Array]  # each player's `verb`, `target` and `steps_left` after the step
    red: dict[str, Array]

    @cached_property
    def restores_given(self) -> Array:
        """Whether each defender was given a restore of a host that exists, and so paid for it."""
        verbs, hosts, _ = np.moveaxis(_ACTIONS[range(len(AGENTS)), self.moves[:, :, ACTION]], -1, 0)
        return (verbs == RESTORE) & self.exists[np.arange(len(self.rows))[:, None], hosts] & self.is_played[..., None]

    @property
    def was_busy(self) -> Array:
        """Whether each defender ignored the step's action."""
        return np.concatenate([np.zeros_like(self.blue["steps_left"][:1]), self.blue["steps_left"][:-1]]) > 0

    def effects(self, players: dict[str, Array], verb: int) -> tuple[Array, Array, Array]:
        """The steps, the episodes and the hosts in which an action of ``blue``'s or ``red``'s took effect."""
        where = np.nonzero((players["verb"] == verb) & (players["steps_left"] == 0) & self.is_played[..., None])
        return where[0], where[1], players["target"][where]


def traces(route: MoveRoute, settings: Any, table: pa.Table) -> Iterator[Trace]:
    """Replay rows of one game, a batch at a time. Raises ReplayMismatch if one has another score."""
    size = min(route.batch_size, _MOST_STEPS // settings.steps)
    return (_trace(route, settings, table.slice(first, size)) for first in range(0, len(table), size))


def _trace(route: MoveRoute, settings: Any, table: pa.Table) -> Trace:
    moves, is_played = by_step(table)
    route.reset(settings, table["seed"].to_pylist(), {})
    core, (steps, count) = route.core, is_played.shape
    games, first = core.engine.games, core.truths()
    access, phases = np.zeros((steps + 1, count, len(HOSTS)), np.int8), np.zeros(steps, np.int64)
    losses, so_far = np.zeros((steps, count, len(ZONES), len(PARTS)), np.int16), np.zeros_like(games["losses"])
    records = {side: games[side] for side in ("defenders", "attackers")}
    doing = {side: {name: np.zeros((steps, *one.shape), np.int8) for name in _DOING} for side, one in records.items()}
    access[0] = first.red_access
    for step in range(steps):
        route.play(moves[step])
        access[step + 1], phases[step] = core.truths().red_access, games["phase"][0]
        now = games["losses"][:, phases[step]]
        if step < settings.length - 1:
            losses[step] = now - so_far[:, phases[step]]
        so_far[:, phases[step]] = now
        for side, columns in doing.items():
            for name, values in columns.items():
                values[step] = records[side][name]
    losses *= is_played[..., None, None]
    check_scores(table, 0.0 - losses.sum(axis=(0, 2, 3)))
    return Trace(settings, table, is_played, moves, first.exists, phases, access, losses, *doing.values())
