"""The Mersenne Twister, and the ways in which Python's ``random`` consumes it."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from aces_gym.engines.fast.records import LANES, STREAM_WORDS, Record, Records
from aces_gym.engines.jit import routine, rule
from aces_gym.engines.seeds import GAMMA, MULTIPLIERS, SEED_BITS

_MIDDLE = 397
_WORD = 0xFFFFFFFF
_GAMMA, _FIRST_MULTIPLIER, _SECOND_MULTIPLIER = (np.uint64(value) for value in (GAMMA, *MULTIPLIERS))
# Seeding by key always begins from this state. NumPy's legacy generator makes it from a single word.
_UNKEYED = np.random.RandomState(19650218).get_state(legacy=False)["state"]["key"]


@rule
def mix(value: Any) -> Any:
    """``engines.seeds.mix``, for an unsigned word."""
    value = (value ^ (value >> np.uint64(30))) * _FIRST_MULTIPLIER
    value = (value ^ (value >> np.uint64(27))) * _SECOND_MULTIPLIER
    return value ^ (value >> np.uint64(31))


@rule
def next_seed(state: Record) -> int:
    """The next derived seed; see ``engines.seeds``."""
    state.seed_counter += _GAMMA
    return mix(state.seed_counter) >> np.uint64(64 - SEED_BITS)


@routine
def seed_lanes(states: Records, lanes: Record, count: int) -> None:
    """``random.seed``, for the first ``count`` of the lanes' games and their seeds of up to 64 bits.

    Each word depends on the one before, so a single stream leaves the processor idle. Several go side by side.
    """
    words, keys = lanes.words, lanes.keys
    for lane in range(LANES):
        low, high = lanes.seeds[lane] & np.uint64(_WORD), lanes.seeds[lane] >> np.uint64(32)
        keys[0, lane], keys[1, lane] = high + np.uint64(1) if high else low, low
        words[0, lane] = _UNKEYED[0]
    # Two passes, each of which goes round once and ends on word 1.
    for index in range(1, STREAM_WORDS):
        for lane in range(LANES):
            words[index, lane] = _stirred(_UNKEYED[index], words[index - 1, lane], 1664525) + keys[index & 1, lane]
    for lane in range(LANES):
        words[1, lane] = _stirred(words[1, lane], words[STREAM_WORDS - 1, lane], 1664525) + keys[0, lane]
    for index in range(2, STREAM_WORDS):
        for lane in range(LANES):
            words[index, lane] = _stirred(words[index, lane], words[index - 1, lane], 1566083941) - index
    for lane in range(count):
        words[1, lane] = _stirred(words[1, lane], words[STREAM_WORDS - 1, lane], 1566083941) - 1
        words[0, lane] = 0x80000000
        stream = states[lanes.games[lane]].stream
        for index in range(STREAM_WORDS):
            stream.words[index] = words[index, lane]
        stream.position, states[lanes.games[lane]].noise_key = STREAM_WORDS, 0


@rule
def _stirred(word: int, last: int, multiplier: int) -> int:
    return word ^ (last ^ (last >> 30)) * multiplier


@rule
def _twisted(word: int, following: int, distant: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return distant ^ (joined >> 1) ^ (0x9908B0DF if following & 1 else 0)


@routine
def _refill(stream: Record) -> None:
    words = stream.words
    for index in range(STREAM_WORDS - _MIDDLE):
        words[index] = _twisted(words[index], words[index + 1], words[index + _MIDDLE])
    for index in range(STREAM_WORDS - _MIDDLE, STREAM_WORDS - 1):
        words[index] = _twisted(words[index], words[index + 1], words[index + _MIDDLE - STREAM_WORDS])
    words[STREAM_WORDS - 1] = _twisted(words[STREAM_WORDS - 1], words[0], words[_MIDDLE - 1])
    for index in range(STREAM_WORDS):
        word = np.uint32(words[index] ^ (words[index] >> 11))
        word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
        word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
        stream.outputs[index] = word ^ (word >> 18)
    stream.position = 0


@rule
def _word(stream: Record) -> int:
    if stream.position == STREAM_WORDS:
        _refill(stream)
    stream.position += 1
    return np.int64(stream.outputs[np.uint64(stream.position - 1)])  # type: ignore[return-value]


@rule
def _shift(limit: int) -> int:
    """Python takes as many of a word's top bits as ``limit`` has."""
    return leading_zeros(np.int64(limit)) - 32  # type: ignore[call-arg]


@routine
def below(stream: Record, limit: int) -> int:
    """``randrange(limit)``, and the index that ``choice`` takes. A choice of one out of one draws too."""
    shift, outputs = _shift(limit), stream.outputs
    bound = limit << shift
    while True:
        # Up to half of all words are rejected. Skipping some by arithmetic saves most misjudged branches.
        at = np.uint64(stream.position)
        one = outputs[at] >= bound
        two = one & (outputs[at + np.uint64(1)] >= bound)
        three = two & (outputs[at + np.uint64(2)] >= bound)
        stream.position += np.int64(one) + np.int64(two) + np.int64(three)
        word = _word(stream)
        if word < bound:
            return word >> shift


@rule
def fraction(stream: Record) -> float:
    """``random()``."""
    high = _word(stream) >> 5
    return (high * 67108864 + (_word(stream) >> 6)) / 9007199254740992


@routine
def shuffle(stream: Record, items: Records, count: int) -> None:
    """``shuffle`` of the first ``count`` items.

    This is most of Meander's time. A rejected draw swaps an item with itself, which is cheaper than a branch on it.
    """
    last = count - 1
    while last > 0:
        if stream.position == STREAM_WORDS:
            _refill(stream)
        position = stream.position
        while last > 0 and position < STREAM_WORDS:
            drawn: Any = np.int64(stream.outputs[np.uint64(position)]) >> _shift(last + 1)
            here, there = np.uint64(last), np.uint64(min(drawn, last))
            items[here], items[there] = items[there], items[here]
            last -= drawn <= last
            position += 1
        stream.position = position


@routine
def sample(stream: Record, limit: int, count: int, chosen: Records, pool: Records) -> None:
    """``sample(range(limit), count)``, into ``chosen``. Python has two methods, and picks by the size of a set."""
    table_size = 1
    while table_size < 3 * count:
        table_size *= 4
    if limit <= 21 + (table_size if count > 5 else 0):
        for value in range(limit):
            pool[value] = value
        for index in range(count):
            place = below(stream, limit - index)
            chosen[index], pool[place] = pool[place], pool[limit - index - 1]
        return
    index = 0
    while index < count:
        chosen[index] = below(stream, limit)
        repeated = False
        for earlier in range(index):
            repeated |= chosen[earlier] == chosen[index]
        index += 0 if repeated else 1
