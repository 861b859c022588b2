"""A study's statistics, from its rows. Only the scores are held in memory."""

import heapq
import itertools
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.scenario import Settings, action_table
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report.leaderboard import NINE_GAMES, Entry, Leaderboard, leaderboard_for
from aces_gym.study.report.statistics import Description, Estimate, Scores, describe, estimate
from aces_gym.study.results import rows
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.probe import AgentRecord
from aces_gym.study.results.trials import Trial

WORST_EPISODES = 3
MAX_REASONS = 10


@dataclass(frozen=True)
class Result:
    """One cell, or with ``game`` None an agent's total: for each episode number, its scores summed over all games.

    A cell's ``score`` is of its completed episodes. A total has a ``score`` only if every episode has one.
    """

    agent: str
    game: Settings | None
    completed: int
    failed: int
    missing: int
    score: Description | None
    parts: dict[str, float]  # means
    counters: dict[str, int]  # sums


@dataclass(frozen=True)
class Difference:
    """``agent``'s score less ``other``'s, on the episodes that both completed. ``unpaired`` counts the rest."""

    agent: str
    other: str
    game: Settings | None
    unpaired: int
    score: Estimate | None


class WorstEpisode(NamedTuple):
    score: float
    episode_id: str
    seed: int
    game: Settings


@dataclass
class Conduct:
    """What an agent did in its completed episodes, and why the others failed."""

    actions: Counter[str] = field(default_factory=Counter)
    worst: list[WorstEpisode] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Summary:
    """Agents are in the order of their totals, best first, and then come those without one."""

    format: int  # the folder's
    inputs: Inputs
    records: dict[str, AgentRecord]
    plan_id: str
    totals: list[Result]
    cells: dict[tuple[str, Settings], Result]
    differences: list[Difference]
    conduct: dict[str, Conduct]
    scores: dict[tuple[str, Settings], Scores]  # by episode number; NaN where there is none
    leaderboard: Leaderboard
    software: dict[str, list[str]]

    @property
    def agents(self) -> list[str]:
        return [total.agent for total in self.totals]

    @property
    def failed(self) -> int:
        return sum(total.failed for total in self.totals)

    @property
    def missing(self) -> int:
        return sum(total.missing for total in self.totals)

    @property
    def remarks(self) -> list[str]:
        return [f"Agent {label} {remark}." for label, record in self.records.items() for remark in record.remarks()]

    def rank(self, total: Result) -> int | None:
        """Equal totals share a rank."""
        if total.score is None:
            return None
        return 1 + sum(other.score.mean > total.score.mean for other in self.totals if other.score)

    def leaderboard_entry(self, agent: str) -> Entry:
        cells = [self.cells[agent, game] for game in self.leaderboard.games]
        counted = NINE_GAMES if self.leaderboard.has_totals else self.leaderboard.games
        scores = np.array([self.scores[agent, game] for game in counted])
        unscored = int(np.isnan(scores).sum())
        total = estimate(scores.sum(axis=0)) if self.leaderboard.has_totals and not unscored else None
        means = [cell.score.mean if cell.score and cell.completed == self.inputs.episodes else None for cell in cells]
        return Entry(agent, means, total.mean if total else None, total.margin if total else None, unscored)

    def document(self) -> dict[str, Any]:
        """The content of ``summary.json``."""
        agents = {label: record.model_dump(include={"repeats", "played_as"}) for label, record in self.records.items()}
        return {
            "format": self.format,
            "name": self.inputs.name,
            "plan_id": self.plan_id,
            "failed": self.failed,
            "missing": self.missing,
            "totals": [{"rank": self.rank(total), **asdict(total)} for total in self.totals],
            "cells": [asdict(self.cells[agent, game]) for agent in self.agents for game in self.inputs.games],
            "paired": [asdict(difference) for difference in self.differences],
            "failures": {agent: dict(self.conduct[agent].failures.most_common(MAX_REASONS)) for agent in self.agents},
            "leaderboard": asdict(self.leaderboard),
            "software": self.software,
            **({"agents": agents} if agents else {}),
        }


def summarise(folder: ResultFolder) -> Summary:
    """Raises InputError if a file of episodes is damaged. Trials without a file count as missing."""
    inputs, reader = folder.inputs, _Reader(folder)
    cells = {
        cell: reader.read_cell(*cell, list(trials))
        for cell, trials in itertools.groupby(folder.trials, lambda trial: (trial.agent, trial.settings))
    }
    games, scores = inputs.games, reader.scores
    sums = {spec.label: np.sum([scores[spec.label, game] for game in games], axis=0) for spec in inputs.agents}
    totals = [_total([cells[agent, game] for game in games], summed) for agent, summed in sums.items()]
    totals.sort(key=lambda total: -total.score.mean if total.score else np.inf)

    differences = []
    for agent, other in itertools.combinations([total.agent for total in totals], 2):
        by_game = {game: scores[agent, game] - scores[other, game] for game in games}
        unpaired = {game: int(np.isnan(paired).sum()) for game, paired in by_game.items()}
        overall = None if any(unpaired.values()) else estimate(sums[agent] - sums[other])
        differences.append(Difference(agent, other, None, sum(unpaired.values()), overall))
        differences += [Difference(agent, other, game, unpaired[game], estimate(by_game[game])) for game in games]
    software = {name: sorted(versions) for name, versions in sorted(reader.software.items())}
    header, board = folder.header, leaderboard_for(inputs)
    return Summary(
        header.format,
        inputs,
        folder.agents(),
        header.plan_id,
        totals,
        cells,
        differences,
        reader.conduct,
        scores,
        board,
        software,
    )


def _total(cells: list[Result], scores: Scores) -> Result:
    counts = [sum(getattr(cell, name) for cell in cells) for name in ("completed", "failed", "missing")]
    counters: Counter[str] = Counter()
    for cell in cells:
        counters.update(cell.counters)
    whole = not np.isnan(scores).any()
    parts = {part: round(sum(cell.parts[part] for cell in cells), 9) for part in rows.PARTS} if whole else {}
    score = describe(scores) if whole else None
    return Result(cells[0].agent, None, counts[0], counts[1], counts[2], score, parts, dict(sorted(counters.items())))


class _Reader:
    """One pass over the rows, a trial at a time."""

    def __init__(self, folder: ResultFolder) -> None:
        self._folder = folder
        self._action_names = [action.name for action in action_table(folder.scenario)]
        self.scores: dict[tuple[str, Settings], Scores] = {}
        self.conduct = {spec.label: Conduct() for spec in folder.inputs.agents}
        self.software: dict[str, set[str]] = defaultdict(set)

    def read_cell(self, agent: str, game: Settings, trials: list[Trial]) -> Result:
        scores = self.scores[agent, game] = np.full(self._folder.inputs.episodes, np.nan)
        parts, failed = np.zeros(len(rows.PARTS)), 0
        counters: Counter[str] = Counter()
        for trial in filter(self._folder.has, trials):
            table = self._folder.rows(trial)
            scores[trial.numbers.start : trial.numbers.stop] = table["score"].to_numpy()
            failed += table["score"].null_count
            parts += [np.nansum(table[part].to_numpy()) for part in rows.PARTS]
            for pairs in filter(None, table["counters"].to_pylist()):
                counters.update(dict(pairs))
            for name, version in rows.software(table).items():
                self.software[name].add(version)
            self._note_conduct(self.conduct[agent], game, table)
        score = describe(scores)
        completed = score.n if score else 0
        means = dict(zip(rows.PARTS, (parts / completed).round(9).tolist(), strict=True)) if completed else {}
        missing = len(scores) - completed - failed
        return Result(agent, game, completed, failed, missing, score, means, dict(sorted(counters.items())))

    def _note_conduct(self, conduct: Conduct, game: Settings, table: pa.Table) -> None:
        conduct.failures.update(table["error"].drop_null().to_pylist())
        scored = table.filter(pc.is_valid(table["score"])) if table["score"].null_count else table
        counts = np.bincount(rows.flat_actions(scored)[0].view(np.uint16), minlength=len(self._action_names))
        conduct.actions.update(dict(zip(self._action_names, counts.tolist(), strict=False)))
        lowest = np.argsort(scored["score"].to_numpy(), kind="stable")[:WORST_EPISODES]
        found = scored.select(["score", "episode_id", "seed"]).take(lowest).to_pylist()
        candidates = [*conduct.worst, *(WorstEpisode(**row, game=game) for row in found)]
        conduct.worst = heapq.nsmallest(WORST_EPISODES, candidates, key=lambda episode: episode.score)
