"""A study's factors, and a trial's as read back from its plan entry. This needs no raes, which is slow to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from aces_gym.scenario.settings import SETTINGS, Settings


@dataclass(frozen=True)
class Crossing:
    """The levels are crossed. Each cell's ``episodes`` are played in trials of ``block``."""

    name: str
    agent: tuple[str, ...]
    settings: Mapping[str, Sequence[Any]]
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
        settings=Settings(**{name: values[name] for name in SETTINGS if name in values}),
        seed=values["seed"],
        episodes=values["episodes"],
        block=values["block"],
        replicate=int(entry["coordinate"]["replicate_id"].removeprefix("replicate-")),
    )
