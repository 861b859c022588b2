"""The calls that keep blue's memory and make observations of it. Each serves a range of episodes, and checks nothing.

They name a record's fields by subscript, so that they also run uncompiled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import Unit, rule, span
from aces_gym.engines.splitting import SplitKernel, split_kernel
from aces_gym.envs.features import graph, records
from aces_gym.envs.features.records import (
    ANALYSE,
    DECOY_COUNT,
    FIRST_DECOY,
    NEXT_DECOY,
    NOTHING,
    REMOVE,
    RESTORE,
    SLEEP,
    VERBS,
    Notes,
    Tables,
)
from aces_gym.scenario.observation import BITS_PER_HOST

_SETS = range(1 << DECOY_COUNT)
_ALL_DECOYS = _SETS[-1]
_SPREAD = np.array([sum((decoys >> bit & 1) << 8 * bit for bit in range(DECOY_COUNT)) for decoys in _SETS])  # to bytes
_PLACES = np.array([_ALL_DECOYS & 1 << verb >> FIRST_DECOY for verb in range(len(VERBS))])  # the set that a verb places
_SCANNED_AT, _LATEST_AT, _DECOYS_AT = range(BITS_PER_HOST, BITS_PER_HOST + 3)  # in the bits, times the number of rows
_at: Any = np.uint64  # an index that numba needn't test for its sign


@rule
def _working_verbs(sets: Records, facts: Record, decoys: int) -> int:
    return facts["verbs"] & ~(np.int64(sets[_at(decoys)]["blocked"]) << FIRST_DECOY)


@rule
def _next_decoy(sets: Records, facts: Record, decoys: int) -> int:
    """The verb of the first decoy that would open a new port; else sleep."""
    return np.int64(sets[_at(facts["new_ports"] & sets[_at(decoys)]["useful"])]["best"])  # type: ignore[return-value]


@rule
def _write_masks(masks: Records, choice_of: Records, sets: Records, facts: Record, decoys: int, verbs: range) -> None:
    working = _working_verbs(sets, facts, decoys) | (_next_decoy(sets, facts, decoys) != SLEEP) << NEXT_DECOY
    for verb in verbs:
        if choice_of[verb] != NOTHING:
            masks[_at(choice_of[verb])] = (working >> verb) & 1


def forget(first: int, last: int, tables: Tables, notes: Notes, chosen: Records) -> None:
    for game in span(first, last):
        if chosen[game]:
            episode = notes.episodes[game]
            episode["steps"] = episode["scan_step"] = episode["restore_wait"] = 0
            episode["last_verb_bit"] = episode["last_host_bit"] = 0
            for at in range(notes.bits.shape[1]):
                notes.bits[game, at] = 0
            for slot in range(notes.decoys.shape[1]):
                notes.decoys[game, slot], facts = 0, tables.facts[episode["network"], slot]
                _write_masks(
                    notes.masks[game], tables.choice_of[slot], tables.decoy_sets, facts, 0, range(NEXT_DECOY + 1)
                )
            for slot in range(notes.hosts.shape[1]):
                host = notes.hosts[game, slot]
                host["scans"] = host["scan_step"] = host["exploit_step"] = 0
                host["analyse_step"] = host["remove_step"] = host["restore_step"] = host["decoy_step"] = 0


# The verbs of a batch's actions are hard to predict, so the next kernels compute where they could branch.


def translate(
    first: int, last: int, tables: Tables, notes: Notes, choices: Records, compact: bool, actions: Records
) -> None:
    for game in span(first, last):
        number, choice = notes.episodes[game]["network"], tables.choices[_at(choices[game])]
        network, verb, slot = tables.networks[number], choice["verb"], choice["slot"]
        facts = tables.facts[number, _at(slot)]
        verb += (_next_decoy(tables.decoy_sets, facts, notes.decoys[game, _at(slot)]) - verb) * (verb == NEXT_DECOY)
        action, sleep = network["first_actions"][_at(verb)], network["first_actions"][SLEEP]
        exists = (verb != SLEEP) & (slot < network["host_count"]) & (action != NOTHING)
        is_played = exists & ((facts["verbs"] >> verb) & 1 >= compact)  # a masked compact action is sleep
        actions[game] = sleep + (action + slot - sleep) * is_played


def note(
    first: int, last: int, tables: Tables, notes: Notes, actions: Records, seen: Records, rows: int, verbs: Records
) -> None:
    """The actions, and the observations that followed unless ``seen`` is empty.

    The bits have the layout of the observation "memory", for so many ``rows``. ``verbs`` has each verb's index in it.
    """
    for game in span(first, last):
        episode = notes.episodes[game]
        number = episode["network"]
        verb = tables.verbs[number, _at(actions[game])]
        slot = _at((actions[game] - tables.networks[number]["first_actions"][_at(verb)]) * (verb >= ANALYSE))
        episode["steps"] += 1
        if episode["restore_wait"]:
            episode["restore_wait"] -= 1
            verb, slot = np.int8(RESTORE), _at(episode["restoring"])
        elif episode["restore_steps"] > 1 and verb == RESTORE and tables.facts[number, slot]["row"] != NOTHING:
            episode["restore_wait"], episode["restoring"] = episode["restore_steps"] - 1, slot
        is_done = episode["restore_wait"] == 0
        facts, before = tables.facts[number, slot], notes.decoys[game, slot]
        placed = (_working_verbs(tables.decoy_sets, facts, before) >> FIRST_DECOY) & _PLACES[_at(verb)]
        decoys = (before | placed) * ((verb != RESTORE) | (not is_done))
        notes.decoys[game, slot], next_decoy = decoys, tables.choice_of[slot, NEXT_DECOY]
        if next_decoy != NOTHING:  # compact actions
            notes.masks[game, _at(next_decoy)] = _next_decoy(tables.decoy_sets, facts, decoys) != SLEEP
        elif decoys != before:
            decoy_verbs = range(FIRST_DECOY, FIRST_DECOY + DECOY_COUNT)
            _write_masks(notes.masks[game], tables.choice_of[slot], tables.decoy_sets, facts, decoys, decoy_verbs)
        if notes.bits.shape[1]:
            _write_action(notes.bits[game], episode, rows, verbs[_at(verb)], verb >= ANALYSE, facts["row"], decoys)
        if notes.hosts.shape[1] and is_done:
            _date_action(notes.hosts[game, slot], verb, episode["steps"])
    for game in span(first, last if len(seen) else first):
        number, bits, any_activity = notes.episodes[game]["network"], seen[game], 0
        for row in range(len(bits) // BITS_PER_HOST):
            any_activity |= bits[_at(BITS_PER_HOST * row)]
        for row in range(tables.networks[number]["row_count"] if any_activity else 0):
            if bits[BITS_PER_HOST * row]:
                is_exploit = bits[BITS_PER_HOST * row + 1] != 0
                _note_activity(notes, game, rows, row, tables.facts[number, row]["slot_in_row"], is_exploit)


@rule
def _write_action(bits: Records, episode: Record, rows: int, verb: int, has_host: bool, row: int, decoys: int) -> None:
    first_decoy, first_verb, first_host = _DECOYS_AT * rows, (_DECOYS_AT + DECOY_COUNT) * rows, len(bits) - rows
    bits[episode["last_verb_bit"]] = bits[episode["last_host_bit"]] = 0
    verb_bit = host_bit = _at(first_verb + verb)
    if has_host and row != NOTHING:
        host_bit, spread = _at(first_host + np.int64(row)), _SPREAD[_at(decoys)]
        for decoy in range(DECOY_COUNT):  # compiles to one store
            bits[_at(first_decoy + DECOY_COUNT * np.int64(row) + decoy)] = (spread >> 8 * decoy) & 0xFF
    bits[verb_bit] = bits[host_bit] = 1
    episode["last_verb_bit"], episode["last_host_bit"] = verb_bit, host_bit


@rule
def _date_action(host: Record, verb: int, step: int) -> None:
    if FIRST_DECOY <= verb < FIRST_DECOY + DECOY_COUNT:
        host["decoy_step"] = step
    elif verb == RESTORE:
        host["restore_step"], host["scans"] = step, 0
    elif verb == ANALYSE:
        host["analyse_step"] = step
    elif verb == REMOVE:
        host["remove_step"] = step


@rule
def _note_activity(notes: Notes, game: int, rows: int, row: int, slot: int, is_exploit: bool) -> None:
    episode = notes.episodes[game]
    if is_exploit:
        if notes.hosts.shape[1]:
            notes.hosts[game, slot]["exploit_step"] = episode["steps"]
        return
    if notes.bits.shape[1]:
        if episode["scan_step"] != episode["steps"]:
            for at in span(_LATEST_AT * rows, _DECOYS_AT * rows):
                notes.bits[game, at] = 0
        notes.bits[game, _SCANNED_AT * rows + row] = notes.bits[game, _LATEST_AT * rows + row] = 1
    if notes.hosts.shape[1]:
        notes.hosts[game, slot]["scan_step"] = episode["steps"]
        notes.hosts[game, slot]["scans"] += 1
    episode["scan_step"] = episode["steps"]


@rule
def _recency(now: int, step: int) -> np.float32:
    return np.float32(step > 0) / np.float32(1 + now - step)


def write_graph(
    first: int, last: int, tables: Tables, notes: Notes, seen: Records, fixed: Records, out: Records, plain: Records
) -> None:
    """Write a ``graph.ROW`` for each host into ``out``. ``plain`` is the same memory as numbers."""
    for game in span(first, last):
        plain[game] = 0  # here, where it then stays in the cache, and on each thread
        episode, bits = notes.episodes[game], seen[game]
        number, now = episode["network"], episode["steps"]
        for slot in range(tables.networks[number]["host_count"]):
            row, host, at = out[game, slot], notes.hosts[game, slot], BITS_PER_HOST * tables.facts[number, slot]["row"]
            if at >= 0:
                row["scan"], row["exploit"] = bits[at] > bits[at + 1], bits[at + 1]
                row["unknown"], row["user"] = bits[at + 2] > bits[at + 3], bits[at + 2] < bits[at + 3]
                row["privileged"] = bits[at + 2] & bits[at + 3]
            row["scanned"], row["exploited"] = host["scan_step"] > 0, host["exploit_step"] > 0
            row["restored"] = host["restore_step"] > 0
            row["latest_scan"] = host["scan_step"] == max(episode["scan_step"], 1)
            row["scans"] = np.float32(host["scans"]) / np.float32(host["scans"] + 1)
            row["scan_recency"] = _recency(now, host["scan_step"])
            row["exploit_recency"] = _recency(now, host["exploit_step"])
            row["analyse_recency"] = _recency(now, host["analyse_step"])
            row["remove_recency"] = _recency(now, host["remove_step"])
            row["restore_recency"] = _recency(now, host["restore_step"])
            row["decoy_recency"] = _recency(now, host["decoy_step"])
            row["start_recency"] = _recency(now + 1, 1)
            placed = notes.decoys[game, slot]
            for decoy in range(DECOY_COUNT):
                row["decoys"][decoy] = (placed >> decoy) & 1
            for column in range(len(row["fixed"])):
                row["fixed"][column] = fixed[number, slot, column]


class Kernels(NamedTuple):
    forget: SplitKernel
    translate: SplitKernel
    note: SplitKernel
    write_graph: SplitKernel


def _compiled() -> Kernels:
    unit = Unit("blue's memory", ("envs/features/*.py", "engines/*.py", "scenario/*.py"))
    tables = Tables(
        np.zeros(1, records.NETWORK),
        np.zeros((1, 1), records.HOST_FACTS),
        np.zeros((1, 1), np.int8),
        np.zeros(1, records.CHOICE),
        np.zeros((1, 1), np.int32),
        np.zeros(1, records.DECOY_SET),
    )
    indices, bits, notes = np.zeros(1, np.int64), np.zeros((1, 1), np.int8), records.blank_notes(1, 1, 1, 1, True)
    numbers = np.zeros((1, 1, 1), np.float32)
    examples: dict[Callable[..., None], list[object]] = {
        forget: [np.zeros(1, bool)],
        translate: [indices, True, indices],
        note: [indices, bits, 1, indices],
        write_graph: [bits, numbers, np.zeros((1, 1), graph.ROW), numbers],
    }
    return Kernels(*(split_kernel(kernel, tables, notes, *more, unit=unit) for kernel, more in examples.items()))


KERNELS = _compiled()  # on import, which an agent's process does once for all its episodes
