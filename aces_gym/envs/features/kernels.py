"""The calls that keep blue's memory and make observations of it. Each serves a whole batch, and checks nothing.

They name a record's fields by subscript, so that they also run uncompiled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import Unit, compile_kernel, is_enabled, rule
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
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import BITS_PER_HOST

# By how much red prefers the exploit that each one draws.
_NEXT_DECOY_ORDER = [
    VERBS.index(f"decoy_{name}")
    for name in ("femitter", "haraka", "tomcat", "apache", "vsftpd", "smss", "svchost", "sshd")
]
_SETS = range(1 << DECOY_COUNT)


def _on_taken_ports(ports: list[int]) -> Records:
    """For each set of placed decoys, the decoys whose port in ``ports`` one of those has taken."""
    blocked = np.array([sum(1 << bit for bit, port in enumerate(ports) if port == d.port) for d in DECOYS.values()])
    return np.bitwise_or.reduce(blocked * (np.array(_SETS)[:, None] >> np.arange(DECOY_COUNT) & 1), axis=1)


_BLOCKED = _on_taken_ports([decoy.needs_free for decoy in DECOYS.values()])
_REDUNDANT = _on_taken_ports([decoy.port for decoy in DECOYS.values()])
_BEST = np.array([next((v for v in _NEXT_DECOY_ORDER if decoys >> (v - FIRST_DECOY) & 1), SLEEP) for decoys in _SETS])


@rule
def _working_verbs(facts: Record, host: Record) -> int:
    return facts["verbs"] & ~(_BLOCKED[host["decoys"]] << FIRST_DECOY)


@rule
def _next_decoy(facts: Record, host: Record) -> int:
    """The verb of the first decoy that would open a new port; else sleep."""
    return _BEST[(_working_verbs(facts, host) >> FIRST_DECOY) & facts["new_ports"] & ~_REDUNDANT[host["decoys"]]]


@rule
def _write_masks(masks: Records, choice_of: Records, facts: Record, host: Record) -> None:
    working = _working_verbs(facts, host) | (_next_decoy(facts, host) != SLEEP) << NEXT_DECOY
    for verb in range(NEXT_DECOY + 1):
        if choice_of[verb] != NOTHING:
            masks[choice_of[verb]] = (working >> verb) & 1


def forget(tables: Tables, notes: Notes, chosen: Records) -> None:
    for game in range(len(chosen)):
        if chosen[game]:
            episode = notes.episodes[game]
            episode["steps"] = episode["scan_step"] = 0
            for slot in range(notes.hosts.shape[1]):
                host = notes.hosts[game, slot]
                host["decoys"] = host["scans"] = host["scan_step"] = host["exploit_step"] = 0
                host["analyse_step"] = host["remove_step"] = host["restore_step"] = host["decoy_step"] = 0
                _write_masks(notes.masks[game], tables.choice_of[slot], tables.facts[episode["network"], slot], host)


def translate(tables: Tables, notes: Notes, choices: Records, compact: bool, actions: Records) -> None:
    for game in range(len(choices)):
        number, choice = notes.episodes[game]["network"], tables.choices[choices[game]]
        network, verb, slot = tables.networks[number], choice["verb"], choice["slot"]
        if verb == NEXT_DECOY:
            verb = _next_decoy(tables.facts[number, slot], notes.hosts[game, slot])
        first = network["first_actions"][verb]
        exists = slot < network["host_count"] and first != NOTHING
        if verb == SLEEP or not exists or (compact and not notes.masks[game, choices[game]]):
            actions[game] = network["first_actions"][SLEEP]
        else:
            actions[game] = first + slot


def note_actions(tables: Tables, notes: Notes, actions: Records) -> None:
    for game in range(len(actions)):
        episode = notes.episodes[game]
        number = episode["network"]
        verb = tables.verbs[number, actions[game]]
        slot = 0 if verb < ANALYSE else actions[game] - tables.networks[number]["first_actions"][verb]
        episode["steps"] += 1
        episode["last_verb"], episode["last_slot"] = verb, slot
        facts, host, step = tables.facts[number, slot], notes.hosts[game, slot], episode["steps"]
        before = host["decoys"]
        if FIRST_DECOY <= verb < FIRST_DECOY + DECOY_COUNT:
            host["decoy_step"] = step
            host["decoys"] |= (_working_verbs(facts, host) & (1 << np.int64(verb))) >> FIRST_DECOY
        elif verb == RESTORE:
            host["restore_step"], host["decoys"], host["scans"] = step, 0, 0
        elif verb == ANALYSE:
            host["analyse_step"] = step
        elif verb == REMOVE:
            host["remove_step"] = step
        if host["decoys"] != before:
            _write_masks(notes.masks[game], tables.choice_of[slot], facts, host)


def note_activity(tables: Tables, notes: Notes, observations: Records) -> None:
    for game in range(len(observations)):
        episode, bits = notes.episodes[game], observations[game]
        facts = tables.facts[episode["network"]]
        for slot in range(tables.networks[episode["network"]]["host_count"]):
            at = BITS_PER_HOST * facts[slot]["row"]
            if at >= 0 and bits[at]:
                host = notes.hosts[game, slot]
                if bits[at + 1]:
                    host["exploit_step"] = episode["steps"]
                else:
                    host["scan_step"] = episode["scan_step"] = episode["steps"]
                    host["scans"] += 1


def write_bits(tables: Tables, notes: Notes, observations: Records, rows: int, verbs: Records, out: Records) -> None:
    """The layout that ``Memory`` describes, onto zeros. ``verbs`` has each verb's place among those of the layout."""
    scanned, latest, decoys = BITS_PER_HOST * rows, (BITS_PER_HOST + 1) * rows, (BITS_PER_HOST + 2) * rows
    last_verb, last_host = decoys + DECOY_COUNT * rows, out.shape[1] - rows
    for game in range(len(observations)):
        episode, bits = notes.episodes[game], out[game]
        facts, latest_step = tables.facts[episode["network"]], max(episode["scan_step"], 1)
        for at in range(min(observations.shape[1], scanned)):
            bits[at] = observations[game, at]
        for slot in range(tables.networks[episode["network"]]["host_count"]):
            row, host = facts[slot]["row"], notes.hosts[game, slot]
            if row != NOTHING:
                bits[scanned + row], bits[latest + row] = host["scan_step"] > 0, host["scan_step"] == latest_step
                placed, first = host["decoys"], np.uint64(decoys + DECOY_COUNT * row)
                for decoy in range(DECOY_COUNT):
                    bits[first + np.uint64(decoy)] = (placed >> decoy) & 1
        if episode["steps"]:
            bits[last_verb + verbs[episode["last_verb"]]] = 1
            if episode["last_verb"] >= ANALYSE and facts[episode["last_slot"]]["row"] != NOTHING:
                bits[last_host + facts[episode["last_slot"]]["row"]] = 1


@rule
def _recency(now: int, step: int) -> np.float32:
    return np.float32(step > 0) / np.float32(1 + now - step)


def write_graph(tables: Tables, notes: Notes, observations: Records, fixed: Records, out: Records) -> None:
    """A ``graph.ROW`` for each host, onto zeros."""
    for game in range(len(observations)):
        episode, bits = notes.episodes[game], observations[game]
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
            placed = host["decoys"]
            for decoy in range(DECOY_COUNT):
                row["decoys"][decoy] = (placed >> decoy) & 1
            for column in range(len(row["fixed"])):
                row["fixed"][column] = fixed[number, slot, column]


class Kernels(NamedTuple):
    forget: Callable[..., None] = forget
    translate: Callable[..., None] = translate
    note_actions: Callable[..., None] = note_actions
    note_activity: Callable[..., None] = note_activity
    write_bits: Callable[..., None] = write_bits
    write_graph: Callable[..., None] = write_graph


def _compiled() -> Kernels:
    if not is_enabled():
        return Kernels()
    unit = Unit("blue's memory", ("envs/features/*.py", "engines/*.py", "scenario/*.py"))
    tables = Tables(
        np.zeros(1, records.NETWORK),
        np.zeros((1, 1), records.HOST_FACTS),
        np.zeros((1, 1), np.int8),
        np.zeros(1, records.CHOICE),
        np.zeros((1, 1), np.int32),
    )
    notes = Notes(np.zeros(1, records.EPISODE), np.zeros((1, 1), records.HOST), np.zeros((1, 1), bool))
    indices, bits = np.zeros(1, np.int64), np.zeros((1, 1), np.int8)
    others: tuple[list[object], ...] = (
        [np.zeros(1, bool)],
        [indices, True, indices],
        [indices],
        [bits],
        [bits, 1, indices, bits],
        [bits, np.zeros((1, 1, 1), np.float32), np.zeros((1, 1), graph.ROW)],
    )
    pairs = zip(Kernels(), others, strict=True)
    return Kernels(*(compile_kernel(kernel, tables, notes, *examples, unit=unit) for kernel, examples in pairs))


KERNELS = _compiled()  # on import, which an agent's process does once for all its episodes
