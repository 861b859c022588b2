"""The compiled loop that turns one agent's ``observation="hosts"`` into the features of ``columns.py``."""

from functools import cache
from typing import Any

import numpy as np

from aces_gym.cage4 import columns as seen
from aces_gym.cage4.policy.columns import EVENTS, ORDERS, VERBS, WHOLE_FEATURES
from aces_gym.cage4.scenario import AGENTS, COSTS, DEFENDED, IMPACT, PHASES, SLOTS
from aces_gym.engines.arrays import Records
from aces_gym.engines.jit import Unit, compile_kernel, rule

NO_HOST = -1
_UNIT = Unit(
    "CAGE-4's policy features",
    ("cage4/policy/kernel.py", "cage4/policy/columns.py", "cage4/columns.py", "cage4/scenario.py", "engines/jit.py"),
)
_AGES = {event: seen.HOST_COLUMNS.index(f"{event}_age") for event in EVENTS}
_EVENTS = np.array(list(_AGES.values()))
_ORDERS = np.array([(_AGES[event], _AGES[other]) for event, other in ORDERS])
_RECENCY = (1 - np.log1p(np.arange(seen.LONG_AGO + 1)) / np.log1p(seen.LONG_AGO)).astype(np.float32)
_IMPACT_COSTS = np.array([[*(costs[zones[0]][IMPACT] / 10 for costs in COSTS), 0] for zones in DEFENDED])
_PHASE, _PHASE_LEFT, _BUSY = map(seen.STATUS_COLUMNS.index, ("phase", "phase_steps_left", "busy_steps"))
_FIRST_PHASE, _FIRST_AGENT = WHOLE_FEATURES.index(PHASES[0]), WHOLE_FEATURES.index(AGENTS[0])
_DECOY_KINDS, _VERB_COUNT = len(seen.DECOYS), len(VERBS)


def _write_features(
    agent: int,
    tables: Records,
    statuses: Records,
    first: int,
    stride: int,
    urgencies: Records,
    listed: Records,
    hosts: Records,
    whole: Records,
    masks: Records,
) -> None:
    """Fill every ``stride``-th row of the last four arrays from ``first`` on, one for each game.

    ``listed`` must hold NO_HOST and the others zeros. ``urgencies`` is room for a number for each of the agent's hosts.
    """
    places = listed.shape[1]
    for game in range(len(tables)):
        table, status, row = tables[game], statuses[game], first + game * stride
        _list_hosts(table, urgencies, listed[row])
        _write_whole(agent, table, status, whole[row])
        masks[row, 0] = True
        for place in range(places):
            at = listed[row, place]
            if at != NO_HOST:
                _write_host(table[at], at, hosts[row, place])
                for verb in range(_VERB_COUNT):
                    masks[row, 1 + verb * places + place] = status[_BUSY] == 0


@rule
def _list_hosts(table: Records, urgencies: Records, listed: Records) -> None:
    """Hosts keep their rows if all of those fit. Otherwise the most urgent come first."""
    count = len(table)
    if count <= len(listed):
        for at in range(count):
            listed[at] = at if table[at, seen.EXISTS] else NO_HOST
        return
    for at in range(count):
        urgencies[at] = _urgency(table[at], at) * count - at  # no two are equal
    for at in range(count):
        place = np.int32(0)
        for other in range(len(urgencies)):
            place += np.int32(urgencies[other] > urgencies[at])
        if place < len(listed) and table[at, seen.EXISTS]:
            listed[place] = at


@rule
def _urgency(host: Records, at: int) -> int:
    """First hosts with a sign of red that nothing has cleared, then first servers, then the longest unchecked."""
    if not host[seen.EXISTS]:
        return -1
    unchecked = min(host[seen.ANALYSE_AGE], host[seen.RESTORE_AGE])
    if host[seen.ESCALATION_FILE] or host[seen.SOURCE_AGE] < host[seen.RESTORE_AGE] or host[seen.SHELL_AGE] < unchecked:
        return seen.LONG_AGO + 2
    return seen.LONG_AGO + 1 if at % SLOTS == 0 else int(unchecked)


@rule
def _write_host(host: Records, at: int, out: Records) -> None:
    decoys = 0
    for kind in range(_DECOY_KINDS):
        decoys += int(host[seen.FIRST_DECOY + kind])
    out[0], out[1], out[2] = 1, host[seen.SERVER], at % SLOTS == 0
    out[3], out[4] = host[seen.EXPLOIT_FILE], host[seen.ESCALATION_FILE]
    out[5], out[6] = decoys > 0, min(decoys / 8, 1)
    out[7] = min(min(host[seen.ANALYSE_AGE], host[seen.RESTORE_AGE]) / 64, 1)
    for index in range(len(_EVENTS)):
        out[8 + index] = _RECENCY[host[_EVENTS[index]]]
    for index in range(len(_ORDERS)):
        age = host[_ORDERS[index, 0]]
        # Red acts after blue, so of two events in one step red's is the later.
        out[8 + len(_EVENTS) + index] = age <= host[_ORDERS[index, 1]] and age < seen.LONG_AGO


@rule
def _write_whole(agent: int, table: Records, status: Records, out: Records) -> None:
    hosts, servers, probe_age = 0, 0, seen.LONG_AGO
    for at in range(len(table)):
        hosts += int(table[at, seen.EXISTS])
        servers += int(table[at, seen.SERVER])
        probe_age = min(probe_age, int(table[at, seen.PROBE_AGE]))
    phase = int(status[_PHASE])
    out[0], out[1], out[2] = status[_BUSY] > 0, status[_PHASE_LEFT] / 128, _RECENCY[status[_PHASE_LEFT]]
    out[3], out[4] = _IMPACT_COSTS[agent, phase], _IMPACT_COSTS[agent, phase + 1]
    out[5], out[6], out[7] = servers / SLOTS, (hosts - servers) / SLOTS, _RECENCY[probe_age]
    out[_FIRST_PHASE + phase] = out[_FIRST_AGENT + agent] = 1


@cache
def compiled() -> Any:
    """``_write_features`` as machine code, which checks nothing. An observation's arrays may have any strides."""
    tables, statuses = (np.zeros((4,) * axes, np.uint8)[..., ::2] for axes in (3, 2))
    outputs = np.zeros((1, 1), np.int64), np.zeros((1, 1, 1), "f4"), np.zeros((1, 1), "f4"), np.zeros((1, 1), bool)
    return compile_kernel(_write_features, 0, tables, statuses, 0, 1, np.zeros(1, np.int32), *outputs, unit=_UNIT)
