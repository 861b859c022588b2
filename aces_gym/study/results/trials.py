"""A plan's trials as work to do, and the seeds and ids of their episodes."""

import hashlib
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from aces_compiler import PlanEntry, PlanError, RandomStream, StreamAddress, read_trials, verify_plan
from aces_gym.agents.spec import json_digest, key_of
from aces_gym.backend.trials.factors import NETWORK, entry_factors
from aces_gym.challenge import Challenge, challenge_with
from aces_gym.engines.seeds import SEED_BITS
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Inputs

CellKey = tuple[str, str, GameSettings]  # an agent's label, a network's digest and a game


@dataclass(frozen=True)
class Trial:
    """One cell and a block of its episodes. Seeds and ids don't depend on the block, or on the rest of the plan."""

    entry_id: str
    run_id: str
    index: int  # in the order of the plans, and of their coordinates unless a plan is shuffled
    agent: str  # its label
    settings: GameSettings
    numbers: range
    root_seed: int
    scenario_digest: str
    network: int = 0  # its index among those of the inputs
    plan: int = 0  # its plan's, likewise
    network_title: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.cell}, episodes {self.numbers[0]} to {self.numbers[-1]}"

    @property
    def challenge(self) -> Challenge:
        return challenge_with(self.scenario_digest)

    @property
    def cell(self) -> str:
        shown = {"red": self.settings.red, "steps": self.settings.steps} | self.settings.changed()
        shown = {"network": self.network_title} | shown if self.network_title else shown
        return ", ".join([f"agent {self.agent}", *(f"{name} {value}" for name, value in shown.items())])

    @property
    def keys(self) -> dict[Side, str]:
        """The keys of its agents, by side. A script has none."""
        if self.settings.is_scripted:
            return {"blue": self.agent}
        return {"blue": self.agent, "red": key_of(self.settings.red, "red")}

    @property
    def cell_key(self) -> CellKey:
        return self.agent, self.scenario_digest, self.settings

    @property
    def unplanned(self) -> "Trial":
        """It without what only a plan can tell."""
        return replace(self, entry_id="", run_id="", index=0, plan=0)

    def seeds(self) -> list[int]:
        """The game's seed for each episode, which is the same for every agent."""
        return self._draw("simulator-seed", "other")

    def agent_seeds(self) -> list[int]:
        """The seed of each episode's agent, from a stream of its own."""
        return self._draw("agent-seed", "agent-policy")

    def seed_pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.seeds(), self.agent_seeds(), strict=True))

    def episode_ids(self) -> list[str]:
        cell = json_digest([self._game_digest(), self.root_seed, self.agent])
        return ["episode-" + hashlib.sha256(f"{cell}:{number}".encode()).hexdigest()[:32] for number in self.numbers]

    def _game_digest(self) -> str:
        return json_digest({"scenario": self.scenario_digest, "settings": self.settings.changed()})

    def _draw(self, name: str, purpose: str) -> list[int]:
        return list(_drawn(self.root_seed, self._game_digest(), self.numbers, name, purpose))


@lru_cache(2)  # playing a trial asks for its seeds several times
def _drawn(root_seed: int, game: str, numbers: range, name: str, purpose: str) -> list[int]:
    address = StreamAddress(namespace="aces-gym", policy_id=name, point_id=name, purpose=purpose, condition_id=game)
    return RandomStream(root_seed.to_bytes(32)).integers(address, numbers, 1 << SEED_BITS)


def unplanned_trials(inputs: Inputs) -> list[Trial]:
    """The trials that an experiment's plans will have, in the same order."""
    numbers = range(inputs.episodes)
    return _in_order(
        Trial(
            "", "", 0, spec.label, game, numbers[at : at + inputs.block], inputs.seed, one.digest, index, 0, one.title
        )
        for index, one in enumerate(inputs.networks)
        for game in inputs.games_of(one)
        for spec in inputs.agents
        for at in numbers[:: inputs.block]
    )


def plan_trials(plans: Iterable[tuple[bytes, str]], inputs: Inputs) -> list[Trial]:
    """The trials of plans with these ids, by agent, network, settings and episode.

    Raises PlanError if a plan is damaged or not of these inputs.
    """
    trials = list((_own_trials if inputs.request else _study_trials)(plans, inputs))
    cells = {(trial.agent, trial.network, trial.settings) for trial in trials}
    games = [(index, game) for index, network in enumerate(inputs.networks) for game in inputs.games_of(network)]
    expected = {(spec.label, *game) for spec in inputs.agents for game in games}
    episodes = sum(len(trial.numbers) for trial in trials)
    if cells != expected or not (inputs.request or episodes == len(expected) * inputs.episodes):
        raise PlanError("the plan has other cells than the stored inputs")
    return _in_order(trials)


def _in_order(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda one: (*one.cell_key[:2], *vars(one.settings).values(), one.numbers.start))


def _study_trials(plans: Iterable[tuple[bytes, str]], inputs: Inputs) -> Iterator[Trial]:
    labels, order = {spec.level: spec.label for spec in inputs.agents}, itertools.count()
    scripts = inputs.declared["red"].choices
    attackers = {name: name for name in scripts} | {spec.level: spec.label for spec in inputs.attackers}
    indices = {(one.digest, game): index for index, one in enumerate(inputs.networks) for game in inputs.games_of(one)}
    for plan, (content, plan_id) in enumerate(plans):
        for entry in _entries(content, plan_id):
            try:
                factors = entry_factors(entry.entry, inputs.challenge.settings)
            except (LookupError, TypeError, ValueError) as error:
                raise PlanError(f"a trial is not one of an aces-gym study ({error})") from None
            sizes, cell = (factors.seed, factors.episodes, factors.block), f"trial {entry.coordinate}"
            if (
                factors.agent not in labels
                or factors.settings.red not in attackers
                or sizes != (inputs.seed, inputs.episodes, inputs.block)
            ):
                raise PlanError(f"{cell} has another agent, seed or size than the stored inputs")
            digest = inputs.networks[0].digest if inputs.is_plain else factors.values.get(NETWORK, "")
            game = replace(factors.settings, red=attackers[factors.settings.red])
            if (index := indices.get((digest, game))) is None or not factors.numbers:
                raise PlanError("the plan has other cells than the stored inputs")
            if not (inputs.is_plain or inputs.networks[index].variant.items() <= factors.values.items()):
                raise PlanError(f"{cell} has another choice than the stored inputs")
            ids, title = (entry.entry_id, entry.run_id, next(order)), inputs.networks[index].title
            yield Trial(*ids, labels[factors.agent], game, factors.numbers, inputs.seed, digest, index, plan, title)


def _own_trials(plans: Iterable[tuple[bytes, str]], inputs: Inputs) -> Iterator[Trial]:
    """The trials of a user's own request. Those that come to the same game take its episodes in turn."""
    ((content, plan_id),) = plans
    indices = {json_digest(network.choice): index for index, network in enumerate(inputs.networks)}
    entries, taken = _entries(content, plan_id), Counter[tuple[str, GameSettings]]()
    shuffled = verify_plan(io.BytesIO(content)).header.get("allocation") or {}
    order = {name: at for at, name in enumerate(shuffled.get("entry_order", (one.entry_id for one in entries)))}
    for entry in entries:
        if (index := indices.get(json_digest(entry.values))) is None:
            raise PlanError(f"trial {entry.coordinate} has another choice than the stored inputs")
        digest, game = inputs.networks[index].digest, inputs.games_of(inputs.networks[index])[0]
        numbers = range(taken[digest, game], taken[digest, game] + inputs.episodes)
        taken[digest, game] = numbers.stop
        ids, title = (entry.entry_id, entry.run_id, order[entry.entry_id]), inputs.networks[index].title
        yield Trial(*ids, inputs.agents[0].label, game, numbers, inputs.seed, digest, index, 0, title)


def _entries(content: bytes, plan_id: str) -> list[PlanEntry]:
    entries = sorted(read_trials(io.BytesIO(content)), key=lambda entry: entry.coordinate)
    if entries[0].entry["instantiation_provenance"]["plan_id"] != plan_id:
        raise PlanError("this is the plan of another study than the stored inputs")
    return entries
