"""Checks of what a caller gives to ``step``. Each makes the new array that the core takes, or raises InputError."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.scenario import AGENTS, MESSAGE_BITS
from aces_gym.envs.features.memory import checked_actions
from aces_gym.envs.single import checked_action
from aces_gym.errors import InputError

_AGENTS = frozenset(AGENTS)
_KEYS = f"{AGENTS[0]!r} to {AGENTS[-1]!r}"


def agents_actions(actions: Any, counts: Sequence[int], games: int | None) -> NDArray[np.int64]:
    """From a dict with each agent's array for so many ``games``, or with its number if that is None."""
    if not isinstance(actions, Mapping) or actions.keys() != _AGENTS:
        raise InputError(f"actions must be a dict with the keys {_KEYS}, not {_keys(actions)}")
    columns: list[Any] = []
    for agent, count in zip(AGENTS, counts, strict=True):
        try:
            given = actions[agent]
            columns.append(checked_action(given, count) if games is None else checked_actions(given, games, count))
        except ValueError as error:
            raise InputError(f"for {agent}, {error}") from None
    return np.array([columns], np.int64) if games is None else np.stack(columns, axis=1)


def team_actions(actions: Any, counts: Sequence[int], games: int | None) -> NDArray[np.int64]:
    """From a row of five for each of so many ``games``, or from one row if that is None."""
    given, shape = _array(actions), (len(AGENTS),) if games is None else (games, len(AGENTS))
    if given.shape != shape or given.dtype.kind not in "iu":
        raise InputError(f"actions must be whole numbers of shape {shape}, not {given.dtype} of shape {given.shape}")
    return agents_actions(dict(zip(AGENTS, given.T, strict=True)), counts, games)


def agents_messages(messages: Any, games: int | None) -> NDArray[np.int8] | None:
    """From a dict with some agents' bits, in a row for each of so many ``games`` unless that is None."""
    if messages is None:
        return None
    if not isinstance(messages, Mapping) or not messages.keys() <= _AGENTS:
        raise InputError(f"messages must be a dict with some of the keys {_KEYS}, not {_keys(messages)}")
    bits = np.zeros((games or 1, len(AGENTS), MESSAGE_BITS), np.int8)
    shape = (MESSAGE_BITS,) if games is None else (games, MESSAGE_BITS)
    for agent, message in messages.items():
        bits[:, AGENTS.index(agent)] = checked_bits(f"{agent}'s message", message, shape)
    return bits


def checked_bits(name: str, bits: Any, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    given = _array(bits)
    if given.shape != shape or given.dtype.kind not in "biuf":
        raise InputError(f"{name} must be bits of shape {shape}, not {given.dtype} of shape {given.shape}")
    ones = given == 1
    if np.count_nonzero(ones) != np.count_nonzero(given):
        raise InputError(f"{name} must have only 0 and 1, not {given[(given != 0) & ~ones][0]}")
    return ones


def _array(given: Any) -> NDArray[Any]:
    try:
        return np.asarray(given)
    except ValueError:  # its rows differ in length
        return np.empty(len(given), object)


def _keys(given: Any) -> str:
    return f"{list(given)!s:.120}" if isinstance(given, Mapping) else type(given).__name__
