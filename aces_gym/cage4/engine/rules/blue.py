"""Blue's actions."""

import numpy as np

from aces_gym.cage4.actions import (
    ACTIONS,
    ALLOW,
    ANALYSE,
    BLOCK,
    DECOY,
    DURATIONS,
    HOST_VERBS,
    MOST_ACTIONS,
    REMOVE,
    RESTORE,
    SLEEP,
    Action,
)
from aces_gym.cage4.columns import (
    ANALYSE_AGE,
    DECOYS,
    ESCALATION_FILE,
    EXPLOIT_FILE,
    FIRST_DECOY,
    PENDING,
    REMOVE_AGE,
    RESTORE_AGE,
)
from aces_gym.cage4.engine.records import APACHE_DECOY, NOTHING, SERVICE_PORTS, SHELL, VSFTPD_DECOY
from aces_gym.cage4.engine.rules.hosts import (
    find_service,
    open_ports,
    run_process,
    start_afresh,
    start_process,
    stop_process,
)
from aces_gym.cage4.engine.rules.losses import charge
from aces_gym.cage4.engine.rules.sessions import end_shell
from aces_gym.cage4.engine.rules.sightings import cell, note
from aces_gym.cage4.engine.rules.stream import below
from aces_gym.cage4.scenario import RESTORE_COST
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule, subroutine

_ACTIONS = np.array([[*own, *[Action(SLEEP)] * (MOST_ACTIONS - len(own))] for own in ACTIONS], np.int8)
_DURATIONS = np.array(DURATIONS, np.int8)
_TAKES_HOST = np.isin(np.arange(len(DURATIONS)), HOST_VERBS)
_DECOY_KINDS = len(DECOYS)


@rule
def give(game: Record, agent: int, action: int) -> None:
    """An agent that is busy ignores the action, but pays for a restore all the same."""
    verb, target = _ACTIONS[agent, action, 0], _ACTIONS[agent, action, 1]
    if _TAKES_HOST[verb] and not game.hosts[target].exists:
        verb = SLEEP
    if verb == RESTORE:
        charge(game, target, RESTORE_COST)
    defender = game.defenders[agent]
    if defender.steps_left == 0:
        defender.verb, defender.target, defender.source = verb, target, _ACTIONS[agent, action, 2]
        defender.steps_left = _DURATIONS[verb]
        if _TAKES_HOST[verb]:
            game.sightings[cell(target, PENDING)] = verb


@rule
def act(game: Record, agent: int) -> None:
    """``monitor`` does nothing that the end of each step doesn't do anyway."""
    defender = game.defenders[agent]
    defender.steps_left -= 1
    verb, at = defender.verb, defender.target
    if verb in (ALLOW, BLOCK):
        game.blocked[defender.target, defender.source] = verb == BLOCK
    elif defender.steps_left == 0 and _TAKES_HOST[verb]:
        game.sightings[cell(at, PENDING)] = SLEEP
        if verb == ANALYSE:
            _analyse(game, at)
        elif verb == REMOVE:
            _remove(game, at)
        elif verb == RESTORE:
            _restore(game, at)
        elif verb == DECOY:
            _deploy_decoy(game, at)


@rule
def _analyse(game: Record, at: int) -> None:
    """It finds files, which outlast their shells. Phishing leaves none."""
    note(game, at, ANALYSE_AGE)
    game.sightings[cell(at, EXPLOIT_FILE)] = game.hosts[at].exploit_file
    game.sightings[cell(at, ESCALATION_FILE)] = game.hosts[at].escalation_file


@subroutine
def _remove(game: Record, at: int) -> None:
    """Stop each pid that was ever suspect here, whichever process has it by now."""
    note(game, at, REMOVE_AGE)
    host = game.hosts[at]
    suspect = host.first_suspect
    while suspect != NOTHING:
        index = stop_process(game, at, game.suspects[suspect].pid)
        suspect = game.suspects[suspect].later
        if index == NOTHING:
            continue
        kind = game.processes[index].kind
        if kind == SHELL:
            end_shell(game, index)
        elif kind == VSFTPD_DECOY and index != host.newest_vsftpd:
            host.decoys -= 1
        else:  # a service's process starts again
            run_process(game, at, index)


@subroutine
def _restore(game: Record, at: int) -> None:
    index = game.hosts[at].oldest_process
    while index != NOTHING:
        if game.processes[index].kind == SHELL:
            end_shell(game, index)
        index = game.processes[index].newer
    start_afresh(game, at)
    note(game, at, RESTORE_AGE)
    game.sightings[cell(at, EXPLOIT_FILE)] = game.sightings[cell(at, ESCALATION_FILE)] = 0
    for decoy in range(_DECOY_KINDS):
        game.sightings[cell(at, FIRST_DECOY + decoy)] = 0


@subroutine
def _deploy_decoy(game: Record, at: int) -> None:
    """A further vsftpd takes the place of the last among the services, and is as reliable as new."""
    host = game.hosts[at]
    kind = _draw_decoy(game, open_ports(host))
    process = start_process(game, at, kind)
    if kind == VSFTPD_DECOY:
        host.newest_vsftpd = process
    service = find_service(host, kind)
    if service == NOTHING:
        service = host.service_count
        host.service_count += 1
    host.services[service], host.reliability[service] = kind, 100
    host.decoys += 1
    game.sightings[cell(at, FIRST_DECOY + kind - APACHE_DECOY)] += 1


@subroutine
def _draw_decoy(game: Record, ports: int) -> int:
    """One whose port is free, or vsftpd: it looks for a free port 21, and then listens on 80."""
    free = 0
    for kind in range(APACHE_DECOY, VSFTPD_DECOY):
        free += not ports & SERVICE_PORTS[kind]
    chosen = below(game.stream, free + 1)
    for kind in range(APACHE_DECOY, VSFTPD_DECOY):
        chosen -= not ports & SERVICE_PORTS[kind]
        if chosen < 0:
            return kind
    return VSFTPD_DECOY
