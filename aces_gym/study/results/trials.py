"""A plan's trials as work to do, and the seeds and ids of their episodes."""

import hashlib
from dataclasses import astuple, dataclass
from typing import Any, BinaryIO

from aces_compiler import PlanError, RandomStream, StreamAddress, read_trials
from aces_gym.agents.spec import json_digest
from aces_gym.backend.trials.factors import Factors, entry_factors
from aces_gym.engines.seeds import SEED_BITS
from aces_gym.scenario import Settings
from aces_gym.study.experiment.inputs import Inputs


@dataclass(frozen=True)
class Trial:
    """One cell and a block of its episodes. Seeds and ids don't depend on the block, or on the rest of the plan."""

    entry_id: str
    run_id: str
    place: int  # in the plan's coordinate order
    agent: str  # its label
    settings: Settings
    numbers: range
    root_seed: int
    scenario_digest: str

    def __str__(self) -> str:
        return f"{self.cell}, episodes {self.numbers[0]} to {self.numbers[-1]}"

    @property
    def cell(self) -> str:
        shown = {"red": self.settings.red, "steps": self.settings.steps} | self.settings.changed()
        return ", ".join([f"agent {self.agent}", *(f"{name} {value}" for name, value in shown.items())])

    def seeds(self) -> list[int]:
        """The game's seed for each episode, which is the same for every agent."""
        return self._draw("simulator-seed", "other")

    def agent_seeds(self) -> list[int]:
        """The seed of each episode's agent, from a stream of its own."""
        return self._draw("agent-seed", "agent-policy")

    def episode_ids(self) -> list[str]:
        cell = json_digest([self._game_digest(), self.root_seed, self.agent])
        return ["episode-" + hashlib.sha256(f"{cell}:{number}".encode()).hexdigest()[:32] for number in self.numbers]

    def _game_digest(self) -> str:
        return json_digest({"scenario": self.scenario_digest, "settings": self.settings.changed()})

    def _draw(self, name: str, purpose: str) -> list[int]:
        address = StreamAddress(
            namespace="aces-gym", policy_id=name, point_id=name, purpose=purpose, condition_id=self._game_digest()
        )
        return RandomStream(self.root_seed.to_bytes(32)).integers(address, self.numbers, 1 << SEED_BITS)


def plan_trials(plan: BinaryIO, plan_id: str, inputs: Inputs) -> list[Trial]:
    """The plan's trials, by agent, settings and episode. Raises PlanError if it is damaged or not of these inputs."""
    labels = {spec.level: spec.label for spec in inputs.agents}
    entries = [
        (each.coordinate, each.entry_id, each.run_id, _factors(each.entry, plan_id)) for each in read_trials(plan)
    ]
    trials = []
    for place, (coordinate, entry_id, run_id, factors) in enumerate(sorted(entries, key=lambda entry: entry[0])):
        sizes = (factors.seed, factors.episodes, factors.block)
        if factors.agent not in labels or sizes != (inputs.seed, inputs.episodes, inputs.block) or not factors.numbers:
            raise PlanError(f"trial {coordinate} has another agent, seed or size than the stored inputs")
        label = labels[factors.agent]
        trials.append(
            Trial(entry_id, run_id, place, label, factors.settings, factors.numbers, factors.seed, inputs.scenario)
        )
    cells = {(trial.agent, trial.settings) for trial in trials}
    episodes = sum(len(trial.numbers) for trial in trials)
    expected = {(label, game) for label in labels.values() for game in inputs.games}
    if cells != expected or episodes != len(expected) * inputs.episodes:
        raise PlanError("the plan has other cells than the stored inputs")
    return sorted(trials, key=lambda trial: (trial.agent, astuple(trial.settings), trial.numbers.start))


def _factors(entry: dict[str, Any], plan_id: str) -> Factors:
    try:
        planned, factors = entry["instantiation_provenance"]["plan_id"], entry_factors(entry)
    except (LookupError, TypeError, ValueError) as error:
        raise PlanError(f"a trial is not one of an aces-gym study ({error})") from None
    if planned != plan_id:
        raise PlanError("this is the plan of another study than the stored inputs")
    return factors
