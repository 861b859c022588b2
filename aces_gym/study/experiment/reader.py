"""Reads an experiment file."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from aces_gym.agents.process.files import Bundle, typed_path
from aces_gym.agents.spec import check_label
from aces_gym.backend.sources import Source, read_source
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import MAX_STEPS, SETTINGS
from aces_gym.study.experiment.agent_entry import AgentReader
from aces_gym.study.experiment.inputs import MAX_CELLS, MAX_EPISODES, MAX_TRIAL_STEPS, MAX_TRIALS, Inputs
from aces_gym.study.experiment.nodes import NodeReader
from aces_gym.study.experiment.values import parse_count, parse_setting

FIRST_BLOCK = 100
_KEYS = ("name", "seed", "episodes", "block", "scenario", "agent", *SETTINGS)


@dataclass(frozen=True)
class Experiment:
    inputs: Inputs
    scenario: Scenario
    bundles: dict[str, Bundle]  # by label

    def with_bundles(self, change: Callable[[Bundle], Bundle]) -> "Experiment":
        bundles = {label: change(bundle) for label, bundle in self.bundles.items()}
        specs = tuple(bundles[spec.label].spec for spec in self.inputs.agents)
        return Experiment(self.inputs.model_copy(update={"agents": specs}), self.scenario, bundles)


class _Stored(BaseModel):
    inputs: Inputs


def read_experiment(path: str | Path) -> Experiment:
    """Read the file, its scenario and its agents' files. No agent's code is run. Raises InputError."""
    return _Reader(YamlFile(path)).experiment()


class _Reader(NodeReader):
    def __init__(self, file: YamlFile) -> None:
        super().__init__(file)
        self.nodes = self.mapping([], file.root, _KEYS)

    def experiment(self) -> Experiment:
        name = self._one("name", check_label, "study")
        seed = self._one("seed", partial(parse_count, least=0, most=2**53 - 1), 0)
        episodes = self._one("episodes", partial(parse_count, least=1, most=MAX_EPISODES), 1000)
        scenario, defaults, goals = self._one("scenario", self._scenario, None) or read_source("cage2")
        levels = {key: self._levels(key, defaults) for key in SETTINGS}
        agents = self.items(["agent"], self.nodes["agent"])
        cells = len(agents) * math.prod(map(len, levels.values()))
        block = self._block(cells, episodes, max(levels["steps"]))

        for key, values in levels.items():
            with self.at([key]):
                for value in values:
                    scenario.check_settings(Settings(**{key: value}))
        bundles: dict[str, Bundle] = {}
        for place, node in agents:
            bundle = AgentReader(self.file).agent(place, node)
            if bundles.setdefault(bundle.spec.label, bundle) is not bundle:
                raise self.file.error(place, f"two agents are called {bundle.spec.label!r}; give each its own label")
        specs = tuple(bundles[label].spec for label in sorted(bundles))
        inputs = Inputs(
            name=name,
            scenario=scenario.digest,
            seed=seed,
            episodes=episodes,
            block=block,
            agents=specs,
            goals=goals,
            **levels,
        )
        return Experiment(inputs, scenario, bundles)

    def _block(self, cells: int, episodes: int, steps: int) -> int:
        if cells > MAX_CELLS:
            raise self.file.error([], f"the study has {cells:,} cells, and the limit is {MAX_CELLS:,}; split it")
        if cells * episodes > MAX_EPISODES:
            size = f"{cells:,} cells of {episodes:,} episodes"
            raise self.file.error(["episodes"], f"{size} are more than the limit of {MAX_EPISODES:,} episodes")
        least = math.ceil(episodes / (MAX_TRIALS // cells))
        block = self._one("block", partial(parse_count, least=1, most=MAX_EPISODES), None)
        if block is None:
            block = FIRST_BLOCK
            while block < least:
                block *= 2
        if block < least:
            raise self.file.error(["block"], f"a plan has at most {MAX_TRIALS:,} trials; raise block to {least:,}")
        if min(block, episodes) * steps > MAX_TRIAL_STEPS:
            size = f"{min(block, episodes):,} episodes of {steps:,} steps"
            raise self.file.error(["block"], f"{size} are more than a trial's limit of {MAX_TRIAL_STEPS:,} steps")
        return block

    def _scenario(self, text: str) -> Source:
        if text.lower() == "cage2":
            return read_source("cage2")
        path = self.folder / typed_path(text)
        if not path.is_file():
            raise ValueError(f"there is no file {path}; give 'cage2' or a path relative to the experiment file")
        if path.parts[-2:] == ("inputs", "scenario.json"):  # of a result folder
            study = path.with_name("study.json")
            goals = _Stored.model_validate_json(study.read_bytes()).inputs.goals if study.exists() else {}
            return Source(Scenario.model_validate_json(path.read_bytes()), goals=goals)
        return read_source(path)

    def _one(self, key: str, parse: Callable[[str], Any], default: Any) -> Any:
        return self.parsed([key], self.nodes[key], parse) if key in self.nodes else default

    def _levels(self, key: str, defaults: Settings) -> tuple[Any, ...]:
        if key not in self.nodes:
            return (getattr(defaults, key),)
        items = self.items([key], self.nodes[key])
        self._check_commas(key, [node for _, node in items])
        levels: list[Any] = []
        for place, node in items:
            level = self.parsed(place, node, partial(parse_setting, key))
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
