"""Reads an experiment file. Values are taken as they were typed, so YAML can't turn 010 into 8 or `no` into False."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from aces_gym.agents.loading import parse_reference
from aces_gym.agents.process.files import MAX_FILES, Bundle, gather, typed_path
from aces_gym.agents.redaction import has_secret_form, is_secret
from aces_gym.agents.saved.training import check_env_keywords
from aces_gym.agents.spec import AgentSpec, check_label
from aces_gym.entry import read_source
from aces_gym.errors import suggestion
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import MAX_STEPS
from aces_gym.study.folder import Header
from aces_gym.study.inputs import (
    MAX_CELLS,
    MAX_EPISODES,
    MAX_LEVELS,
    MAX_TRIAL_STEPS,
    MAX_TRIALS,
    SETTINGS,
    Inputs,
)
from aces_gym.study.probe import AgentRecord
from aces_gym.study.values import parse_count, parse_red, parse_rules, parse_switch
from aces_gym.yaml_file import Place, YamlFile

FIRST_BLOCK = 100
_KEYS = ("name", "seed", "episodes", "block", "scenario", "agent", *SETTINGS)
_AGENT_KEYS = ("agent", "label", "args", "files", "root", "env", "wrap", "normalize")
_MODEL_KEYS = _AGENT_KEYS[-3:]
_NO_SECRETS = "arguments are stored with the results; let the agent read secrets from the environment"
_LEVEL_PARSERS: dict[str, Callable[[str], Any]] = {
    "red": parse_red,
    "steps": partial(parse_count, least=1, most=MAX_STEPS, listable=True),
    "green": parse_switch,
    "rules": parse_rules,
    "red_delay": partial(parse_count, least=0, most=MAX_STEPS, listable=True),
}


@dataclass(frozen=True)
class Experiment:
    inputs: Inputs
    scenario: Scenario
    bundles: dict[str, Bundle]  # by label

    def without_outputs(self, records: Mapping[str, AgentRecord]) -> "Experiment":
        outputs = {label: record.outputs for label, record in records.items()}
        bundles = {label: bundle.without(outputs.get(label, ())) for label, bundle in self.bundles.items()}
        specs = tuple(bundles[spec.label].spec for spec in self.inputs.agents)
        return Experiment(self.inputs.model_copy(update={"agents": specs}), self.scenario, bundles)


def read_experiment(path: str | Path) -> Experiment:
    """Read the file, its scenario and its agents' files. No agent's code is run. Raises InputError."""
    return _Reader(YamlFile(path)).experiment()


def _parse_wrap(text: str) -> str:
    if not text.rpartition(":")[2].strip().isidentifier() or ":" not in text:
        raise ValueError(f"expected 'file.py:function' or 'module:function', not {text!r:.60}")
    return str(parse_reference(text))


def _parse_normalize(text: str) -> str | bool:
    if text.lower() == "true":
        raise ValueError("give the file that VecNormalize.save wrote, or false")
    return text.lower() != "false" and text


class _Reader:
    def __init__(self, file: YamlFile) -> None:
        self.file = file
        self.folder = file.path.parent
        self.nodes = self._mapping([], file.root, _KEYS)

    def experiment(self) -> Experiment:
        name = self._one("name", check_label, "study")
        seed = self._one("seed", partial(parse_count, least=0, most=2**53 - 1), 0)
        episodes = self._one("episodes", partial(parse_count, least=1, most=MAX_EPISODES), 1000)
        scenario, defaults, goals = self._one("scenario", self._scenario, None) or read_source("cage2")
        levels = {key: self._levels(key, defaults) for key in SETTINGS}
        agents = self._items(["agent"], self.nodes["agent"])
        cells = len(agents) * math.prod(map(len, levels.values()))
        block = self._block(cells, episodes, max(levels["steps"]))

        if True in levels["green"] and scenario.green is None:
            raise self.file.error(["green"], "this scenario has no green agent")
        bundles: dict[str, Bundle] = {}
        for place, node in agents:
            bundle = self._agent(place, node)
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

    def _scenario(self, text: str) -> tuple[Scenario, Settings, dict[str, Any]]:
        if text.lower() == "cage2":
            return read_source("cage2")
        path = self.folder / typed_path(text)
        if not path.is_file():
            raise ValueError(f"there is no file {path}; give 'cage2' or a path relative to the experiment file")
        if path.parts[-2:] == ("inputs", "scenario.json"):  # of a result folder
            study = path.with_name("study.json")
            goals = Header.model_validate_json(study.read_bytes()).inputs.goals if study.exists() else {}
            return Scenario.model_validate_json(path.read_bytes()), Settings(), goals
        return read_source(path)

    def _agent(self, place: Place, node: yaml.Node) -> Bundle:
        if not isinstance(node, yaml.MappingNode):
            text = self._parsed(place, node, check_label)
            with self._at(place):
                return gather(AgentSpec(label=text, agent=text), [], self.folder, Path.cwd())
        if len(node.value) == 1 and node.value[0][0].value.endswith(".py"):
            raise self.file.error(place, "write 'file.py:Class' with no space after the colon")
        nodes = self._mapping(place, node, _AGENT_KEYS)
        text = self._parsed([*place, "agent"], nodes["agent"], str)
        label = self._parsed([*place, "label"], nodes.get("label", nodes["agent"]), check_label)
        listed = self._items([*place, "files"], nodes["files"], MAX_FILES) if "files" in nodes else []
        files = [self._parsed(where, item, str) for where, item in listed]
        with self._at(place):
            kind = parse_reference(text).kind
        for key in nodes:
            if key in _MODEL_KEYS and kind != "model":
                raise self.file.error([*place, key], "only a saved model takes this key")
            if key in ("files", "root") and kind == "built-in":
                raise self.file.error([*place, key], f"a built-in agent takes no {key}")
        given: dict[str, Any] = {
            key: self._arguments([*place, key], nodes[key]) for key in nodes.keys() & {"args", "env"}
        }
        parsers: dict[str, Callable[[str], Any]] = {
            "root": self._root,
            "wrap": _parse_wrap,
            "normalize": _parse_normalize,
        }
        given |= {key: self._parsed([*place, key], nodes[key], parse) for key, parse in parsers.items() if key in nodes}
        with self._at([*place, "env"]):
            check_env_keywords(given.get("env", {}))
        roots = [self.folder / given["root"]] if "root" in given else [self.folder, Path.cwd()]
        with self._at(place):
            return gather(AgentSpec(label=label, agent=text, **given), files, *roots)

    def _root(self, text: str) -> str:
        if not (path := self.folder / typed_path(text)).is_dir():
            raise ValueError(f"there is no folder {path}; give a path relative to the experiment file")
        return os.path.relpath(self.folder.resolve() / typed_path(text), self.folder.resolve())

    def _arguments(self, place: Place, node: yaml.Node) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self.file.error(place, "expected keywords, such as {threshold: 2}")
        self._check_values(place, node)
        value = self.file.data_1_2
        for part in place:
            value = value[part]
        return self._argument(place, value)

    def _check_values(self, place: Place, node: yaml.Node) -> None:
        """In braces, a comma ends a value: {x: (64,64)} has a second key, "64)"."""
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._check_values([*place, index], item)
        elif isinstance(node, yaml.MappingNode):
            for key, item in node.value:
                if item.value == "" and not item.style:
                    advice = "write a list as [64, 64], text with commas in quotes, and no value as null"
                    raise self.file.error([*place, key.value], f"this key has no value; {advice}")
                self._check_values([*place, key.value], item)

    def _argument(self, place: Place, value: Any) -> Any:
        if isinstance(value, list):
            return [self._argument([*place, index], item) for index, item in enumerate(value)]
        if isinstance(value, dict):
            for key, item in value.items():
                if not isinstance(key, str):
                    raise self.file.error([*place, str(key)], "a key must be text; put it in quotes")
                if is_secret(key, item):
                    raise self.file.error([*place, key], _NO_SECRETS)
            return {key: self._argument([*place, key], item) for key, item in value.items()}
        if isinstance(value, str) and has_secret_form(value):
            raise self.file.error(place, _NO_SECRETS)
        if not (isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))):
            raise self.file.error(place, "expected text, a finite number, true, false or null; try quotes")
        return value

    def _one(self, key: str, parse: Callable[[str], Any], default: Any) -> Any:
        return self._parsed([key], self.nodes[key], parse) if key in self.nodes else default

    def _levels(self, key: str, defaults: Settings) -> tuple[Any, ...]:
        if key not in self.nodes:
            return (getattr(defaults, key),)
        items = self._items([key], self.nodes[key])
        self._check_commas(key, [node for _, node in items])
        levels: list[Any] = []
        for place, node in items:
            level = self._parsed(place, node, _LEVEL_PARSERS[key])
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

    def _items(self, place: Place, node: yaml.Node, most: int = MAX_LEVELS) -> list[tuple[Place, yaml.Node]]:
        """One value, or a list of them."""
        if not isinstance(node, yaml.SequenceNode):
            if isinstance(node, yaml.ScalarNode) and not node.style and ", " in node.value:
                raise self.file.error(place, f"write a list in brackets: [{node.value:.60}]")
            return [(place, node)]
        if not 1 <= len(node.value) <= most:
            raise self.file.error(place, f"a list has 1 to {most:,} values, not {len(node.value):,}")
        return [([*place, index], item) for index, item in enumerate(node.value)]

    def _mapping(self, place: Place, node: yaml.Node, keys: tuple[str, ...]) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self.file.error(place, "expected lines of the form 'key: value'")
        nodes = {key.value: value for key, value in node.value}
        for key in nodes:
            if key not in keys:
                raise self.file.error([*place, key], f"unknown key; {suggestion(key, keys)}")
        if "agent" not in nodes:
            raise self.file.error(place, "the key 'agent' is missing")
        return nodes

    def _parsed(self, place: Place, node: yaml.Node, parse: Callable[[str], Any]) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            raise self.file.error(place, "expected one value")
        if not node.value.strip():
            raise self.file.error(place, "the value is missing")
        with self._at(place):
            return parse(node.value.strip())

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.file.error(place, str(error)) from None
        except OSError as error:
            raise self.file.error(place, f"{error.filename}: {error.strerror}") from None
