"""A result folder. Every file appears whole or not at all, so any number of runs can share one."""

import contextlib
import json
import operator
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import pyarrow as pa
import pydantic

from aces_compiler import PlanError
from aces_gym.errors import InputError
from aces_gym.files.atomic import write_file
from aces_gym.files.validation import described
from aces_gym.scenario import Scenario
from aces_gym.scenario.model import known_valid
from aces_gym.study.experiment.inputs import REQUEST, STUDY, Inputs, numbered
from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.trials import Trial, plan_trials

FORMAT = 3  # the latest. A study is stored in its game's `folder_format`, so that earlier releases read what they can
_ALIKE_BUT_FOR_CODE = ("0.2.0",)  # releases whose built-in agents, policy files and saved models play as ours do
AGENTS = "inputs/agents.json"  # from format 2
PLAN, SUMMARY, REPORT, CROSS_CHECK = "plan.json", "summary.json", "report.html", "proof.json"
SET_ASIDE, UNSCORED, FIGURES = "set-aside", "unscored.json", "figures"
_OUR_NAMES = ("inputs", "episodes", "tables", "runs", SET_ASIDE, UNSCORED, PLAN, SUMMARY, REPORT, CROSS_CHECK)
Via = Literal["env", "aces"]
T = TypeVar("T")
_RECORDS = pydantic.TypeAdapter(dict[str, AgentRecord])
_CALLS = pydantic.TypeAdapter(dict[str, Counter[str]])


class Header(pydantic.BaseModel):
    format: int = 0  # if absent, that of its game
    aces_gym: str
    via: Via
    plan_id: str
    further_plan_ids: list[str] = []  # if one plan can't hold the networks or the agents
    inputs: Inputs

    def model_post_init(self, context: Any) -> None:
        self.format = self.format or self.inputs.challenge.folder_format

    @property
    def plan_ids(self) -> list[str]:
        return [self.plan_id, *self.further_plan_ids]


class DamagedFolder(InputError):
    """A result folder in which a file is missing, or is not as a run left it."""


class ResultFolder:
    """A study's folder: its inputs, its trials and their rows.

    Args:
        path: A folder that a run has begun.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / STUDY).is_file():
            if (self.path / PLAN).is_file() and (self.path / "episodes").is_dir():
                raise DamagedFolder(f"{self.path / STUDY}: the file is missing")
            raise InputError(f"{self.path} is not a result folder of aces-gym: it has no {STUDY}")
        stated = self.load(STUDY, lambda content: json.loads(content)["format"])
        if stated not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.path} has format {stated!r:.20}, and this aces-gym reads up to format {FORMAT}; upgrade it"
            )
        self.header = self.load(STUDY, Header.model_validate_json)
        self.inputs = self.header.inputs
        self._network_files, self._scenarios = self.inputs.network_files, dict[str, Any]()
        self.scenario(self.inputs.networks[0].digest)

    def scenario(self, digest: str) -> Any:
        """The study's network with this ``digest``, which a row has under ``scenario`` after ``sha256:``."""
        if digest not in self._scenarios:
            name, kind = self._network_files[digest], type(self.inputs.challenge.network)
            if (scenario := self.load(name, kind.model_validate_json)).digest != digest:
                raise DamagedFolder(f"{self.path / name}: this is not the scenario that {STUDY} pins")
            self._scenarios[digest] = known_valid(scenario) if isinstance(scenario, Scenario) else scenario
        return self._scenarios[digest]

    @classmethod
    def existing(cls, path: Path) -> Self | None:
        """The study in ``path``, or None if one can begin there without overwriting anything."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, not a folder")
        taken = [name for name in _OUR_NAMES if (path / name).exists()] + [one.name for one in path.glob("plan-*.json")]
        if (path / STUDY).exists():
            return cls(path)
        if taken:
            raise InputError(f"{path} is not a result folder, and its {taken[0]} would be overwritten; choose another")
        return None

    @classmethod
    def begin(cls, path: Path, inputs: dict[str, bytes]) -> Self:
        """Claim ``path`` by moving a finished ``inputs`` folder into it. If another run was first, open its study."""
        draft = path / f".{uuid.uuid4().hex}.unfinished"
        try:
            for name, content in inputs.items():
                write_file(draft / name, content)
            (draft / "inputs").rename(path / "inputs")
        except OSError as error:
            if not (path / STUDY).exists():
                raise InputError(f"cannot write {path}: {error.strerror}") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return cls(path)

    def check_same(self, inputs: Inputs, via: Via) -> None:
        changes = list(self.inputs.differences(inputs))
        if via != self.header.via:
            changes.append(f"--via was {self.header.via} and is now {via}")
        if changes:
            lines = [f"{self.path} holds the results of other inputs, so choose another folder:", *changes[:20]]
            can_reuse = via == "env" and self.header.format == inputs.challenge.folder_format
            hint = f"\nThere, --reuse {self.path} takes the rows that still hold." if can_reuse else ""
            raise InputError("\n  ".join(lines) + hint)

    @property
    def origin(self) -> dict[str, int | str | None]:
        """Its ``format`` and its ``plan_id``."""
        return {"format": self.header.format, "plan_id": self.header.plan_id}

    @property
    def plays_as_now(self) -> bool:
        """Whether this release would play its trials as the one that began it did."""
        remembers = any(spec.may_remember for spec in self.inputs.specs.values())
        releases = (version("aces-gym"), *(() if remembers else _ALIKE_BUT_FOR_CODE))
        return self.header.format == self.inputs.challenge.folder_format and self.header.aces_gym in releases

    def check_same_release(self) -> None:
        if not self.plays_as_now:
            raise InputError(f"{self.path} was begun by aces-gym {self.header.aces_gym}; finish it with that release")

    def agents(self) -> dict[str, AgentRecord]:
        """What runs have found out about each agent. Format 1 has nothing of the kind."""
        if self.header.format == 1:
            return {}
        records = self.load(AGENTS, _RECORDS.validate_json)
        if records.keys() != self.inputs.specs.keys():
            raise DamagedFolder(f"{self.path / AGENTS}: it has other agents than {STUDY}")
        return records

    def note(self, key: str, found: AgentRecord) -> AgentRecord:
        """Add to an agent's record, and give the result."""
        if (known := self.agents()[key]) == known.joined(found):
            return known
        with self._lock():
            records = self.agents()
            records[key] = records[key].joined(found)
            self.write(AGENTS, agents_file(records))
        return records[key]

    def unscored_calls(self) -> dict[str, Counter[str]]:
        """How many actions the checks have asked for, by shard and agent."""
        return self.load(UNSCORED, _CALLS.validate_json) if (self.path / UNSCORED).exists() else {}

    def count_calls(self, shard: str, calls: Counter[str], join: Callable[[Any, Any], Any] = operator.add) -> None:
        with self._lock():
            counted = self.unscored_calls()
            counted[shard] = join(counted.get(shard, Counter()), calls)
            self.write(UNSCORED, json.dumps(counted, sort_keys=True).encode() + b"\n")

    @cached_property
    def trials(self) -> list[Trial]:
        """The plans' trials, by agent, network, settings and episode."""
        name = PLAN

        def plans() -> Iterator[tuple[bytes, str]]:
            nonlocal name
            for index, plan_id in enumerate(self.header.plan_ids):
                yield self.read(name := numbered(PLAN, index)), plan_id

        try:
            return plan_trials(plans(), self.inputs)
        except PlanError as error:
            raise DamagedFolder(f"{self.path / name}: {error}") from None

    def request_and_plan(self, index: int) -> tuple[bytes, bytes]:
        return self.read(numbered(REQUEST, index)), self.read(numbered(PLAN, index))

    def has(self, trial: Trial) -> bool:
        """Whether this ``trial``, one of ``trials``, is finished."""
        return (self.path / episode_file(trial)).exists()

    def rows(self, trial: Trial) -> pa.Table:
        """The rows of a finished ``trial``, checked against their checksum."""
        path = self.path / episode_file(trial)
        try:
            table = rows.read_rows(path, trial)
            rows.check_checksum(table, trial)
        except rows.DamagedFile as error:
            raise DamagedFolder(f"{path}: {error}; delete it, and `aces-gym run` plays that trial again") from None
        return table

    def save(self, trial: Trial, table: bytes, record: dict[str, bytes], earlier: bytes = b"") -> None:
        """Keep a trial's rows, unless another run was first to play it or to replace the ``earlier`` ones."""
        files = record | {episode_file(trial): table}  # the rows come last, as they mark the trial finished
        with self._lock() if record or earlier else contextlib.nullcontext():
            if not self.has(trial) or (earlier and earlier == self.read(episode_file(trial))):
                for name, content in files.items():
                    self.write(name, content)

    def set_aside(self, trials: Iterable[Trial]) -> None:
        """Take these trials out of the study. Their rows may have cost money, so they are moved and not deleted."""
        for name in map(episode_file, trials):
            self.write(f"{SET_ASIDE}/{Path(name).name}", self.read(name))
            (self.path / name).unlink()

    def _lock(self) -> contextlib.AbstractContextManager[object]:
        """Keep other runs out: a record is several files that name each other's checksums, and must not be mixed."""
        from filelock import FileLock

        return FileLock(self.path / ".lock")

    def read(self, name: str) -> bytes:
        path = self.path / name
        if not path.is_file():
            raise DamagedFolder(f"{path}: the file is missing")
        try:
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    def write(self, name: str, content: bytes) -> None:
        # Writing follows links, and a folder may come from anyone.
        if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"cannot write {self.path / name}: it is a link that leads out of the folder")
        write_file(self.path / name, content)

    def load(self, name: str, parse: Callable[[bytes], T]) -> T:
        content = self.read(name)
        try:
            return parse(content)
        except pydantic.ValidationError as error:
            cause = described(error)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            cause = repr(error)
        raise DamagedFolder(f"{self.path / name}: the file is damaged ({cause:.200})")


def agents_file(records: dict[str, AgentRecord]) -> bytes:
    return _RECORDS.dump_json(dict(sorted(records.items())), by_alias=True, exclude_none=True) + b"\n"


def episode_file(trial: Trial) -> str:
    return f"episodes/{trial.entry_id}.parquet"
