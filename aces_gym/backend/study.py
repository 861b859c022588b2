"""A study as an ACES compile request, and a trial's factors as read back from its plan entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from aces_gym.scenario import Scenario, Settings

if TYPE_CHECKING:
    from raes_processor.trial_compiler import TrialCompilationRequest

    from aces_gym.backend.sdl.goals import Goals


@dataclass(frozen=True)
class Design:
    """The levels are crossed. Each cell's ``episodes`` are played in trials of ``block``."""

    name: str
    agent: tuple[str, ...]
    red: tuple[str, ...]
    steps: tuple[int, ...]
    green: tuple[bool, ...]
    rules: tuple[str, ...]
    red_delay: tuple[int, ...]
    seed: int
    episodes: int
    block: int


@dataclass(frozen=True)
class Factors:
    """One trial: its cell, and which block of that cell it is, counted from 1."""

    agent: str
    settings: Settings
    seed: int
    episodes: int
    block: int
    replicate: int

    @property
    def numbers(self) -> range:
        """The numbers that the trial's episodes have in their cell."""
        return range((self.replicate - 1) * self.block, min(self.replicate * self.block, self.episodes))


def entry_factors(entry: Any) -> Factors:
    """The factors of a plan entry, given as plain JSON or as the raes model."""
    entry = entry if isinstance(entry, Mapping) else entry.model_dump(mode="json")
    descriptors = (binding["descriptor"] for binding in entry["bindings"])
    values = {descriptor["source_factor_id"]: descriptor["value"]["value"] for descriptor in descriptors}
    return Factors(
        agent=unquote(values["agent"]),
        settings=Settings(**{field.name: values[field.name] for field in fields(Settings) if field.name in values}),
        seed=values["seed"],
        episodes=values["episodes"],
        block=values["block"],
        replicate=int(entry["coordinate"]["replicate_id"].removeprefix("replicate-")),
    )


# raes takes seconds to import, and reading a plan needs none of it.
def study_request(scenario: Scenario, design: Design, goals: Goals | None = None) -> TrialCompilationRequest:
    """``goals`` are the name and objectives of the scenario's SDL file, from ``load_sdl``."""
    from aces_gym.backend.request import build_request

    return build_request(scenario, design, goals or {})


def request_contents(request: TrialCompilationRequest) -> tuple[Scenario, Goals]:
    """The scenario and the goals that the request's family holds."""
    from aces_gym.backend.family import read_family

    return read_family(request.family)


def cited_files(scenario: Scenario) -> dict[str, bytes]:
    """The files whose digests a request for this scenario holds, by their path in a result folder."""
    from aces_gym.backend import family, task

    return {task.PROTOCOL_FILE: task.PROTOCOL, f"{task.INPUTS}/{family.NETWORK_FILE}": family.network_module(scenario)}


def citation_problems(request: TrialCompilationRequest, folder: Path) -> list[str]:
    """A line for each file that the request cites and that the result folder lacks, or holds in another form."""
    from aces_gym.backend.record_check import citation_problems

    return citation_problems(request, folder)
