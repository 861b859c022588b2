"""Everything that decides a study's rows, apart from the scenario's content. A result folder keeps a copy."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.settings import RedPolicy, Rules
from aces_gym.study.redaction import printable

SETTINGS = tuple(field.name for field in fields(Settings))
MAX_EPISODES = 10_000_000
MAX_TRIALS = 3_000
MAX_CELLS = 1_000  # raes expands at most 10,000 bindings, and a cell has nine
MAX_LEVELS = 64
MAX_TRIAL_STEPS = 50_000_000
MAX_LABEL = 200


def check_label(text: str) -> str:
    if not (text.strip() and printable(text) == text and "\n" not in text and len(text) <= MAX_LABEL):
        raise ValueError(f"a name or label is one line of 1 to {MAX_LABEL} printable characters, not {text!r:.60}")
    return text


Label = Annotated[str, AfterValidator(check_label)]
T = TypeVar("T")
Levels = Annotated[tuple[T, ...], Field(min_length=1, max_length=MAX_LEVELS)]


def json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


class AgentSpec(BaseModel):
    """One agent of a study. ``agent`` and the keys of ``files`` are relative to the agent's working folder."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: Label
    agent: str
    args: dict[str, JsonValue] = {}
    files: dict[str, str] = {}  # their SHA-256
    installed: str | None = None  # the SHA-256 of a module that is imported from the environment

    @property
    def level(self) -> str:
        """How the plan names this agent. It pins the arguments and the files, and is part of the folder's format."""
        content = self.model_dump(exclude_defaults=True)
        if content == {"label": self.label, "agent": self.label}:
            return self.label
        hint = re.sub(r"[^\w.-]", "_", self.label[-16:], flags=re.ASCII)  # short, or the largest plans pass 32 MiB
        return f"{hint} sha256:{json_digest(content)}"

    def differences(self, new: "AgentSpec") -> Iterator[str]:
        for key in ("agent", "args"):
            was, now = (json.dumps(getattr(spec, key), sort_keys=True) for spec in (self, new))
            if was != now:
                yield f"{key} was {was:.200} and is now {now:.200}"
        for path in sorted(self.files.keys() | new.files.keys()):
            if self.files.get(path) != new.files.get(path):
                change = "new" if path not in self.files else "edited" if path in new.files else "no longer used"
                yield f"the file {path} is {change}"
        if self.installed != new.installed:
            yield "its installed module has changed"


class Inputs(BaseModel):
    """Levels are sorted, since their order in the file changes nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Label
    scenario: str  # its digest
    seed: int = Field(ge=0, lt=2**53)
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    block: int = Field(ge=1, le=MAX_EPISODES)
    agents: Levels[AgentSpec]
    red: Levels[RedPolicy]
    steps: Levels[int]
    green: Levels[bool]
    rules: Levels[Rules]
    red_delay: Levels[int]

    @property
    def games(self) -> list[Settings]:
        """Every combination of the settings. Each agent has a cell for each."""
        return [Settings(*values) for values in itertools.product(*(getattr(self, name) for name in SETTINGS))]

    @property
    def scenario_name(self) -> str:
        return "cage2" if self.scenario == _CAGE2_DIGEST else f"sha256:{self.scenario}"

    def differences(self, new: "Inputs") -> Iterator[str]:
        for key in ("name", "seed", "episodes", "block", *SETTINGS):
            if getattr(self, key) != getattr(new, key):
                was, now = (json.dumps(getattr(inputs, key), ensure_ascii=False) for inputs in (self, new))
                yield f"{key} was {was} and is now {now}"
        if self.scenario != new.scenario:
            yield "the scenario's content has changed"
        before, after = ({spec.label: spec for spec in inputs.agents} for inputs in (self, new))
        for label in sorted(before.keys() | after.keys()):
            if label in before and label in after:
                yield from (f"agent {label}: {change}" for change in before[label].differences(after[label]))
            else:
                yield f"agent {label} is {'new' if label in after else 'no longer in the experiment'}"


_CAGE2_DIGEST = CAGE2.digest
