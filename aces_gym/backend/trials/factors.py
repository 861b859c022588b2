"""A study's factors, and a trial's as read back from its plan entry. This needs no raes, which is slow to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from aces_gym.backend.sdl.variables import canonical_value
from aces_gym.scenario.settings import SETTINGS, GameSettings, Settings

COUNTS = ("seed", "episodes", "block")
NETWORK = "scenario"  # the factor whose levels are networks, and the point that takes their digests
Variant = dict[str, Any]  # what one of those levels binds, by variation point


@dataclass(frozen=True)
class Crossing:
    """The levels are crossed. Each cell's ``episodes`` are played in trials of ``block``."""

    name: str
    agent: tuple[str, ...]
    settings: Mapping[str, Sequence[Any]]
    seed: int
    episodes: int
    block: int
    has_code: bool = False  # of a user's, which plays a trial in one loop


@dataclass(frozen=True)
class Factors:
    """One trial: its cell, and which block of that cell it is, counted from 1."""

    agent: str
    settings: Any  # the game's
    seed: int
    episodes: int
    block: int
    replicate: int
    values: Variant = field(default_factory=dict)  # of every point

    @property
    def numbers(self) -> range:
        """The numbers that the trial's episodes have in their cell."""
        return range((self.replicate - 1) * self.block, min(self.replicate * self.block, self.episodes))


def entry_factors(entry: Mapping[str, Any], settings: type[GameSettings] = Settings) -> Factors:
    """Read a trial's factors from the JSON of its plan entry. ``settings`` is the game's class of them."""
    descriptors = (binding["descriptor"] for binding in entry["bindings"])
    values = {one["target"].get("variation_point_id", "agent"): one["value"]["value"] for one in descriptors}
    values["red"] = unquote(values["red"])
    return Factors(
        agent=unquote(values["agent"]),
        settings=settings(**{name: values[name] for name in settings.declared() if name in values}),
        seed=values["seed"],
        episodes=values["episodes"],
        block=values["block"],
        replicate=int(entry["coordinate"]["replicate_id"].removeprefix("replicate-")),
        values=values,
    )


def variant(digest: str, settings: Mapping[str, Any], choice: Mapping[str, str]) -> Variant:
    """A network as a plan records it. A family's point keeps its name unless one of ours has that."""
    ours = {NETWORK, "agent", *SETTINGS, *COUNTS}
    bound = {NETWORK: digest} | {name: canonical_value(value) for name, value in settings.items()}
    for point, text in choice.items():
        name = f"family-{point}" if point in ours or point.startswith("family-") else point
        bound[name] = text.replace("${", "$ {")
    return bound
