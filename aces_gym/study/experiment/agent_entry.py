"""Reads one agent of an experiment file."""

import json
import math
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from aces_gym.agents.loading import BUILT_IN, built_in, parse_reference
from aces_gym.agents.process.files import MAX_FILES, Bundle, gather, typed_path
from aces_gym.agents.saved.training import check_env_keywords
from aces_gym.agents.spec import METHOD_KEYS, AgentSpec, check_label
from aces_gym.errors import InputError
from aces_gym.files.nodes import NodeReader
from aces_gym.files.redaction import has_secret_form, is_secret, public_path, without_home
from aces_gym.files.validation import Place
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED, check_choice
from aces_gym.scenario.typed import parse_count, parse_setting
from aces_gym.study.experiment.patterns import Match, matches, passed_over
from aces_gym.study.experiment.trainings import UNFINISHED

_AGENT_KEYS = ("agent", "label", *METHOD_KEYS, "args", "files", "root", "sees", "model", "env", "wrap", "normalize")
_MODEL_KEYS = _AGENT_KEYS[-3:]
_ONLY_MODELS = "only a saved model takes this key"
_NO_SECRETS = "arguments are stored with the results; let the agent read secrets from the environment"


def read_agent(text: str, option: str = "--agent", side: Side = "blue") -> Bundle:
    """An agent on the command line: its name, or an entry in braces. Paths are relative to the working folder."""
    file = YamlFile(option, (text if text.lstrip().startswith("{") else json.dumps(text, ensure_ascii=False)).encode())
    reader = AgentReader(file)
    match, *others = reader.matches([], file.root)
    if others:
        raise InputError(f"{option} takes one agent, and this pattern matches {len(others) + 1:,}")
    bundle = reader.agent([], file.root, side, match)
    if bundle.spec.method:
        raise InputError(f"{option} takes no method, which groups the agents of an experiment file")
    return bundle


def opponent_entry(text: str, side: Side) -> str | dict[str, Any]:
    """An opponent on the command line, as an env takes it."""
    if side == "red" and not is_agent_name(text):
        try:
            return parse_setting("red", text, built_in("red"))
        except ValueError as error:
            raise InputError(f"--against: {error}") from None
    bundle = read_agent(text, "--against", side)
    if bundle.spec.root != ".":
        raise InputError("--against takes no root; run the command in that folder")
    return env_entry(bundle.spec)


def env_entry(spec: AgentSpec) -> dict[str, Any]:
    """The agent as an env takes it. Its paths are relative to its root."""
    return {"agent": spec.agent, "label": spec.label, **spec.options}


def is_agent_name(text: str) -> bool:
    """Whether this value of ``red`` names an agent. Anything else is a script's name, or a mistake in one."""
    return text.strip() in BUILT_IN.keys() - SCRIPTED or "." in text or ":" in text


class AgentReader(NodeReader):
    def matches(self, place: Place, node: yaml.Node) -> list[Match]:
        """The agents that an entry names. None of their files is read."""
        if not isinstance(node, yaml.MappingNode):
            return self.parsed(place, node, lambda text: self._matches(place, check_label(text), self.folder, False))
        if len(node.value) == 1 and node.value[0][0].value.endswith(".py"):
            raise self.file.error(place, "write 'file.py:Class' with no space after the colon")
        nodes = self.mapping(place, node, _AGENT_KEYS, needed="agent")
        text = self.parsed([*place, "agent"], nodes["agent"], str)
        root = self.parsed([*place, "root"], nodes["root"], self._root) if "root" in nodes else "."
        with self.at(place):
            return self._matches(place, text, self.folder / typed_path(root), "method" in nodes)

    def _matches(self, place: Place, text: str, root: Path, is_method: bool) -> list[Match]:
        """Expand a pattern. A method with an unfinished training is refused, since its mean would be wrong."""
        unfinished, empty = passed_over(text, root)
        if unfinished and is_method:
            raise ValueError(UNFINISHED.format(unfinished[0]))
        for folder in unfinished:
            self.file.warn(place, f"the training in {folder} is not finished")
        for folder in empty if is_method else ():
            self.file.warn(place, f"nothing matches in {folder}; if that is a training, the method lacks it")
        return matches(text, root)

    def agent(self, place: Place, node: yaml.Node, side: Side, match: Match) -> Bundle:
        """Read one of an entry's ``matches``, with its files."""
        text, kind = match.agent, parse_reference(match.agent).kind
        if not isinstance(node, yaml.MappingNode):
            with self.at(place):
                spec = AgentSpec(label=check_label(without_home(text)), agent=text, side=side)
                return gather(spec, [], self.folder, Path.cwd())
        nodes = self.mapping(place, node, _AGENT_KEYS, needed="agent")
        with self.at(at_label := [*place, "label"]):
            label = self.parsed(at_label, nodes["label"], match.fill) if "label" in nodes else without_home(text)
            if match.parts and "label" in nodes and "*" not in nodes["label"].value:
                raise ValueError("beside a pattern, a label needs a * for what that matches; 'method' names them all")
            check_label(label)
        listed = self.items([*place, "files"], nodes["files"], MAX_FILES) if "files" in nodes else []
        files = [self.parsed(where, item, str) for where, item in listed]
        for key in nodes:
            with self.at([*place, key]):
                _check_key(key, nodes, kind)
        keywords = nodes.keys() & {"args", "env"}
        given: dict[str, Any] = {key: self._arguments([*place, key], nodes[key]) for key in keywords}
        parsers: dict[str, Callable[[str], Any]] = {
            "root": self._root,
            "sees": _parse_sees,
            "wrap": partial(_parse_member, "function"),
            "model": partial(_parse_member, "Class"),
            "normalize": lambda text: _parse_normalize(match.fill(text)),
            "method": lambda text: check_label(match.fill(text)),
            "training": lambda text: check_label(match.fill(text)),
            "trained_steps": partial(parse_count, least=0, most=2**53 - 1),
        }
        given |= {key: self.parsed([*place, key], nodes[key], parse) for key, parse in parsers.items() if key in nodes}
        with self.at([*place, "env"]):
            check_env_keywords(given.get("env", {}))
        roots = [self.folder / typed_path(given["root"])] if "root" in given else [self.folder, Path.cwd()]
        with self.at(place):
            return gather(
                AgentSpec(label=label, agent=text, side=side, **given), files, *roots, objects=self.file.objects
            )

    def _root(self, text: str) -> str:
        if not (path := self.folder / typed_path(text)).is_dir():
            raise ValueError(f"there is no folder {path}; give a path relative to the experiment file")
        return public_path(self.folder.resolve() / typed_path(text), self.folder.resolve())

    def _arguments(self, place: Place, node: yaml.Node) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self.file.error(place, "expected keywords, such as {threshold: 2}")
        self._check_values(place, node)
        value = self.file.data_1_2
        for part in place:
            value = value[part]
        return self._argument(place, value)

    def _check_values(self, place: Place, node: yaml.Node) -> None:
        """Refuse a key without a value. In braces a comma ends a value, so {x: (64,64)} has the key "64)"."""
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


def _check_key(key: str, keys: Collection[str], kind: str) -> None:
    """Raise ValueError unless an entry with these ``keys``, for this ``kind`` of agent, may have this one."""
    is_code = kind in ("file", "module")
    if key in METHOD_KEYS and "method" not in keys:
        raise ValueError("only an agent with a 'method' takes this key")
    if key == "sees" and not is_code:
        raise ValueError("only code that was written for CybORG takes this key")
    if key == "model" and kind != "policy":
        raise ValueError("only a policy file that was trained with --model takes this key")
    if key == "wrap" and is_code:
        if "sees" not in keys:
            raise ValueError(f"{_ONLY_MODELS}, or an agent with 'sees: cyborg', for which it wraps CybORG")
    elif key in _MODEL_KEYS and kind != "model":
        raise ValueError(_ONLY_MODELS + ("; a policy file has its features" if kind == "policy" else ""))
    if key in ("files", "root") and kind == "built-in":
        raise ValueError(f"a built-in agent takes no {key}")


def _parse_sees(text: str) -> str:
    check_choice("sees", text.lower(), ("cyborg",))
    return text.lower()


def _parse_member(noun: str, text: str) -> str:
    if not text.rpartition(":")[2].strip().isidentifier() or ":" not in text:
        raise ValueError(f"expected 'file.py:{noun}' or 'module:{noun}', not {text!r:.60}")
    return str(parse_reference(text))


def _parse_normalize(text: str) -> str | bool:
    if text.lower() == "true":
        raise ValueError("give the file that VecNormalize.save wrote, or false")
    return text.lower() != "false" and text
