"""Reads an experiment file."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import yaml

from aces_gym.agents.process.files import Bundle, gather
from aces_gym.agents.spec import AgentSpec, check_label, key_of, title
from aces_gym.backend.sdl.variables import later_settings
from aces_gym.challenge import CHALLENGES, Challenge, challenge_named, challenge_of
from aces_gym.errors import InputError
from aces_gym.files.nodes import NodeReader
from aces_gym.files.validation import Place
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import MAX_STEPS, SCRIPTED, SETTINGS
from aces_gym.scenario.typed import parse_count, parse_setting
from aces_gym.study.experiment.agent_entry import AgentReader, is_agent_name
from aces_gym.study.experiment.inputs import (
    MAX_EPISODES,
    MAX_LEVELS,
    MAX_NETWORK_CELLS,
    MAX_NETWORK_TRIALS,
    MAX_TRIAL_STEPS,
    MAX_TRIALS,
    USUAL_BINDINGS,
    Inputs,
    family_file,
    stored_levels,
)
from aces_gym.study.experiment.network_entry import (
    Entry,
    Found,
    NetworkReader,
    check_scripted,
    distinct,
    levels_of,
    own_network,
)
from aces_gym.study.experiment.patterns import Match
from aces_gym.study.experiment.trainings import with_trainings

FIRST_BLOCK = 100
_KEYS = ("name", "seed", "episodes", "block", "scenario", "agent")  # and the game's settings


@dataclass(frozen=True)
class Experiment:
    inputs: Inputs
    scenarios: dict[str, Any]  # by digest: each a `Scenario`, or the challenge's `DrawnNetwork`
    bundles: dict[str, Bundle]  # by their specs' keys
    files: dict[str, bytes]  # its networks, and its families or its request, by their path in a result folder
    repeated: int = 0  # listed networks that came to the same games as another

    @property
    def scenario(self) -> Any:
        """The first network."""
        return self.scenarios[self.inputs.networks[0].digest]

    def with_bundles(self, change: Callable[[Bundle], Bundle]) -> Self:
        bundles = {key: change(bundle) for key, bundle in self.bundles.items()}
        specs = {"agents": _specs(bundles, "blue"), "attackers": _specs(bundles, "red")}
        return replace(self, inputs=self.inputs.model_copy(update=specs), bundles=bundles)


def read_experiment(path: str | Path) -> Experiment:
    """Read an experiment with its networks and its agents' files. No agent's code is run. Raises InputError.

    Args:
        path: The experiment file.
    """
    return experiment_in(YamlFile(path))


def experiment_in(file: YamlFile) -> Experiment:
    return _Reader(file).experiment()


def stored_networks(inputs: Inputs, scenarios: dict[str, Scenario]) -> dict[str, bytes]:
    paths = inputs.network_files.items()
    return {path: scenarios[digest].model_dump_json(exclude_defaults=True).encode() + b"\n" for digest, path in paths}


def read_agents(path: str | Path) -> dict[str, Bundle]:
    return _Reader(YamlFile(path)).bundles()


def _specs(bundles: dict[str, Bundle], side: Side) -> tuple[AgentSpec, ...]:
    return tuple(bundles[key].public for key in sorted(bundles) if bundles[key].spec.side == side)


def _is_attacker(node: yaml.Node) -> bool:
    """Whether an item under ``red`` names an agent, and not a script."""
    return not isinstance(node.value, str) or is_agent_name(node.value)


class _Reader(NodeReader):
    def __init__(self, file: YamlFile) -> None:
        super().__init__(file)
        self.challenge = self._challenge()
        self.declared, self.red_agents = self.challenge.settings.declared(), self.challenge.built_in.get("red", ())
        self.nodes = self.mapping([], file.root, (*_KEYS, *self.declared), needed="agent")
        self.agents = self._matches(self.items(["agent"], self.nodes["agent"], MAX_NETWORK_CELLS))
        listed = self.items(["red"], self.nodes["red"], MAX_LEVELS) if "red" in self.nodes else []
        self.attackers = self._matches([(place, node) for place, node in listed if _is_attacker(node)])
        if self.attackers and not self.red_agents:
            scripts = ", ".join(self.declared["red"].choices)
            raise file.error(["red"], f"in {self.challenge.name} no agent plays red; its attackers are {scripts}")

    def _challenge(self) -> Challenge:
        """The game that ``scenario`` chooses. A setting that only another game has is refused."""
        root = self.file.root
        nodes = {key.value: node for key, node in self.pairs(root)} if isinstance(root, yaml.MappingNode) else {}
        listed = self.items(["scenario"], nodes["scenario"], MAX_TRIALS) if "scenario" in nodes else []
        with self.at(["scenario"]):
            challenge = challenge_of([node.value for _, node in listed])
        own = challenge.settings.declared()
        for key in (key for key in nodes if key not in (*_KEYS, *own)):
            if any(key in challenge_named(name).settings.declared() for name in CHALLENGES):
                raise self.file.error([key], f"{challenge.name} has no setting {key}; it has {', '.join(own)}")
        return challenge

    def experiment(self) -> Experiment:
        name = self._one("name", check_label, "study")
        seed = self._one("seed", partial(parse_count, least=0, most=2**53 - 1), 0)
        episodes = self._one("episodes", partial(parse_count, least=1, most=MAX_EPISODES), 1000)
        given = {key: self._levels(key) for key in self.declared if key in self.nodes}
        sizes = {key: len(levels) + (len(self.attackers) if key == "red" else 0) for key, levels in given.items()}
        if sizes.get("red", 0) > MAX_LEVELS:
            raise self.file.error(["red"], f"these are {sizes['red']:,} attackers, and the limit is {MAX_LEVELS}")
        cells = len(self.agents) * math.prod(sizes.values())
        entries = list(self._entries(seed, cells, episodes))
        bundles = self.bundles()
        if attackers := _specs(bundles, "red"):
            given["red"] = tuple(sorted([*given["red"], *(spec.label for spec in attackers)]))

        found = [one for entry in entries for one in entry.read()]
        levels, scripts = levels_of(found, self.declared) | given, self.declared["red"].choices
        with self.at(["scenario"]):
            check_scripted(() if "red" in given else levels["red"], (*scripts, *self.red_agents))
            kept = distinct(found, [key for key in self.declared if key not in given and len(levels[key]) > 1])
        if "red" not in given:  # each file's own attacker plays
            for red in (one for one in levels["red"] if one not in scripts):
                spec = AgentSpec(label=red, agent=red, side="red")
                bundles[spec.key] = gather(spec, [], self.folder, Path.cwd())
        for network, one in kept if self.challenge.has_networks else ():
            self._check_settings(one, given, (f"{network.title}: " if len(kept) > 1 else ""))
        has_code = any(bundle.spec.has_code for bundle in bundles.values())
        inputs = Inputs(
            name=name,
            networks=tuple(network for network, _ in kept),
            request=None,
            seed=seed,
            episodes=episodes,
            block=self._block(cells, len(kept), episodes, levels, has_code),
            agents=_specs(bundles, "blue"),
            attackers=_specs(bundles, "red"),
            **stored_levels(levels),
        )
        scenarios = {network.digest: one.source.scenario for network, one in kept}
        families = {family_file(network.family): one.family for network, one in kept if network.family}
        files = stored_networks(inputs, scenarios) | families
        return Experiment(inputs, scenarios, bundles, files, repeated=len(found) - len(kept))

    def bundles(self) -> dict[str, Bundle]:
        bundles: dict[str, Bundle] = {}
        methods: dict[str, list[tuple[Place, Bundle]]] = defaultdict(list)
        for side, items in zip(SIDES, (self.agents, self.attackers), strict=True):
            for place, node, match in items:
                bundle = AgentReader(self.file).agent(place, node, side, match)
                spec = bundle.spec
                if bundles.setdefault(spec.key, bundle) is not bundle:
                    raise self.file.error(place, f"two agents are called {spec.label!r}; give each its own label")
                if title(spec.key).startswith("attacker") != (side == "red"):
                    raise self.file.error(place, "a defender's label can't begin with 'red: '; give it another")
                if side == "red" and {spec.label, spec.agent} & {*SCRIPTED}:
                    raise self.file.error(place, f"{', '.join(SCRIPTED)} name the scripts, which take no other keys")
                if spec.method:
                    if side == "blue" and title(spec.method).startswith("attacker"):
                        raise self.file.error(place, "a defender's method can't begin with 'red: '; give it another")
                    methods[key_of(spec.method, side)].append((place, bundle))
        for name, members in methods.items():
            place = members[-1][0]
            if name in bundles and not bundles[name].spec.method:
                raise self.file.error(place, f"{name!r} is both a method and an agent outside it; rename one")
            try:
                bundles |= {one.spec.key: one for one in with_trainings([bundle for _, bundle in members])}
            except ValueError as error:
                raise self.file.error(place, f"method {name}: {error}") from None
        return bundles

    def _matches(self, items: list[tuple[Place, yaml.Node]]) -> list[tuple[Place, yaml.Node, Match]]:
        found = []
        for place, node in items:
            found += [(place, node, match) for match in AgentReader(self.file).matches(place, node)]
            if len(found) > MAX_NETWORK_CELLS:
                raise self.file.error(place, f"these are more than the limit of {MAX_NETWORK_CELLS:,} agents")
        return found

    def _entries(self, seed: int, cells: int, episodes: int) -> Iterator[Entry]:
        """The items under ``scenario``. Raises InputError as soon as there are too many networks."""
        self._check_size(cells, 1, episodes)
        if "scenario" not in self.nodes:
            yield Entry(1, lambda: [own_network(self.challenge)])
            return
        networks = 0
        for place, node in self.items(["scenario"], self.nodes["scenario"], MAX_TRIALS):
            entry = NetworkReader(self.file, self.challenge).entry(place, node, seed)
            networks += entry.size
            self._check_size(cells, networks, episodes)
            yield entry

    def _check_size(self, cells: int, networks: int, episodes: int) -> None:
        """Refuse a study that is too large. ``cells`` is the number on each network."""
        if cells > MAX_NETWORK_CELLS:
            limit = f"the limit is {MAX_NETWORK_CELLS:,} for each network"
            raise self.file.error([], f"the study has {cells:,} cells, and {limit}; split it")
        if cells * networks > MAX_TRIALS:
            size = f"{networks:,} networks of {cells:,} cells"
            raise self.file.error(["scenario"], f"{size} are more than the limit of {MAX_TRIALS:,} cells; split it")
        if cells * networks * episodes > MAX_EPISODES:
            size = f"{cells * networks:,} cells of {episodes:,} episodes"
            raise self.file.error(["episodes"], f"{size} are more than the limit of {MAX_EPISODES:,} episodes")

    def _check_settings(self, found: Found, given: dict[str, tuple[Any, ...]], context: str) -> None:
        for key, values in (levels_of([found], SETTINGS) | given).items():
            for value in values:
                try:
                    found.source.scenario.check_settings(Settings(**{key: value}))
                except InputError as error:
                    raise self.file.error([key], f"{context}{error}") from None

    def _block(self, cells: int, networks: int, episodes: int, levels: dict[str, Any], has_code: bool) -> int:
        steps, bindings = max(levels["steps"]), USUAL_BINDINGS + len(later_settings(levels))
        most_trials = MAX_NETWORK_TRIALS * USUAL_BINDINGS // bindings
        if cells > (most_cells := MAX_NETWORK_CELLS * (USUAL_BINDINGS + 1) // (bindings + 1)):
            limit = f"with these settings the limit is {most_cells:,} for each network"
            raise self.file.error([], f"the study has {cells:,} cells, and {limit}; split it")
        block = self._one("block", partial(parse_count, least=1, most=MAX_EPISODES), None)
        if block is None:
            block = max(episodes, FIRST_BLOCK) if has_code else FIRST_BLOCK  # a user's agent plays a cell in one loop
            while block < episodes / max(most_trials // (cells * networks), 1):
                block *= 2
        most, limit = min(
            (most_trials // cells, f"a plan has at most {most_trials:,} trials"),
            (MAX_TRIALS // (cells * networks), f"a study has at most {MAX_TRIALS:,} trials"),
        )
        if block < (least := math.ceil(episodes / most)):
            raise self.file.error(["block"], f"{limit}; raise block to {least:,}")
        if min(block, episodes) * steps > (most_steps := MAX_TRIAL_STEPS // self.challenge.move_size):
            size = f"{min(block, episodes):,} episodes of {steps:,} steps"
            advice = f"give a block of at most {most_steps // steps:,}"
            limit = f"a trial's limit of {most_steps:,} steps"
            raise self.file.error(["block"], f"{size} are more than {limit}; {advice}")
        return block

    def _one(self, key: str, parse: Callable[[str], Any], default: Any) -> Any:
        return self.parsed([key], self.nodes[key], parse) if key in self.nodes else default

    def _levels(self, key: str) -> tuple[Any, ...]:
        listed = self.items([key], self.nodes[key], MAX_LEVELS)
        items = [(place, node) for place, node in listed if key != "red" or not _is_attacker(node)]
        self._check_commas(key, [node for _, node in items])
        levels, parse = list[Any](), partial(parse_setting, key, agents=self.red_agents, game=self.challenge.settings)
        for place, node in items:
            level = self.parsed(place, node, parse)
            if level in levels:
                raise self.file.error(place, f"{node.value} is in the list twice")
            levels.append(level)
        return tuple(sorted(levels))

    def _check_commas(self, key: str, nodes: list[yaml.Node]) -> None:
        """In brackets, YAML splits 1,500 into two values."""
        pairs = list(itertools.pairwise(nodes))
        tight = [(a, b) for a, b in pairs if a.end_mark and b.start_mark.index == a.end_mark.index + 1]
        for first, second in tight:
            joined = f"{first.value},{second.value}"
            if re.fullmatch("[1-9][0-9]?,[0-9]{3}", joined) and int(joined.replace(",", "")) <= MAX_STEPS:
                evenly_typed = len(tight) == len(pairs) > 1
                if not evenly_typed or second.value.startswith("0"):
                    cause = f"{joined} could be one number or two; drop the comma, or put a space after it"
                    raise self.file.error([key], cause)
