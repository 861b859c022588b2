"""What a report, ``Results.steps`` and ``replay`` need of a game. ``Challenge.analysis`` gives it for a study."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import pyarrow as pa
from numpy.typing import NDArray

from aces_gym.errors import InputError
from aces_gym.study.report.leaderboard import Leaderboard
from aces_gym.study.results.trials import Trial

Array = NDArray[Any]


class Explanation(Protocol):
    """Why each of a study's defenders loses, found by playing its stored actions again."""

    def charts(self) -> dict[str, Any]:
        """What draws each chart, by the name of its files."""

    def html(self, pictures: Mapping[str, str]) -> str:
        """Its sections of the page. ``pictures`` has all charts in base 64."""


class Analysis(Protocol):
    """A method that replays rows raises ReplayMismatch if one of them has another score."""

    step_schema: pa.Schema

    def leaderboard(self) -> Leaderboard: ...

    def steps(self, trial: Trial, rows: pa.Table) -> Iterator[pa.Table]:
        """A row for each step of these ``rows`` of the trial's cell, in parts. They have the column ``network``."""

    def timeline(self, trial: Trial, row: pa.Table, kind: str, for_page: bool = False) -> bytes:
        """One episode as a picture, in one of ``canvas.FORMATS``. Raises InputError if it has no step."""

    def explanation(self, summary: Any) -> Explanation: ...


def episode_title(trial: Trial, row: pa.Table) -> str:
    score, episode_id = (row[name][0].as_py() for name in ("score", "episode_id"))
    return f"{trial.cell}: {'failed' if score is None else f'score {score:,}'}\n{episode_id}"


def check_has_steps(is_played: Array, row: pa.Table) -> None:
    if not is_played.any():
        raise InputError(f"there is nothing to draw, since the episode failed in its first step: {row['error'][0]}")


def notes_by_step(rows: pa.Table, column: str, episodes: Array, steps: Array) -> pa.Array:
    """The note of each of these episodes in each of these steps."""
    if column not in rows.column_names:
        return pa.nulls(len(steps), pa.string())
    notes = rows[column].combine_chunks()
    lengths = notes.value_lengths().fill_null(0).to_numpy()
    firsts = lengths.cumsum() - lengths
    return notes.flatten().take(pa.array(firsts[episodes] + steps, mask=steps >= lengths[episodes]))
