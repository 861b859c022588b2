"""What the explanations of all games share: which episodes are replayed or shown, and how a loss is worded."""

import base64
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.study.report.analysis import Analysis, Array
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import NO_VALUE
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import CellKey, Trial

MAX_EXPLAINED = 24  # agents
EPISODES = 1000  # that are replayed of each game
LEAST_SHARE = 0.03  # of the loss, that is worth naming
_MOST_PLACES = 4
T = TypeVar("T")


class Example(NamedTuple):
    trial: Trial
    row: pa.Table


@dataclass(frozen=True)
class Shares:
    """For each agent, the share of its actions that falls to each of ``names``."""

    names: list[str]
    by_agent: dict[str, list[float]]


def explained(summary: Summary) -> list[str]:
    """The best of the agents that have completed an episode."""
    return [total.agent for total in summary.totals if total.completed][:MAX_EXPLAINED]


def comparable(summary: Summary, found: Mapping[str, T]) -> dict[str, T]:
    """What a chart may show: only agents with a total can be compared."""
    return {total.agent: found[total.agent] for total in summary.totals if total.score and total.agent in found}


def first_completed(study: Study, summary: Summary, most: Callable[[str], int]) -> Iterator[tuple[Trial, pa.Table]]:
    """For each cell of an explained agent, a trial and the first completed rows: ``most(digest)`` of them."""
    agents, played = explained(summary), filter(study.has, study.trials)
    by_network = sorted(played, key=lambda trial: trial.scenario_digest)
    for key, group in itertools.groupby(by_network, lambda trial: trial.cell_key):
        if key[0] in agents and has_score(summary.episode_scores[key]):
            trials, count, tables = list(group), most(key[1]), []
            for table in map(study.rows, trials):
                tables.append(table.filter(pc.is_valid(table["score"])))
                if sum(map(len, tables)) >= count:
                    break
            yield trials[0], pa.concat_tables(tables, promote_options="default").slice(0, count)


def has_score(scores: Array) -> bool:
    return not np.isnan(scores).all()


def coverage(summary: Summary, episodes: Mapping[str, int]) -> dict[str, Any]:
    """For a template: how many ``episodes`` were replayed of each agent's, and how many they completed."""
    completed = sum(total.completed for total in summary.totals if total.agent in episodes)
    return {"replayed": sum(episodes.values()), "completed": completed, "most_explained": MAX_EXPLAINED}


def caveat(summary: Summary, agent: str) -> list[str]:
    """The sentence that must lead the account of an agent without a total."""
    total = next(one for one in summary.totals if one.agent == agent)
    counted = f"{total.completed:,} of {total.completed + total.unscored:,} episodes"
    return [f"It has no total. These figures are only of the {counted} that it completed."] if total.unscored else []


def timelines(study: Study, summary: Summary, agent: str, analysis: Analysis) -> dict[str, tuple[str, str]]:
    """An episode's id and its picture in base 64, by what it is an example of."""
    return {
        name: (row["episode_id"][0].as_py(), encoded(analysis.timeline(trial, row, "svg", for_page=True)))
        for name, (trial, row) in examples(study, summary, agent).items()
    }


def encoded(file: bytes) -> str:
    return base64.b64encode(file).decode()


def action_shares(summary: Summary, names: list[str], name_of: Callable[[str], str]) -> Shares:
    by_agent = {}
    for agent in summary.agents:
        actions = summary.conduct[agent].actions
        counts: Counter[str] = Counter()
        for action, count in actions.items():
            counts[name_of(action)] += count
        if total := actions.total():
            by_agent[agent] = [counts[name] / total for name in names]
    return Shares(names, by_agent)


def examples(study: Study, summary: Summary, agent: str) -> dict[str, Example]:
    """The agent's median episode in the game that costs it most, and its worst of all."""
    cells = {key: scores for key, scores in summary.episode_scores.items() if key[0] == agent}
    games = {game: [key for key in cells if key[2] == game] for game in summary.inputs.games}
    pooled = {game: _scored([cells[key] for key in keys]) for game, keys in games.items()}
    game = min((game for game in games if len(pooled[game])), key=lambda game: pooled[game].mean())
    median, worst = np.sort(pooled[game])[len(pooled[game]) // 2], _scored(list(cells.values())).min()
    typical, lowest = _find(study, {key: cells[key] for key in games[game]}, median), _find(study, cells, worst)
    return {"median and worst": lowest} if typical == lowest else {"median": typical, "worst": lowest}


def _scored(cells: list[Array]) -> Array:
    scores = np.concatenate(cells)
    return scores[~np.isnan(scores)]


def _find(study: Study, cells: dict[CellKey, Array], score: float) -> Example:
    key = next(key for key, scores in cells.items() if score in scores)
    number = int(np.argmax(cells[key] == score))
    trial = next(trial for trial in study.trials if number in trial.numbers and trial.cell_key == key)
    return Example(trial, study.rows(trial).slice(number - trial.numbers.start, 1))


def percent(part: float, whole: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if not whole:
        return NO_VALUE
    share = round(100 * part / whole, 6)
    return "under 1%" if 0 < share < 1 else "over 99%" if 99 < share < 100 else f"{share:.0f}%"


def points(loss: float) -> str:
    return f"{round(loss, 9):,.2f}" if loss < 1 else f"{round(loss, 9):,.1f}"


def costliest(losses: Mapping[str, float], preposition: str = "on") -> str:
    """Name the places with the largest losses."""
    ranked = sorted((place for place in losses if losses[place]), key=lambda place: -round(losses[place], 9))
    named = [f"{points(losses[place])} {preposition} {place}" for place in ranked[:_MOST_PLACES]]
    rest = sum(losses[place] for place in ranked[_MOST_PLACES:])
    return ", ".join([*named, f"and {points(rest)} elsewhere"] if rest else named)
