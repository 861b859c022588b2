"""A trial's episodes as one Parquet file, which carries its own checksum and says what wrote it."""

import hashlib
import json
import platform
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
from numpy.typing import NDArray

from aces_gym.agents.policy import Notes
from aces_gym.backend.sdl.variables import FIRST_SETTINGS
from aces_gym.envs import Score
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SETTINGS
from aces_gym.study.experiment.inputs import Inputs, scenario_name
from aces_gym.study.results.trials import Trial

PARTS = Score._fields[1:]
SCORE_COLUMNS = ("score", *PARTS)
ACTION_COLUMNS: dict[Side, str] = {"blue": "actions", "red": "red_actions"}  # null for a script
NOTE_COLUMNS: dict[Side, str] = {"blue": "notes", "red": "red_notes"}  # only where a side has a user's code
Moves = dict[Side, NDArray[np.int16]]  # one episode's actions
SCHEMA = pa.schema(
    {
        "agent": pa.string(),
        "scenario": pa.string(),
        **{name: pa.scalar(setting.default).type for name, setting in SETTINGS.items()},
        "episode": pa.int64(),
        "seed": pa.int64(),
        "episode_id": pa.string(),
        "plan_entry_id": pa.string(),
        "status": pa.string(),
        **{column: pa.float64() for column in SCORE_COLUMNS},
        "error": pa.string(),
        "counters": pa.map_(pa.string(), pa.int64()),
        **dict.fromkeys(ACTION_COLUMNS.values(), pa.list_(pa.int16())),
        **dict.fromkeys(NOTE_COLUMNS.values(), pa.list_(pa.string())),
    }
)
_METADATA_KEY = b"aces_gym"
_LIBRARIES = ("aces-gym", "csle-cyborg", "raes", "gymnasium", "numpy", "numba")


class DamagedFile(ValueError):
    """An episode file that can't be what a run wrote."""


@dataclass(frozen=True)
class Outcome:
    """How an episode went: with a ``score`` and its parts, or with an ``error``."""

    actions: Moves
    score: list[float] | None = None
    error: str | None = None
    counters: dict[str, int] | None = None
    notes: dict[Side, Notes] = field(default_factory=dict)


class Reused(pydantic.BaseModel):
    """How many of a trial's rows an earlier study played, and with what."""

    plan_id: str
    episodes: pydantic.PositiveInt
    software: dict[str, str]


_REUSED = pydantic.TypeAdapter(list[Reused])


def identity_columns(trial: Trial, seeds: list[int], settings: Collection[str] = SETTINGS) -> dict[str, list[Any]]:
    """The columns that follow from the plan. ``settings`` are those that the study stores."""
    shared = {
        "agent": trial.agent,
        "scenario": scenario_name(trial.scenario_digest),
        "plan_entry_id": trial.entry_id or None,
    }
    shared |= {name: getattr(trial.settings, name) for name in (*FIRST_SETTINGS, *settings)}
    columns: dict[str, list[Any]] = {name: [value] * len(trial.numbers) for name, value in shared.items()}
    return columns | {"episode": list(trial.numbers), "seed": seeds, "episode_id": trial.episode_ids()}


def table_of(inputs: Inputs, trial: Trial, outcomes: list[Outcome], engine: str) -> pa.Table:
    columns: dict[str, Any] = identity_columns(trial, trial.seeds(), inputs.settings)
    columns["status"] = ["failed" if outcome.score is None else "completed" for outcome in outcomes]
    for index, name in enumerate(SCORE_COLUMNS):
        columns[name] = [outcome.score and outcome.score[index] + 0.0 for outcome in outcomes]  # never -0.0
    columns["error"] = [outcome.error for outcome in outcomes]
    columns["counters"] = [outcome.counters or {} for outcome in outcomes]
    columns |= {name: [outcome.actions.get(side) for outcome in outcomes] for side, name in ACTION_COLUMNS.items()}
    for side in {spec.side for spec in inputs.specs.values() if spec.may_remember}:
        columns[NOTE_COLUMNS[side]] = [outcome.notes.get(side) for outcome in outcomes]
    table = pa.table(columns, pa.schema(field for field in SCHEMA if field.name in columns))
    return _with_metadata(table, {"software": {"engine": engine, **_versions()}})


def with_entry(table: pa.Table, trial: Trial) -> pa.Table:
    """The rows of a trial that was played before its plan was there, with its ``plan_entry_id``."""
    name = "plan_entry_id"
    return table.set_column(table.column_names.index(name), name, pa.repeat(trial.entry_id, len(table)))


def encode(table: pa.Table) -> bytes:
    return _file(table, {"rows_sha256": checksum(table)} | _metadata(table))


def decode(file: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(file)).read(use_threads=False)


def with_reused(file: bytes, sources: list[Reused]) -> bytes:
    """An encoded trial that says which studies some of its rows were taken from."""
    if not sources:
        return file
    table = decode(file)
    return _file(table, _metadata(table) | {"reused": [source.model_dump() for source in sources]})


def reused(table: pa.Table) -> list[Reused]:
    try:
        return _REUSED.validate_python(_metadata(table).get("reused", []))
    except pydantic.ValidationError:
        raise DamagedFile("its record of reused rows is damaged") from None


def read_rows(path: Path, trial: Trial) -> pa.Table:
    """A trial's rows, if they have its size and our columns. Their content is not checked."""
    try:
        with pq.ParquetFile(pa.BufferReader(path.read_bytes())) as file:  # pyarrow reads more into a path
            if file.metadata.num_rows != len(trial.numbers):
                raise DamagedFile(f"it has {file.metadata.num_rows:,} rows, not {len(trial.numbers):,}")
            # A setting that the study doesn't store has no column. Nor has red in format 1.
            absent = set(SCHEMA.names).difference(file.schema_arrow.names)
            unused = {name for side, name in ACTION_COLUMNS.items() if side not in trial.keys}
            unused.update(NOTE_COLUMNS.values())
            if missing := sorted(absent - unused - (SETTINGS.keys() - trial.settings.changed().keys())):
                raise DamagedFile(f"it has no column {missing[0]}")
            fields = [field for field in SCHEMA if field.name not in absent]
            table = file.read([field.name for field in fields], use_threads=False)
        return table.cast(pa.schema(fields, table.schema.metadata))
    except (pa.ArrowException, OSError) as error:
        raise DamagedFile(f"it can't be read ({error!s:.120})") from None


def completed_outcomes(file: bytes) -> dict[int, Outcome]:
    """The completed episodes of an encoded trial, by their index in it."""
    stored = decode(file).to_pylist() if file else []
    return {index: _outcome(row) for index, row in enumerate(stored) if row["status"] == "completed"}


def _outcome(row: dict[str, Any]) -> Outcome:
    notes = {side: row[name] for side, name in NOTE_COLUMNS.items() if row.get(name)}
    return Outcome(moves_of(row), [row[name] for name in SCORE_COLUMNS], counters=dict(row["counters"]), notes=notes)


def leading_moves(file: bytes, most: int) -> list[Moves]:
    """The actions of a trial's first episodes, up to a failure, after which an agent may have another past."""
    stored = decode(file).slice(0, most).to_pylist()
    return [moves_of(row) for row in takewhile(lambda row: row["status"] == "completed", stored)]


def moves_of(row: dict[str, Any]) -> Moves:
    return {side: np.array(row[name], np.int16) for side, name in ACTION_COLUMNS.items() if row.get(name) is not None}


def check_checksum(table: pa.Table, trial: Trial) -> None:
    if _metadata(table).get("rows_sha256") != checksum(table):
        raise DamagedFile("its rows don't match their checksum")
    if table["plan_entry_id"][0].as_py() != trial.entry_id:
        raise DamagedFile("it holds the rows of another trial")
    if sum(source.episodes for source in reused(table)) > len(table):
        raise DamagedFile("it has fewer rows than it says were reused")


def software(table: pa.Table) -> dict[str, str]:
    """The engine and the library versions that played these rows."""
    stored = _metadata(table).get("software")
    return {name: str(value) for name, value in stored.items()} if isinstance(stored, dict) else {}


def flat_actions(table: pa.Table, side: Side = "blue") -> tuple[NDArray[np.int16], NDArray[np.int32]]:
    """Every row's actions end to end, and how many each row has."""
    actions = table[ACTION_COLUMNS[side]].combine_chunks()
    return actions.flatten().fill_null(-1).to_numpy(), actions.value_lengths().fill_null(0).to_numpy()


def checksum(table: pa.Table) -> str:
    """The SHA-256 of the values, and not of Parquet's bytes, which change with the library."""
    actions, lengths = flat_actions(table)
    digest = hashlib.sha256(json.dumps(table.drop_columns("actions").to_pydict()).encode())
    digest.update(lengths.astype("<i4").tobytes() + actions.astype("<i2").tobytes())
    return digest.hexdigest()


def _file(table: pa.Table, metadata: dict[str, Any]) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(_with_metadata(table, metadata), sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def _with_metadata(table: pa.Table, metadata: dict[str, Any]) -> pa.Table:
    return table.replace_schema_metadata({_METADATA_KEY: json.dumps(metadata)})


def _metadata(table: pa.Table) -> dict[str, Any]:
    try:
        return dict(json.loads(table.schema.metadata[_METADATA_KEY]))
    except (TypeError, KeyError, ValueError):
        return {}


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
