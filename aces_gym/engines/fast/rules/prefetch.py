"""Asking for memory a little before it is needed. A large batch does not fit the processor's nearer caches."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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

_LINE = 64  # bytes
_PROCESSES_PER_LINE, _PORT_SHIFT = _LINE // PROCESS.itemsize, 32 - EPHEMERAL_PORTS.bit_length()
_STATE_BYTES, _HOST_BYTES = STATE.fields["stream"][1] + 8, HOST.itemsize  # type: ignore[index]


def _define_fetch(_: Any, record: Any, offset: Any) -> tuple[Any, Any]:
    """A hint about the memory ``offset`` bytes into a record. It has no effect on any result."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep_near, is_data])

    return numba.void(record, numba.intp), generate


_fetch: Any = intrinsic(_define_fetch)


@rule
def prefetch_after(games: BatchArrays, actions: Records, index: int, last: int) -> None:
    """The state of a later game, and for a nearer one, whose state has come by now, what that state points to."""
    later, near = index + 4, index + 2
    if later >= len(actions):
        return
    for offset in range(0, _STATE_BYTES + _LINE, _LINE):
        _fetch(games.states[later], offset)
    if near >= last:  # another thread may be changing it
        return
    state = games.states[near]
    for offset in range(0, 3 * _LINE, _LINE):
        _fetch(state.stream, 4 * state.stream.position + offset)
        _fetch(games.notes[near, 0], offset)
    first_action = games.tables.networks[state.settings.network].actions.first
    action = games.tables.actions[np.uint64(first_action + actions[near])]
    for offset in (0, _HOST_BYTES - 1):
        _fetch(games.hosts[near, action.host], offset)
        _fetch(games.hosts[near, state.red_object], offset)
    for slot in range(max(0, state.process_count - 6 * _PROCESSES_PER_LINE), state.process_count, _PROCESSES_PER_LINE):
        _fetch(games.processes[near, slot], 0)


@rule
def prefetch_ports(stream: Record, used: Record, words: int) -> None:
    """The bits of the ephemeral ports that the stream's next words would give, so that the waits overlap."""
    for position in range(stream.position, min(stream.position + words, STREAM_WORDS)):
        _fetch(used, stream.outputs[position] >> (_PORT_SHIFT + 3))
