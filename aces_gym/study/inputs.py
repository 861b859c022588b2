"""Everything that decides a study's rows, apart from the scenario's content. A result folder keeps a copy."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from aces_gym.agents.spec import AgentSpec, Label, json_digest
from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.settings import RedPolicy, Rules

SETTINGS = tuple(field.name for field in fields(Settings))
MAX_EPISODES = 10_000_000
MAX_TRIALS = 3_000
MAX_CELLS = 1_000  # raes expands at most 10,000 bindings, and a cell has nine
MAX_LEVELS = 64
MAX_TRIAL_STEPS = 50_000_000
T = TypeVar("T")
Levels = Annotated[tuple[T, ...], Field(min_length=1, max_length=MAX_LEVELS)]


class Inputs(BaseModel):
    """Levels are sorted, since their order in the file changes nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Label
    scenario: str  # its digest
    goals: dict[str, JsonValue] = {}  # an SDL file's own name and objectives; they change no row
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
        if json_digest(self.goals) != json_digest(new.goals):
            yield "the scenario's name or objectives have changed"
        before, after = ({spec.label: spec for spec in inputs.agents} for inputs in (self, new))
        for label in sorted(before.keys() | after.keys()):
            if label in before and label in after:
                yield from (f"agent {label}: {change}" for change in before[label].differences(after[label]))
            else:
                yield f"agent {label} is {'new' if label in after else 'no longer in the experiment'}"


_CAGE2_DIGEST = CAGE2.digest
