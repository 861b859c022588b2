"""Everything that decides a study's rows, apart from the scenario's content. A result folder keeps a copy."""

import itertools
import json
from collections.abc import Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from aces_gym.agents.spec import AgentSpec, Label, json_digest
from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.settings import SETTINGS, check_choice

MAX_EPISODES = 10_000_000
MAX_TRIALS = 3_000
MAX_CELLS = 1_000  # raes expands at most 10,000 bindings, and a cell has nine
MAX_LEVELS = 64
MAX_TRIAL_STEPS = 50_000_000
T = TypeVar("T")
Levels = Annotated[tuple[T, ...], Field(min_length=1, max_length=MAX_LEVELS)]


class Inputs(BaseModel):
    """Each setting has a further key, with its sorted levels. A folder lacks those that its release didn't have."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Levels[Any]] = Field(init=False)

    name: Label
    scenario: str  # its digest
    goals: dict[str, JsonValue] = {}  # an SDL file's own name and objectives; they change no row
    seed: int = Field(ge=0, lt=2**53)
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    block: int = Field(ge=1, le=MAX_EPISODES)
    agents: Levels[AgentSpec]

    @model_validator(mode="after")
    def _has_settings(self) -> Self:
        for name, levels in self.settings.items():
            check_choice("a setting", name, tuple(SETTINGS))
            for level in levels:
                SETTINGS[name].checked(name, level)
        return self

    @property
    def settings(self) -> dict[str, tuple[Any, ...]]:
        return self.__pydantic_extra__

    def levels(self, name: str) -> tuple[Any, ...]:
        return self.settings.get(name, (SETTINGS[name].default,))

    @property
    def games(self) -> list[Settings]:
        """Every combination of the settings. Each agent has a cell for each."""
        return [Settings(*values) for values in itertools.product(*map(self.levels, SETTINGS))]

    @property
    def scenario_name(self) -> str:
        return scenario_name(self.scenario)

    def differences(self, new: "Inputs") -> Iterator[str]:
        shared = {"name", "seed", "episodes", "block"}
        old, now = (one.model_dump(include=shared) | {key: one.levels(key) for key in SETTINGS} for one in (self, new))
        for key in filter(lambda key: old[key] != now[key], old):
            yield "{} was {} and is now {}".format(
                key, *(json.dumps(one[key], ensure_ascii=False) for one in (old, now))
            )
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


def scenario_name(digest: str) -> str:
    return "cage2" if digest == CAGE2.digest else f"sha256:{digest}"
