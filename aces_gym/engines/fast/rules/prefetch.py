"""Asking for memory a little before it is needed. A large batch does not fit the processor's nearer caches."""

import numpy as np

from aces_gym.engines.fast.records import (
    EPHEMERAL_PORTS,
    HOST,
    PROCESS,
    STATE,
    STREAM_WORDS,
    BatchArrays,
    Record,
    Records,
)
from aces_gym.engines.jit import rule
from aces_gym.engines.machine import CACHE_LINE, fetch

_PROCESSES_PER_LINE, _PORT_SHIFT = CACHE_LINE // PROCESS.itemsize, 32 - EPHEMERAL_PORTS.bit_length()
_STATE_BYTES, _HOST_BYTES = STATE.fields["stream"][1] + 8, HOST.itemsize  # type: ignore[index]


@rule
def prefetch_after(games: BatchArrays, actions: Records, index: int, last: int) -> None:
    """The state of a later game, and for a nearer one, whose state has come by now, what that state points to."""
    later, near = index + 4, index + 2
    if later >= len(actions):
        return
    for offset in range(0, _STATE_BYTES + CACHE_LINE, CACHE_LINE):
        fetch(games.states[later], offset)
    if near >= last:  # another thread may be changing it
        return
    state = games.states[near]
    for offset in range(0, 3 * CACHE_LINE, CACHE_LINE):
        fetch(state.stream, 4 * state.stream.position + offset)
        fetch(games.notes[near, 0], offset)
    first_action = games.tables.networks[state.settings.network].actions.first
    action = games.tables.actions[np.uint64(first_action + actions[near])]
    for offset in (0, _HOST_BYTES - 1):
        fetch(games.hosts[near, action.host], offset)
        fetch(games.hosts[near, state.red_object], offset)
    for slot in range(max(0, state.process_count - 6 * _PROCESSES_PER_LINE), state.process_count, _PROCESSES_PER_LINE):
        fetch(games.processes[near, slot], 0)


@rule
def prefetch_ports(stream: Record, used: Record, words: int) -> None:
    """The bits of the ephemeral ports that the stream's next words would give, so that the waits overlap."""
    for position in range(stream.position, min(stream.position + words, STREAM_WORDS)):
        fetch(used, stream.outputs[position] >> (_PORT_SHIFT + 3))
