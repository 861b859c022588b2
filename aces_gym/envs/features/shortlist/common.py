"""What both sides' kernels share. They check nothing, and name fields by subscript so that they also run uncompiled."""

from collections.abc import Callable

import numpy as np

from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import Unit, rule
from aces_gym.engines.splitting import SplitKernel, split_kernel
from aces_gym.envs.features.shortlist.facts import FACTS, NOTHING, PLACES, SHOWN

Layout = np.dtype[np.void]
RECENT_PLACES = PLACES // 2  # at most; the others go to hosts that may matter next


def columns(*names: str, with_facts: bool = False) -> Layout:
    facts = [("shown", "f4", len(SHOWN))] if with_facts else []
    return np.dtype([*((name, "f4") for name in names), *facts])


@rule
def recency(now: int, step: int) -> float:
    """1 for this step, a half for the one before and so on. Steps count from 1, so 0 is never."""
    return (step > 0) / (1 + now - step)


@rule
def saturating(count: float, half: float) -> float:
    return count / (count + half)


@rule
def fill(places: Records, taken: int, most: int, hosts: Records) -> int:
    """Give the places from ``taken`` to the unlisted hosts of highest rank above 0, the first of equals first."""
    count = taken
    for slot in range(len(hosts)):
        rank = hosts[slot]["rank"]
        if rank > 0 and not hosts[slot]["listed"] and (count < most or rank > hosts[places[most - 1]]["rank"]):
            count = min(count + 1, most)
            place = count - 1
            while place > taken and hosts[places[place - 1]]["rank"] < rank:
                places[place], place = places[place - 1], place - 1
            places[place] = slot
    for place in range(taken, count):
        hosts[places[place]]["listed"] = True
    for place in range(count, PLACES):
        places[place] = NOTHING
    return count


@rule
def show(row: Record, facts: Record, masks: Records, slot: int, allowed: Records, place: int) -> None:
    """A listed host's facts and masks."""
    for column in range(len(SHOWN)):
        row["shown"][column] = facts["shown"][column]
    verbs = (len(allowed) - 1) // PLACES
    for verb in range(verbs):
        allowed[1 + verb * PLACES + place] = masks[1 + verb * ((len(masks) - 1) // verbs) + slot]


def compiled(look: Callable[..., None], episode: Layout, host: Layout, row: Layout, whole: Layout) -> SplitKernel:
    unit = Unit("the shortlist", ("envs/features/shortlist/*.py", "engines/*.py", "scenario/observation.py"))
    numbers, flags = np.zeros(1, np.int64), np.zeros((1, 1), bool)
    given = np.zeros((1, 1), FACTS), numbers, np.zeros((1, 1), np.int8), flags
    state = flags[0], np.zeros(1, episode), np.zeros((1, 1), host), numbers[None], numbers
    return split_kernel(look, *given, *state, np.zeros((1, 1), row), np.zeros(1, whole), flags, unit=unit)
