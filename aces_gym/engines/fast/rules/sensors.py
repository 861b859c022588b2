"""What blue's table shows of a step's traffic."""

import numpy as np

from aces_gym.engines.fast.records import EXPLOITED, NOTHING, SCANNED, USER_LEVEL, GameRecords, Record
from aces_gym.engines.fast.rules.stream import mix
from aces_gym.engines.jit import rule
from aces_gym.engines.seeds import GAMMA, NOISE_ROWS
from aces_gym.scenario.settings import BILLIONTHS

_GAMMA, _BILLION, _HALF = np.uint64(GAMMA), np.uint64(BILLIONTHS), np.uint64(32)


@rule
def prepare_noise(state: Record) -> None:
    """Take the key from the stream as it stands, without drawing; see ``engines.seeds``."""
    if state.noise_key == 0:
        words = np.uint64(state.stream.words[1]) << _HALF | np.uint64(state.stream.words[2])
        state.noise_key = mix(mix(words) + np.uint64(state.stream.position)) | np.uint64(1)


@rule
def errs(state: Record, row: int, rate: int) -> bool:
    """Tell whether this row's sensor errs in this step."""
    draw = mix(state.noise_key + _GAMMA * np.uint64(state.steps_taken * NOISE_ROWS + row))
    return (draw >> _HALF) * _BILLION >> _HALF < np.uint64(rate)


@rule
def raise_false_alarms(game: GameRecords) -> None:
    """Call it before ``monitor``, which forgets the traffic."""
    for at in range(game.network.hosts.count):
        facts = game.facts[at]
        is_alarm = facts.row != NOTHING and errs(game.state, facts.row, game.state.settings.false_alarm_rate)
        if is_alarm and not (game.hosts[at].connections and facts.monitored):
            game.table[facts.row].activity, game.table[facts.row].compromise = EXPLOITED, USER_LEVEL


@rule
def monitor(game: GameRecords, at: int) -> None:
    """Turn this step's traffic on a host into its row. The table goes by counts: some exploits pass as scans."""
    facts, host, miss_rate = game.facts[at], game.hosts[at], game.state.settings.miss_rate
    if host.connections and facts.monitored and not (miss_rate and errs(game.state, facts.row, miss_rate)):
        row = game.table[facts.row]
        many = host.connections + host.decoy_placed >= 3
        if many and host.distinct_ports >= 3:
            row.activity = SCANNED
        elif host.reverse_shell_seen or (many and host.distinct_ports == 1):
            row.activity, row.compromise = EXPLOITED, USER_LEVEL
        elif not host.decoy_placed:  # a new decoy explains a little traffic away
            row.activity = SCANNED
    forget_traffic(host)


@rule
def forget_traffic(host: Record) -> None:
    host.connections = host.distinct_ports = 0
    host.reverse_shell_seen = host.decoy_placed = False
