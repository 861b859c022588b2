"""A defender's losses in sentences and tables, and the episodes that show them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aces_gym.study.report.losses import Losses
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import NO_VALUE, Table
from aces_gym.study.results.study import Study
from aces_gym.study.results.trace import Array, BlueResult, BlueVerb
from aces_gym.study.results.trials import CellKey, Trial

_CAUSES = ("red being root or SYSTEM", "the service being down", "the cost of its own actions")  # of the score's parts
_LEAST_SHARE = 0.03  # of the loss, that is worth naming
_MOST_PLACES = 4
_STAYS = {"1 step": (1, 1), "2 to 3": (2, 3), "4 to 10": (4, 10), "over 10": (11, np.inf)}


class Example(NamedTuple):
    trial: Trial
    row: pa.Table


def sentences(losses: Losses) -> list[str]:
    if not losses.parts.any():
        return ["It loses nothing."]
    return [*_causes(losses), *_break_ins(losses), *_responses(losses)]


def _causes(losses: Losses) -> Iterator[str]:
    parts, total = losses.parts, losses.parts.sum()
    for part in np.argsort(-parts, kind="stable"):
        if parts[part] >= _LEAST_SHARE * total:
            places = costliest({place: own[part] for place, own in losses.by_place.items()})
            yield f"{percent(parts[part], total)} of its loss is {_CAUSES[part]}: {places}."


def costliest(losses: dict[str, float]) -> str:
    """Name the places with the largest losses."""
    ranked = sorted((place for place in losses if losses[place]), key=lambda place: -round(losses[place], 9))
    named = [f"{points(losses[place])} on {place}" for place in ranked[:_MOST_PLACES]]
    rest = sum(losses[place] for place in ranked[_MOST_PLACES:])
    return ", ".join([*named, f"and {points(rest)} elsewhere"] if rest else named)


def _break_ins(losses: Losses) -> Iterator[str]:
    if not losses.break_ins:
        return
    evicted, opening = losses.evicted_after.total(), f"Red breaks into a host {_each(losses.break_ins, losses)}"
    if evicted:
        lengths = sorted(losses.evicted_after)
        median = lengths[np.searchsorted(np.cumsum([losses.evicted_after[one] for one in lengths]), evicted / 2)]
        after = f"after a median of {median} step{'' if median == 1 else 's'}"
        yield f"{opening}. Blue gets it out again in {percent(evicted, losses.break_ins)} of these cases, {after}."
    else:
        yield f"{opening}, and blue never gets it out again."
    if losses.missed:
        share = percent(losses.after_missed, losses.parts.sum())
        yield (
            f"Blue is shown no exploit for {percent(losses.missed, losses.break_ins)} of the break-ins. "
            f"What red does on those hosts makes {share} of the loss."
        )


def _responses(losses: Losses) -> Iterator[str]:
    why_red_stays = {
        BlueVerb.REMOVE: "a remove ends only the shells that blue has seen, and none that is root or SYSTEM",
        BlueVerb.RESTORE: "red always keeps its foothold",
    }
    for verb, reason in why_red_stays.items():
        if count := losses.count(verb):
            clean, stayed = (losses.results[verb, one] for one in (BlueResult.HOST_WAS_CLEAN, BlueResult.RED_STAYED))
            name = verb.name.lower()
            text = f"It {name}s {_each(count, losses)}. Of its {name}s, {percent(clean, count)} hit a clean host"
            yield f"{text}, and {percent(stayed, count)} leave red there: {reason}." if stayed else f"{text}."
        elif verb == BlueVerb.RESTORE:
            yield "It never restores a host, and nothing else gets out a red that is root or SYSTEM."


def stays(found: dict[str, Losses]) -> Table:
    rows = []
    for agent, losses in found.items():
        ended, count = losses.evicted_after, losses.break_ins
        within = [sum(ended[one] for one in ended if least <= one <= most) for least, most in _STAYS.values()]
        shares = (percent(one, count) for one in (losses.missed, *within, count - ended.total()))
        rows.append([agent, f"{count / losses.episodes:.1f}", *shares])
    header = ["agent", "break-ins per episode", "not shown", *_STAYS, "to the end"]
    return Table("How long red holds a host before blue gets it out", header, rows, 1)


def evictions(found: dict[str, Losses]) -> Table:
    results, rows = (BlueResult.EVICTED_RED, BlueResult.HOST_WAS_CLEAN, BlueResult.RED_STAYED), []
    for agent, losses in found.items():
        for verb in (BlueVerb.RESTORE, BlueVerb.REMOVE):
            if count := losses.count(verb):
                shares = (percent(losses.results[verb, result], count) for result in results)
                rows.append([agent, verb.name.lower(), f"{count / losses.episodes:.1f}", *shares])
    header = ["agent", "action", "per episode", "got red out", "hit a clean host", "left red there"]
    return Table("What blue's restores and removes achieve", header, rows, 2)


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


def _each(count: int, losses: Losses) -> str:
    return f"{points(count / losses.episodes)} times an episode"
