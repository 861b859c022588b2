"""Methods: statistics across trainings. Each training counts once, by its last agent."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from aces_gym.agents.spec import AgentSpec, key_of
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report.bootstrap import Bounded, chance_of_higher, interquartile_mean
from aces_gym.study.report.cells import Result
from aces_gym.study.report.marks import Marks
from aces_gym.study.report.statistics import Estimate, Scores, estimate, summed, tidy

MAX_COMPARED = 64  # agents or methods, since their pairs grow with the square
Cell = tuple[str, GameSettings]
_SIGN: dict[Side, int] = {"blue": 1, "red": -1}


@dataclass(frozen=True)
class Training:
    """One training of a method, with its last ``agent``. A total is NaN if an episode has no score."""

    name: str
    agent: str
    total: float
    points: dict[int, float]  # the total after each number of steps, in order


@dataclass(frozen=True)
class Method:
    """A method's trainings. It has no figures if one lacks a total, since the others would flatter it."""

    name: str
    trainings: list[Training]
    is_stated: bool = True  # or it is an agent without a method, which stands beside them
    own: Estimate | None = None  # of such an agent: its total, with its interval across episodes or networks

    @property
    def totals(self) -> Scores:
        return np.array([training.total for training in self.trainings])

    @property
    def unscored(self) -> int:
        return int(np.isnan(self.totals).sum())

    @cached_property
    def score(self) -> Estimate | None:
        return across(self.totals)

    @property
    def shown(self) -> Estimate | None:
        return self.score and (self.own or self.score)

    @cached_property
    def iqm(self) -> Bounded | None:
        return interquartile_mean(self.totals) if self.score else None

    @property
    def has_checkpoints(self) -> bool:
        return any(len(training.points) > 1 for training in self.trainings)

    @cached_property
    def curve(self) -> dict[int, Estimate | None]:
        """The mean total at each checkpoint that all trainings span. Between its own, a training is interpolated."""
        lines = [training.points for training in self.trainings]
        if not (self.has_checkpoints and all(lines)):
            return {}
        first, last = max(map(min, lines)), min(map(max, lines))
        grid = sorted({steps for line in lines for steps in line if first <= steps <= last})
        totals = np.array([np.interp(grid, list(line), list(line.values())) for line in lines])
        return dict(zip(grid, map(across, totals.T), strict=True))


@dataclass(frozen=True)
class Contest:
    """The methods of one side and its other agents, strongest first."""

    side: Side
    methods: list[Method]
    marks: Marks = field(default_factory=Marks)

    @cached_property
    def chances(self) -> dict[tuple[str, str], Bounded]:
        """For each two methods, the probability that a training of the stronger beats one of the other."""
        sign, scored = _SIGN[self.side], [method for method in self.methods if method.score][:MAX_COMPARED]
        return {
            (first.name, second.name): chance_of_higher(sign * first.totals, sign * second.totals)
            for first, second in itertools.combinations(scored, 2)
            if first.is_stated or second.is_stated
        }

    def document(self) -> dict[str, Any]:
        beats: dict[str, dict[str, Any]] = defaultdict(dict)
        for (first, second), (chance, interval) in self.chances.items():
            beats[first][second] = {"probability": chance, "interval": interval}
            opposite = interval and (tidy(1 - interval[1]), tidy(1 - interval[0]))
            beats[second][first] = {"probability": tidy(1 - chance), "interval": opposite}
        return {
            key_of(method.name, self.side): {
                "count": len(method.trainings),
                "unscored": method.unscored,
                **_figures(method.score),
                "iqm": method.iqm and method.iqm.value,
                "iqm_interval": method.iqm and method.iqm.interval,
                "beats": beats[method.name],
                "trainings": {training.name: training.agent for training in method.trainings},
                "curve": [{"steps": steps, **_figures(point)} for steps, point in method.curve.items()],
            }
            for method in self.methods
            if method.is_stated
        }


def across(means: Iterable[float]) -> Estimate | None:
    """The estimate from one figure for each training, or None if one is missing."""
    sample = np.fromiter(means, float)
    return None if np.isnan(sample).any() else estimate(sample)


def earlier_checkpoints(specs: Iterable[AgentSpec]) -> set[str]:
    return {spec.label for *earlier, _ in _trainings(specs).values() for spec in earlier}


def contests(
    inputs: Inputs, totals: list[Result], cells: Mapping[Cell, Result], scores: Mapping[Cell, Scores]
) -> list[Contest]:
    """A contest for each side that has a method. An attacker's total is the mean of the defenders' against it."""
    found = []
    if any(spec.method for spec in inputs.agents):
        own: dict[str, Estimate | None] = {total.agent: total.score for total in totals}
        found.append(_contest("blue", inputs.agents, {total.agent: total.mean for total in totals}, own))
    if any(spec.method for spec in inputs.attackers):
        earlier, against = earlier_checkpoints(inputs.agents), defaultdict[str, float](float)
        samples, defenders = defaultdict(list), len(inputs.agents) - len(earlier)
        for (agent, game), cell in cells.items():
            if agent not in earlier:
                against[game.red] += cell.mean / defenders
                samples[game.red].append(scores[agent, game] / defenders)
        own = {red: estimate(summed(each)) for red, each in samples.items()}
        found.append(_contest("red", inputs.attackers, {red: tidy(total) for red, total in against.items()}, own))
    return found


def _contest(
    side: Side, specs: tuple[AgentSpec, ...], totals: dict[str, float], own: dict[str, Estimate | None]
) -> Contest:
    trainings = defaultdict(list)
    for (method, name), agents in _trainings(specs).items():
        points = {spec.trained_steps: totals[spec.label] for spec in agents if spec.trained_steps is not None}
        trainings[method].append(Training(name, agents[-1].label, totals[agents[-1].label], points))
    methods = [Method(name, each) for name, each in trainings.items()]
    alone = totals.keys() - {spec.label for spec in specs if spec.method}
    methods += [
        Method(label, [Training("", label, totals[label], {})], is_stated=False, own=own[label]) for label in alone
    ]
    methods.sort(key=lambda method: (-_SIGN[side] * method.score.mean if method.score else np.inf, method.name))
    return Contest(side, methods)


def _trainings(specs: Iterable[AgentSpec]) -> dict[tuple[str, str], list[AgentSpec]]:
    """Group the agents by method and training, in the order of their progress."""
    groups = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: (spec.progress, spec.label)):
        if spec.method:
            groups[spec.method, spec.training or spec.label].append(spec)
    return dict(sorted(groups.items()))


def _figures(score: Estimate | None) -> dict[str, Any]:
    interval = (score.ci_low, score.ci_high) if score and score.n > 1 else None
    return {"mean": score and score.mean, "interval": interval}
