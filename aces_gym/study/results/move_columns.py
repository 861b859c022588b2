"""An episode's moves as columns of its row. A team has a list of its agents' numbers for each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aces_gym.challenge import Challenge
from aces_gym.scenario.actions import Side

Array = NDArray[np.int16]
Moves = dict[Side, Array]  # one episode's, by step
MESSAGES = 256  # a message is one byte
_COLUMNS: dict[Side, tuple[str, ...]] = {"blue": ("actions", "messages"), "red": ("red_actions",)}


def move_types(challenge: Challenge, side: Side) -> dict[str, pa.DataType]:
    """The columns of this side's moves. They are null for a script."""
    if not challenge.move_shape:
        return {_COLUMNS[side][0]: pa.list_(pa.int16())}
    count, agents = challenge.move_shape
    return dict.fromkeys(_COLUMNS[side][:count], pa.list_(pa.list_(pa.int16(), agents)))


def as_columns(challenge: Challenge, side: Side, episodes: Sequence[Array | None]) -> dict[str, pa.Array]:
    types, lengths = move_types(challenge, side), [0 if moves is None else len(moves) for moves in episodes]
    played = [np.zeros(0, np.int16), *(moves.ravel() for moves in episodes if moves is not None)]
    flat = np.concatenate(played).reshape(sum(lengths), len(types), challenge.move_size // len(types))
    offsets, is_null = np.cumsum([0, *lengths], dtype=np.int32), pa.array([moves is None for moves in episodes])
    columns = {}
    for index, (name, kind) in enumerate(types.items()):
        values = pa.array(flat[:, index].ravel())
        values = pa.FixedSizeListArray.from_arrays(values, flat.shape[2]) if challenge.move_shape else values
        columns[name] = pa.ListArray.from_arrays(offsets, values, kind, mask=is_null)
    return columns


def names_in(names: Any, side: Side = "blue") -> list[str]:
    """Those of a table's or a row's ``names`` that hold this side's moves."""
    return [name for name in _COLUMNS[side] if name in names]


def flat_moves(table: pa.Table, side: Side = "blue") -> tuple[Array, NDArray[np.int32]]:
    """Every row's moves end to end, and how many each row has. Raises ValueError if a team's columns don't agree."""
    columns = [table[name].combine_chunks() for name in names_in(table.column_names, side)]
    lengths, *others = (column.value_lengths().fill_null(0).to_numpy() for column in columns)
    steps = [column.flatten() for column in columns]
    if not pa.types.is_fixed_size_list(steps[0].type):
        return steps[0].fill_null(-1).to_numpy(), lengths
    if any(one.null_count for one in steps) or any((other != lengths).any() for other in others):
        raise ValueError("its actions and its messages are not of the same steps")
    agents = steps[0].type.list_size
    return np.stack([one.flatten().fill_null(-1).to_numpy().reshape(-1, agents) for one in steps], axis=1), lengths


def moves_by_row(table: pa.Table) -> list[Moves]:
    found: list[Moves] = [{} for _ in range(len(table))]
    for side in _COLUMNS:
        if names := names_in(table.column_names, side):
            flat, lengths = flat_moves(table, side)
            parts = np.split(flat, np.cumsum(lengths)[:-1])
            for moves, part, is_there in zip(found, parts, table[names[0]].is_valid().to_pylist(), strict=False):
                if is_there:
                    moves[side] = part
    return found


def moves_of(row: dict[str, Any]) -> Moves:
    """The moves of one row, as ``to_pylist`` gives it."""
    found: Moves = {}
    for side in _COLUMNS:
        first, *others = [row[name] for name in names_in(row, side)] or [None]
        if first is not None:
            found[side] = np.array(list(zip(first, *others, strict=True)) if others else first, np.int16)
    return found


def by_step(table: pa.Table, side: Side = "blue") -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The moves by step and episode, with zeros after an episode has failed, and which of them were played."""
    flat, lengths = flat_moves(table, side)
    is_played = np.arange(lengths.max())[:, None] < lengths
    moves = np.zeros((*is_played.shape, *flat.shape[1:]), np.int64)
    moves.swapaxes(0, 1)[is_played.T] = flat
    return moves, is_played
