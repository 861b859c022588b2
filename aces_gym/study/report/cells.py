"""One pass over a study's rows, a cell at a time."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.scenario.settings import GameSettings
from aces_gym.study.report.statistics import Description, Scores, describe
from aces_gym.study.results import rows
from aces_gym.study.results.move_columns import flat_moves
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import CellKey, Trial

WORST_EPISODES = 3
AND = " and "  # between the versions of rows that have been reused more than once


@dataclass(frozen=True)
class Result:
    """An agent's results in one game, or with ``game`` None its total over all games.

    The sample behind ``score`` is of episodes if there is one network, and else of the networks' means. It leaves out
    what is not completed, and a total has a ``score`` only if everything is.
    """

    agent: str
    game: GameSettings | None
    completed: int
    failed: int
    missing: int
    score: Description | None
    parts: dict[str, float]  # means
    counters: dict[str, int]  # sums

    @property
    def unscored(self) -> int:
        return self.failed + self.missing

    @property
    def mean(self) -> float:
        """NaN unless every episode has a score."""
        return self.score.mean if self.score and not self.unscored else np.nan


def joined(results: Sequence[Result], game: GameSettings | None, sample: Scores | None, weight: float = 1) -> Result:
    """Several results of one agent as one. ``weight`` turns the sum of the whole ones' parts into a mean."""
    completed, failed = sum(one.completed for one in results), sum(one.failed for one in results)
    missing = sum(one.missing for one in results)
    counters: Counter[str] = Counter()
    for result in results:
        counters.update(result.counters)
    score, whole = None if sample is None else describe(sample), [one for one in results if not one.unscored]
    names = whole[0].parts if score else ()
    parts = {part: round(weight * sum(one.parts[part] for one in whole), 9) for part in names}
    return Result(results[0].agent, game, completed, failed, missing, score, parts, dict(sorted(counters.items())))


class WorstEpisode(NamedTuple):
    score: float
    episode_id: str
    seed: int
    game: GameSettings
    network: int  # its index in the inputs


@dataclass
class Conduct:
    """What an agent did in its completed episodes, and why the others failed."""

    actions: Counter[str] = field(default_factory=Counter)
    worst: list[WorstEpisode] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)


class CellReader:
    def __init__(self, study: Study) -> None:
        challenge = study.inputs.challenge
        self._study, self._parts = study, challenge.parts
        self._action_names = lru_cache(1)(lambda digest: challenge.action_names(study.scenario(digest), "blue"))
        self.conduct = {spec.label: Conduct() for spec in study.inputs.agents}
        self.software: dict[str, set[str]] = defaultdict(set)
        self.scores: dict[CellKey, Scores] = {}  # as `read` gives them
        self.reused: Counter[str] = Counter()  # episodes, by the plan of the study that they were taken from

    def read(self, trials: list[Trial]) -> tuple[Result, Scores]:
        """A cell's result, and its scores by episode number, with NaN where there is none."""
        agent, digest, game = trials[0].cell_key
        names = self._action_names(digest)
        scores, parts, failed = np.full(trials[-1].numbers.stop, np.nan), np.zeros(len(self._parts)), 0
        counters: Counter[str] = Counter()
        for trial in filter(self._study.has, trials):
            table = self._study.rows(trial)
            scores[trial.numbers.start : trial.numbers.stop] = table["score"].to_numpy()
            failed += table["score"].null_count
            parts += [np.nansum(table[part].to_numpy()) for part in self._parts]
            for pairs in filter(None, table["counters"].to_pylist()):
                counters.update(dict(pairs))
            for source in rows.reused(table):
                self.reused[source.plan_id] += source.episodes
            for name, versions in versions_behind(table).items():
                self.software[name] |= versions
            _note_conduct(self.conduct[agent], trial, table, names)
        score, self.scores[trials[0].cell_key] = describe(scores), scores
        completed = score.n if score else 0
        means = dict(zip(self._parts, (parts / completed).round(9).tolist(), strict=True)) if completed else {}
        missing = len(scores) - completed - failed
        return Result(agent, game, completed, failed, missing, score, means, dict(sorted(counters.items()))), scores


def versions_behind(table: pa.Table) -> dict[str, set[str]]:
    """The engines and the libraries that played a trial's rows, here or in an earlier study."""
    found = defaultdict(set)
    for software in (rows.software(table), *(source.software for source in rows.reused(table))):
        for name, versions in software.items():
            found[name].update(versions.split(AND))
    return found


def _note_conduct(conduct: Conduct, trial: Trial, table: pa.Table, action_names: Sequence[Sequence[str]]) -> None:
    conduct.failures.update(table["error"].drop_null().to_pylist())
    scored = table.filter(pc.is_valid(table["score"])) if table["score"].null_count else table
    by_agent = flat_moves(scored)[0].view(np.uint16).reshape(-1, trial.challenge.move_size).T
    for names, actions in zip(action_names, by_agent, strict=False):  # any messages come after the actions
        conduct.actions.update(dict(zip(names, np.bincount(actions, minlength=len(names)).tolist(), strict=False)))
    lowest = np.argsort(scored["score"].to_numpy(), kind="stable")[:WORST_EPISODES]
    found = scored.select(["score", "episode_id", "seed"]).take(lowest).to_pylist()
    candidates = [*conduct.worst, *(WorstEpisode(**row, game=trial.settings, network=trial.network) for row in found)]
    conduct.worst = heapq.nsmallest(WORST_EPISODES, candidates, key=lambda episode: episode.score)
