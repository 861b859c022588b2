"""A defender's losses in sentences and tables."""

from collections.abc import Iterator

import numpy as np

from aces_gym.study.report.cage2.losses import Losses
from aces_gym.study.report.cage2.trace import BlueResult, BlueVerb
from aces_gym.study.report.explaining import LEAST_SHARE, costliest, percent, points
from aces_gym.study.report.tables import Table

_CAUSES = ("red being root or SYSTEM", "the service being down", "the cost of its own actions")  # of the score's parts
_STAYS = {"1 step": (1, 1), "2 to 3": (2, 3), "4 to 10": (4, 10), "over 10": (11, np.inf)}


def sentences(losses: Losses) -> list[str]:
    if not losses.parts.any():
        return ["It loses nothing."]
    return [*_causes(losses), *_break_ins(losses), *_responses(losses)]


def _causes(losses: Losses) -> Iterator[str]:
    parts, total = losses.parts, losses.parts.sum()
    for part in np.argsort(-parts, kind="stable"):
        if parts[part] >= LEAST_SHARE * total:
            places = costliest({place: own[part] for place, own in losses.by_place.items()})
            yield f"{percent(parts[part], total)} of its loss is {_CAUSES[part]}: {places}."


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


def _each(count: int, losses: Losses) -> str:
    return f"{points(count / losses.episodes)} times an episode"
