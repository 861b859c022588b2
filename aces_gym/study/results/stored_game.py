"""A stored episode, played again from its moves. It needs no agent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aces_gym.errors import AcesGymError
from aces_gym.study.results.move_columns import moves_of


class ReplayMismatch(AcesGymError):
    """The stored actions don't give the stored score."""


def check_scores(table: pa.Table, replayed: NDArray[np.float64]) -> None:
    """Raise ReplayMismatch unless each of these rows that has a score has the ``replayed`` one."""
    stored = table["score"].to_numpy()
    for index in np.flatnonzero((stored != replayed) & ~np.isnan(stored)).tolist():
        scores = f"the row's score is {stored[index]}, and its seed and actions give {replayed[index]:z}"
        raise ReplayMismatch(f"{table['episode_id'][index]}: {scores}")


def steps(env: Any, row: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The first observation of a ``move_env``, and then each step's with its reward. Two players' are by side."""
    moves = moves_of(row)
    yield env.reset(seed=row["seed"], options={"episode_id": row["episode_id"]})[0], 0.0
    for step, move in enumerate(moves["blue"]):
        yield env.step({side: played[step] for side, played in moves.items()} if "red" in moves else move)[:2]
