"""The Mersenne Twister, and the ways in which Python's ``random`` consumes it."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from aces_gym.engines.fast.jit import routine, rule
from aces_gym.engines.fast.layout import STREAM_WORDS, Record, Records
from aces_gym.engines.seeds import GAMMA, MULTIPLIERS, SEED_BITS

_MIDDLE = 397
_WORD = 0xFFFFFFFF
_GAMMA, _FIRST_MULTIPLIER, _SECOND_MULTIPLIER = (np.uint64(value) for value in (GAMMA, *MULTIPLIERS))
# Seeding by key always begins from this state. NumPy's legacy generator makes it from a single word.
_UNKEYED = np.random.RandomState(19650218).get_state(legacy=False)["state"]["key"]  # type: ignore[call-overload]


@routine
def seed(stream: Record, key: Records, length: int) -> None:
    """``random.seed``, for the integer whose 32-bit words, lowest first, are ``key[:length]``."""
    words = stream.words
    for index in range(STREAM_WORDS):
        words[index] = _UNKEYED[index]
    last, index, part = np.uint32(words[0]), 1, 0
    for _ in range(max(STREAM_WORDS, length)):
        last = np.uint32((words[index] ^ (last ^ (last >> 30)) * 1664525) + key[part] + part)
        words[index] = last
        index = index + 1 if index + 1 < STREAM_WORDS else 1
        part = part + 1 if part + 1 < length else 0
    for _ in range(STREAM_WORDS - 1):
        last = np.uint32((words[index] ^ (last ^ (last >> 30)) * 1566083941) - index)
        words[index] = last
        index = index + 1 if index + 1 < STREAM_WORDS else 1
    words[0] = 0x80000000
    stream.position = STREAM_WORDS


@rule
def seed_next_episode(state: Record, key: Records) -> None:
    """Seed the stream with the next derived seed; see ``engines.seeds``."""
    state.seed_counter += _GAMMA
    value = state.seed_counter
    value = (value ^ (value >> np.uint64(30))) * _FIRST_MULTIPLIER
    value = (value ^ (value >> np.uint64(27))) * _SECOND_MULTIPLIER
    value = (value ^ (value >> np.uint64(31))) >> np.uint64(64 - SEED_BITS)
    key[0], key[1] = value & np.uint64(_WORD), value >> np.uint64(32)
    seed(state.stream, key, 2 if key[1] else 1)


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
    stream.position = 0


@rule
def _word(stream: Record) -> int:
    if stream.position == STREAM_WORDS:
        _refill(stream)
    word = np.int64(stream.words[np.uint64(stream.position)])
    stream.position += 1
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)  # type: ignore[return-value]


@rule
def below(stream: Record, limit: int) -> int:
    """``randrange(limit)``, and the index that ``choice`` takes. A choice of one out of one draws too."""
    shift = leading_zeros(np.int64(limit)) - 32
    while True:
        value = _word(stream) >> shift
        if value < limit:
            return value


@rule
def fraction(stream: Record) -> float:
    """``random()``."""
    high = _word(stream) >> 5
    return (high * 67108864 + (_word(stream) >> 6)) / 9007199254740992


@routine
def shuffle(stream: Record, items: Records, count: int) -> None:
    """``shuffle`` of the first ``count`` items."""
    for last in range(count - 1, 0, -1):
        other = below(stream, last + 1)
        items[last], items[other] = items[other], items[last]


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
