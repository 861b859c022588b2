"""The mark on agents that have read the true state. It follows from the rows' counters, so it goes where they go."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from aces_gym.agents.protocol import TRUE_STATE_READS
from aces_gym.agents.spec import key_of
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report.cells import Result

MARK = "[true state]"
READS_TRUE_STATE = f"reads the true state, which the challenge hides from a player, so its scores are marked {MARK}"


@dataclass(frozen=True)
class Marks:
    keys: tuple[str, ...] = ()  # of those agents
    names: frozenset[tuple[str, Side]] = frozenset()  # their labels, and their methods

    @classmethod
    def of(cls, inputs: Inputs, cells: Mapping[tuple[str, GameSettings], Result]) -> Self:
        found = {key for (agent, game), cell in cells.items() for key in readers(inputs, agent, game, cell.counters)}
        specs = [inputs.specs[key] for key in found]
        names = frozenset((name, one.side) for one in specs for name in (one.label, one.method) if name)
        return cls(tuple(sorted(found)), names)

    def shown(self, name: str, side: Side = "blue") -> str:
        return f"{name} {MARK}" if (name, side) in self.names else name


def readers(inputs: Inputs, agent: str, game: GameSettings, counters: Iterable[str]) -> list[str]:
    """The keys of the agents that have read the true state, in a cell or an episode with these counters."""
    keys = {TRUE_STATE_READS: agent, f"red.{TRUE_STATE_READS}": key_of(game.red, "red")}
    found = (keys[name] for name in counters if name in keys)
    return [key for key in found if getattr(inputs.specs.get(key), "sees", None)]
