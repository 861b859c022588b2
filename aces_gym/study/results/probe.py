"""A study knows an agent by what it does: by the actions of a few fixed episodes, the probe."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict

from aces_gym.agents.spec import AgentSpec, title
from aces_gym.errors import InputError
from aces_gym.scenario import Settings
from aces_gym.scenario.settings import SCRIPTED
from aces_gym.study.experiment.inputs import Inputs

Actions = dict[str, list[int]]  # by probe episode, as far as it went
CHANGED = "it plays otherwise, so something that it reads has changed or is missing"
DOES_NOT_REPEAT = (
    "doesn't repeat itself: the same episode gave other actions. Its rows may differ from run to run and depend on "
    "how the work is split, and a change in it can't be noticed"
)


class AgentRecord(BaseModel):
    """What a study has found out by running an agent."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    repeats: bool = True
    probe: Actions = {}  # empty unless it repeats
    played_as: str = ""
    sources: dict[str, str] = {}  # the SHA-256 of its modules, wherever they were found
    outputs: list[str] = []  # files that the experiment names and the agent writes, which so have no checksum

    def agrees(self, actions: Actions) -> bool:
        """As far as both went, since an outage may have cut either short."""
        pairs = (zip(self.probe.get(name, []), played, strict=False) for name, played in actions.items())
        return all(ours == theirs for pair in pairs for ours, theirs in pair)

    def after(self, actions: Actions, repeats: bool = True) -> Self:
        """The record once the agent has played these probe episodes too."""
        if not (self.repeats and repeats and self.agrees(actions)):
            return self.model_copy(update={"repeats": False, "probe": {}})
        longer = {name: max(self.probe.get(name, []), played, key=len) for name, played in actions.items()}
        return self.model_copy(update={"probe": dict(sorted((self.probe | longer).items()))})

    def joined(self, found: "AgentRecord") -> Self:
        sources = dict(sorted((found.sources | self.sources).items()))
        return self.after(found.probe, found.repeats).model_copy(update={"sources": sources})

    def remarks(self) -> list[str]:
        """What a reader of its scores must know. Each follows the agent's name."""
        return [f"is played with {self.played_as}"] * bool(self.played_as) + [DOES_NOT_REPEAT] * (not self.repeats)

    def differences(self, new: "AgentRecord") -> Iterator[str]:
        for name in sorted(self.sources.keys() & new.sources.keys()):
            if self.sources[name] != new.sources[name]:
                yield f"its module {name.rpartition('.')[2]} is not the study's version"
        if not self.agrees(new.probe):
            yield CHANGED


def refuse(key: str, changes: Iterable[str]) -> None:
    if causes := "; ".join(itertools.islice(changes, 5)):
        advice = "None of its new rows is kept. Undo the change and the same command goes on, or choose another folder"
        raise InputError(f"{title(key)} is not the one that this study began with: {causes}. {advice}")


def probe_games(inputs: Inputs, spec: AgentSpec) -> dict[Settings, int]:
    """For each attacker, the first network's longest and busiest game, and how many of its episodes the probe has.

    No other agent of the study takes part, so a defender meets Meander in the place of those that are no scripts.
    """
    games = inputs.games_of(inputs.networks[0])
    if spec.side == "red":
        games = [game for game in games if game.red == spec.label]
    else:
        games = [game if game.red in SCRIPTED else replace(game, red="meander") for game in games]
    by_length = sorted(games, key=lambda game: (game.steps - game.red_delay, game.green))
    return dict.fromkeys({game.red: game for game in by_length}.values(), min(1 + inputs.episodes // 20, 8))
