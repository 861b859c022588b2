"""A study's statistics, from its rows. Only the scores are held in memory."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from aces_gym.agents.spec import key_of, title
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.notices import network_notices, other_game
from aces_gym.study.report.cells import CellReader, Result, joined
from aces_gym.study.report.leaderboard import Entry, Leaderboard
from aces_gym.study.report.marks import READS_TRUE_STATE, Marks
from aces_gym.study.report.methods import MAX_COMPARED, Method, across, contests, earlier_checkpoints
from aces_gym.study.report.networks import Networks
from aces_gym.study.report.statistics import Estimate, Scores, estimate, summed
from aces_gym.study.results.study import Study

MAX_REASONS = 10


@dataclass(frozen=True)
class Difference:
    """``agent``'s score less ``other``'s, on the episodes or networks that both completed. The rest are unpaired."""

    agent: str
    other: str
    game: GameSettings | None
    unpaired: int
    score: Estimate | None


class Summary:
    """A study's statistics. Trials without rows count as missing, and a damaged file raises InputError.

    Agents are in the order of their totals, best first, and then come those without one. A training's earlier
    checkpoints are neither ranked nor compared, so ``totals`` and ``agents`` leave them out.
    """

    def __init__(self, study: Study) -> None:
        inputs, reader = study.inputs, CellReader(study)
        by_cell = {key: list(trials) for key, trials in itertools.groupby(study.trials, lambda trial: trial.cell_key)}
        labels, games = [spec.label for spec in inputs.agents], inputs.games
        self.networks: Networks | None = None  # if there are several
        if len(inputs.digests) > 1:
            self.networks = Networks(study, {key: reader.read(trials)[0] for key, trials in by_cell.items()})
            samples = {(agent, game): self.networks.in_game(agent, game) for agent in labels for game in games}
            overall = [self.networks.total(agent) for agent in labels]
        else:
            samples = {(agent, game): reader.read(trials) for (agent, _, game), trials in by_cell.items()}
            overall = [_total([samples[agent, game] for game in games]) for agent in labels]
        self.cells = {key: result for key, (result, _) in samples.items()}
        self.scores = {key: scores for key, (_, scores) in samples.items()}  # by episode or network; NaN for none

        earlier = earlier_checkpoints(inputs.agents)
        self.totals = [total for total, _ in overall if total.agent not in earlier]
        self.totals.sort(key=lambda total: -total.score.mean if total.score else np.inf)
        self.checkpoints = [total for total, _ in overall if total.agent in earlier]
        self.differences = list(self._differences(games, {total.agent: sums for total, sums in overall}))
        self.leaderboard: Leaderboard = inputs.challenge.analysis(study).leaderboard()
        self.marks = Marks.of(inputs, self.cells)
        found = contests(inputs, self.all_totals, self.cells, self.scores)
        self.contests = [replace(contest, marks=self.marks) for contest in found]

        self.inputs, self.origin = inputs, study.origin
        self.other_game, self.notices = other_game(inputs), network_notices(inputs, study.scenario)
        self.records, self.conduct, self.episode_scores = study.agents(), reader.conduct, reader.scores
        self.software = {name: sorted(versions) for name, versions in sorted(reader.software.items())}
        self.reused = dict(sorted(reader.reused.items()))  # episodes, by the plan of the study that played them
        self.unscored_calls = dict(sorted(sum(study.unscored_calls().values(), Counter[str]()).items()))  # by agent

    def _differences(self, games: list[GameSettings], sums: dict[str, Scores]) -> Iterator[Difference]:
        for agent, other in itertools.combinations(self.agents[:MAX_COMPARED], 2):
            by_game = {game: self.scores[agent, game] - self.scores[other, game] for game in games}
            unpaired = {game: int(np.isnan(paired).sum()) for game, paired in by_game.items()}
            whole = None if any(unpaired.values()) else estimate(sums[agent] - sums[other])
            whole = self.networks.supported(whole) if self.networks else whole
            yield Difference(agent, other, None, sum(unpaired.values()), whole)
            yield from (Difference(agent, other, game, unpaired[game], estimate(by_game[game])) for game in games)

    @property
    def all_totals(self) -> list[Result]:
        return self.totals + self.checkpoints

    @property
    def methods(self) -> list[Method]:
        """The defenders', with the defenders that have none. Empty unless one has."""
        return next((contest.methods for contest in self.contests if contest.side == "blue"), [])

    @property
    def agents(self) -> list[str]:
        return [total.agent for total in self.totals]

    @property
    def failed(self) -> int:
        return sum(total.failed for total in self.all_totals)

    @property
    def missing(self) -> int:
        return sum(total.missing for total in self.all_totals)

    @property
    def game_notes(self) -> list[str]:
        """Sentences on how the game differs from the challenge's, and on what red can't do in it."""
        return [*filter(None, [self.other_game]), *(f"Note: {notice}." for notice in self.notices)]

    @property
    def remarks(self) -> list[str]:
        return [f"{subject} {remark}." for subject, remark in self.remarks_by_subject]

    @cached_property
    def remarks_by_subject(self) -> list[tuple[str, str]]:
        """Remarks on the agents. One that holds for a whole method is made once, and earlier checkpoints get fewer."""
        specs, earlier = self.inputs.specs, {total.agent for total in self.checkpoints}
        groups, said = defaultdict(list), []
        for key, spec in specs.items():
            groups[key_of(spec.method or spec.label, spec.side)].append(key)
        for name in sorted(groups if self.records else ()):
            first, *others = (self.records[key].remarks() for key in groups[name])
            shared = [remark for remark in first if others and all(remark in each for each in others)]
            said += [(f"Each {title(name).replace(' ', ' of ', 1)}", remark) for remark in shared]
            for key in groups[name]:
                record = self.records[key].model_copy(update={"played_as": ""} if key in earlier else {})
                said += [(title(key, capital=True), remark) for remark in record.remarks() if remark not in shared]
        return said + [(title(key, capital=True), READS_TRUE_STATE) for key in self.marks.keys]

    @cached_property
    def matrix(self) -> dict[str, dict[str, Estimate | None]]:
        """Each defender's total against each attacker. Empty unless several attackers all played the same games."""
        against = self.games_by_attacker
        rest = {frozenset(replace(game, red="sleep") for game in games) for games in against.values()}
        if len(against) < 2 or len(rest) > 1 or (self.networks and not self.networks.is_crossed):
            return {}
        return {agent: {red: self.total_in(agent, own) for red, own in against.items()} for agent in self.agents}

    @cached_property
    def games_by_attacker(self) -> dict[str, list[GameSettings]]:
        games = self.inputs.games
        return {red: [game for game in games if game.red == red] for red in self.inputs.levels("red")}

    def total_in(self, agent: str, games: list[GameSettings]) -> Estimate | None:
        is_whole = not any(self.cells[agent, game].unscored for game in games)
        return estimate(summed([self.scores[agent, game] for game in games])) if is_whole else None

    def worst_attacker(self, agent: str) -> str | None:
        """The attacker that costs this defender most, or None unless it has a total against each."""
        means = {red: total.mean for red, total in self.matrix[agent].items() if total}
        return min(means, key=means.__getitem__) if len(means) == len(self.matrix[agent]) else None

    def rank(self, total: Result) -> int | None:
        """A total's rank, from 1. Equal totals share one."""
        if total.score is None:
            return None
        return 1 + sum(other.score.mean > total.score.mean for other in self.totals if other.score)

    def leaderboard_entry(self, agent: str) -> Entry:
        cells = [self.cells[agent, game] for game in self.leaderboard.games]
        counted = list(self.leaderboard.totalled or self.leaderboard.games)
        unscored = sum(self.cells[agent, game].unscored for game in counted)
        total = self.total_in(agent, counted) if self.leaderboard.has_totals else None
        means = [cell.score.mean if cell.score and not cell.unscored else None for cell in cells]
        return Entry(agent, means, total.mean if total else None, total.margin if total else None, unscored)

    def method_entry(self, method: Method) -> Entry:
        """A method's row on the leaderboard. Its margin is across trainings."""
        entries = [self.leaderboard_entry(training.agent) for training in method.trainings]
        if not method.is_stated:
            return entries[0]
        figures = np.array([[*entry.means, entry.total] for entry in entries], float)
        *cells, total = map(across, figures.T)
        means, unscored = [cell.mean if cell else None for cell in cells], sum(entry.unscored for entry in entries)
        return Entry(method.name, means, total.mean if total else None, total.margin if total else None, unscored)

    def document(self) -> dict[str, Any]:
        """The content of ``summary.json``."""
        agents = {label: record.model_dump(include={"repeats", "played_as"}) for label, record in self.records.items()}
        totals = {agent: {red: one and asdict(one) for red, one in row.items()} for agent, row in self.matrix.items()}
        against = {agent: {"worst": self.worst_attacker(agent), "totals": row} for agent, row in totals.items()}
        labels = [total.agent for total in self.all_totals]
        ranks = [*map(self.rank, self.totals), *[None] * len(self.checkpoints)]
        methods = {name: one for contest in self.contests for name, one in contest.document().items()}
        return {
            "name": self.inputs.name,
            **self.origin,
            "failed": self.failed,
            "missing": self.missing,
            **({"methods": methods} if methods else {}),
            "totals": [{"rank": rank, **asdict(total)} for rank, total in zip(ranks, self.all_totals, strict=True)],
            "cells": [asdict(self.cells[agent, game]) for agent in labels for game in self.inputs.games],
            "paired": [asdict(difference) for difference in self.differences],
            "failures": {agent: dict(self.conduct[agent].failures.most_common(MAX_REASONS)) for agent in labels},
            "leaderboard": self.leaderboard.document(),
            "software": self.software,
            **({"reads_true_state": list(self.marks.keys)} if self.marks.keys else {}),
            **({"reused": self.reused} if self.reused else {}),
            **({"agents": agents} if agents else {}),
            **({"unscored_calls": self.unscored_calls} if self.unscored_calls else {}),
            **({"attackers": against} if against else {}),
            **({"networks": self.networks.document()} if self.networks else {}),
        }


def _total(cells: list[tuple[Result, Scores]]) -> tuple[Result, Scores]:
    results, sums = [result for result, _ in cells], summed([scores for _, scores in cells])
    return joined(results, None, None if any(result.unscored for result in results) else sums), sums
