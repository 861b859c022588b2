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

import pyarrow as pa
import pyarrow.parquet as pq
import pydantic

from aces_gym.agents.policy import Notes
from aces_gym.backend.sdl.variables import FIRST_SETTINGS
from aces_gym.challenge import Challenge
from aces_gym.scenario.actions import Side
from aces_gym.study.experiment.inputs import Inputs, scenario_name
from aces_gym.study.results.move_columns import Moves, as_columns, flat_moves, move_types, moves_by_row, names_in
from aces_gym.study.results.trials import Trial

NOTE_COLUMNS: dict[Side, str] = {"blue": "notes", "red": "red_notes"}  # only where a side has a user's code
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


def score_columns(challenge: Challenge) -> tuple[str, ...]:
    return "score", *challenge.parts


@cache
def schema(challenge: Challenge) -> pa.Schema:
    """All the columns that a study of this game can have."""
    return pa.schema(
        {
            "agent": pa.string(),
            "scenario": pa.string(),
            **{name: pa.scalar(setting.default).type for name, setting in challenge.settings.declared().items()},
            "episode": pa.int64(),
            "seed": pa.int64(),
            "episode_id": pa.string(),
            "plan_entry_id": pa.string(),
            "status": pa.string(),
            **dict.fromkeys(score_columns(challenge), pa.float64()),
            "error": pa.string(),
            "counters": pa.map_(pa.string(), pa.int64()),
            **{name: kind for side in challenge.sides for name, kind in move_types(challenge, side).items()},
            **{NOTE_COLUMNS[side]: pa.list_(pa.string()) for side in challenge.sides},
        }
    )


def identity_columns(trial: Trial, seeds: list[int], settings: Collection[str]) -> dict[str, list[Any]]:
    """The columns that follow from the plan. ``settings`` are those that the study stores."""
    shared = {
        "agent": trial.agent,
        "scenario": scenario_name(trial.scenario_digest),
        "plan_entry_id": trial.entry_id or None,
    }
    shared |= {name: value for name, value in vars(trial.settings).items() if name in (*FIRST_SETTINGS, *settings)}
    columns: dict[str, list[Any]] = {name: [value] * len(trial.numbers) for name, value in shared.items()}
    return columns | {"episode": list(trial.numbers), "seed": seeds, "episode_id": trial.episode_ids()}


def table_of(inputs: Inputs, trial: Trial, outcomes: list[Outcome], engine: str) -> pa.Table:
    challenge = inputs.challenge
    columns: dict[str, Any] = identity_columns(trial, trial.seeds(), inputs.settings)
    columns["status"] = ["failed" if outcome.score is None else "completed" for outcome in outcomes]
    for index, name in enumerate(score_columns(challenge)):
        columns[name] = [outcome.score and outcome.score[index] + 0.0 for outcome in outcomes]  # never -0.0
    columns["error"] = [outcome.error for outcome in outcomes]
    columns["counters"] = [outcome.counters or {} for outcome in outcomes]
    for side in challenge.sides:
        columns |= as_columns(challenge, side, [outcome.actions.get(side) for outcome in outcomes])
    for side in {spec.side for spec in inputs.specs.values() if spec.may_remember}:
        columns[NOTE_COLUMNS[side]] = [outcome.notes.get(side) for outcome in outcomes]
    table = pa.table(columns, pa.schema(field for field in schema(challenge) if field.name in columns))
    return _with_metadata(table, {"software": {"engine": engine, **_versions(challenge.has_cyborg)}})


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
    known = schema(trial.challenge)
    try:
        with pq.ParquetFile(pa.BufferReader(path.read_bytes())) as file:  # pyarrow reads more into a path
            if file.metadata.num_rows != len(trial.numbers):
                raise DamagedFile(f"it has {file.metadata.num_rows:,} rows, not {len(trial.numbers):,}")
            # A setting that the study doesn't store has no column. Nor has red in format 1.
            absent = set(known.names).difference(file.schema_arrow.names)
            unused = {*NOTE_COLUMNS.values(), *([] if "red" in trial.keys else names_in(known.names, "red"))}
            if missing := sorted(absent - unused - (vars(trial.settings).keys() - trial.settings.changed().keys())):
                raise DamagedFile(f"it has no column {missing[0]}")
            fields = [field for field in known if field.name not in absent]
            table = file.read([field.name for field in fields], use_threads=False)
        table = table.cast(pa.schema(fields, table.schema.metadata))
    except (pa.ArrowException, OSError) as error:
        raise DamagedFile(f"it can't be read ({error!s:.120})") from None
    if trial.challenge.move_shape:
        try:
            flat_moves(table)
        except ValueError as error:
            raise DamagedFile(str(error)) from None
    return table


def completed_outcomes(file: bytes, challenge: Challenge) -> dict[int, Outcome]:
    """The completed episodes of an encoded trial, by their index in it."""
    if not file:
        return {}
    table, outcomes = decode(file), {}
    stored = table.drop_columns(names_in(table.column_names)).to_pylist()
    for index, (row, moves) in enumerate(zip(stored, moves_by_row(table), strict=True)):
        if row["status"] == "completed":
            notes = {side: row[name] for side, name in NOTE_COLUMNS.items() if row.get(name)}
            score = [row[name] for name in score_columns(challenge)]
            outcomes[index] = Outcome(moves, score, counters=dict(row["counters"]), notes=notes)
    return outcomes


def leading_moves(file: bytes, most: int) -> list[Moves]:
    """The moves of a trial's first episodes, up to a failure, after which an agent may have another past."""
    table = decode(file).slice(0, most)
    count = len(list(takewhile(lambda status: status == "completed", table["status"].to_pylist())))
    return moves_by_row(table)[:count]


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


def checksum(table: pa.Table) -> str:
    """The SHA-256 of the values, and not of Parquet's bytes, which change with the library."""
    actions, lengths = flat_moves(table)
    digest = hashlib.sha256(json.dumps(table.drop_columns(names_in(table.column_names)).to_pydict()).encode())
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
def _versions(has_cyborg: bool) -> dict[str, str]:
    used = [name for name in _LIBRARIES if has_cyborg or name != "csle-cyborg"]
    return {"python": platform.python_version(), **{name: version(name) for name in used}}
