"""Reads the networks of an experiment file: files, suites and families."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml
from pydantic import BaseModel

from aces_gym.agents.process.files import typed_path
from aces_gym.agents.spec import json_digest
from aces_gym.backend.sdl.source import sdl_name
from aces_gym.backend.sources import Source, read_source
from aces_gym.challenge import CHALLENGES, Challenge
from aces_gym.errors import InputError
from aces_gym.files.nodes import NodeReader
from aces_gym.files.redaction import printable, public_path
from aces_gym.files.validation import Place
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.generate import is_suite, named_networks
from aces_gym.scenario.settings import SCRIPTED
from aces_gym.scenario.typed import parse_count
from aces_gym.study.experiment.inputs import (
    MAX_TRIALS,
    ONLY_NETWORK,
    STUDY,
    Inputs,
    Network,
    family_file,
    scenario_name,
)

if TYPE_CHECKING:
    from aces_gym.backend.sdl.families import Choice, Family


class Found(NamedTuple):
    name: str
    source: Source
    family: bytes = b""  # as a result folder stores it
    choice: "Choice" = {}  # noqa: RUF012

    @property
    def is_network_file(self) -> bool:
        scenario = self.source.scenario
        return isinstance(scenario, Scenario) and scenario.wording.settings is not None

    def network(self, own: Iterable[str]) -> Network:
        """This network as a study stores it. ``own`` names the settings that it keeps to itself."""
        goals = self.source.goals
        if self.is_network_file:  # as they are read back from a plan's SDL
            goals = {} if (name := sdl_name(goals["name"])) == "cage2" else {"name": name}
        return Network(
            digest=self.source.scenario.digest,
            name=self.name,
            settings={name: getattr(self.source.settings, name) for name in own},
            defaults=self.source.settings.changed(),
            goals=goals,
            family=hashlib.sha256(self.family).hexdigest() if self.family else None,
            choice=dict(sorted(self.choice.items())),
        )


class Entry(NamedTuple):
    """One item under ``scenario``. A family's members are slow to make, so they are counted first."""

    size: int
    read: Callable[[], Iterable[Found]]


class _Stored(BaseModel):
    inputs: Inputs


class NetworkReader(NodeReader):
    def __init__(self, file: YamlFile, challenge: Challenge) -> None:
        super().__init__(file)
        self._challenge = challenge

    def entry(self, place: Place, node: yaml.Node, seed: int) -> Entry:
        if isinstance(node, yaml.MappingNode):
            return self._family(place, node, seed)
        found = self.parsed(place, node, self._named)
        return Entry(len(found), lambda: found)

    def _named(self, text: str) -> list[Found]:
        if text in self.file.objects:
            return [Found(text, read_source(self.file.objects[text])._replace(goals={"name": text}))]
        if text.lower() == self._challenge.name:
            return [own_network(self._challenge)]
        if is_suite(text):
            return [Found(name, Source(scenario)) for name, scenario in named_networks(text).items()]
        path = self._file(text, ", ".join([*map(repr, CHALLENGES), "a suite or a path"]))
        if path.match(STUDY) or path.match(ONLY_NETWORK) or path.match("inputs/networks/*.json"):
            return _stored(self._name(path), path)
        return [Found(self._name(path), read_source(path))]

    def _name(self, path: Path) -> str:
        return printable(public_path(path, self.folder))

    def _file(self, text: str, wanted: str = "a path") -> Path:
        if not (path := self.folder / typed_path(text)).is_file():
            raise ValueError(f"there is no file {path}; give {wanted} relative to the experiment file")
        return path

    def _family(self, place: Place, node: yaml.Node, seed: int) -> Entry:
        from aces_gym.backend.sdl.families import load_family  # raes takes seconds to import

        nodes = self.mapping(place, node, ("family", "sample"), needed="family")
        path = self.parsed([*place, "family"], nodes["family"], self._file)
        with self.at([*place, "family"]):
            family = load_family(path)
        if "sample" in nodes:
            count = self.parsed([*place, "sample"], nodes["sample"], partial(parse_count, least=1, most=MAX_TRIALS))
            with self.at([*place, "sample"]):
                choices = family.sample(count, seed)
        else:
            with self.at(place):
                choices = family.combinations()

        def read() -> list[Found]:
            with self.at(place):
                return list(members(self._name(path), family, choices))

        return Entry(len(choices), read)


def own_network(challenge: Challenge) -> Found:
    settings: Any = challenge.settings
    return Found(challenge.name, Source(challenge.network, settings()))


def members(name: str, family: "Family", choices: Iterable["Choice"]) -> Iterator[Found]:
    stored = json.dumps(family.scenario.model_dump(mode="json", by_alias=True, exclude_unset=True)).encode() + b"\n"
    return (Found(name, family.member(choice), stored, choice) for choice in choices)


def levels_of(found: list[Found], names: Iterable[str]) -> dict[str, tuple[Any, ...]]:
    """The values that these networks give to the named settings."""
    return {name: tuple(sorted({getattr(one.source.settings, name) for one in found})) for name in names}


def check_scripted(levels: Iterable[str], agents: tuple[str, ...] = ()) -> None:
    """Refuse a file's attacker that is no script and none of these built-in ``agents``: a file never names code."""
    if labels := [red for red in levels if red not in (*SCRIPTED, *agents)]:
        raise InputError(
            f"in this scenario red is a participant, {labels[0]!r}, and no built-in script, "
            "so an experiment must name the attackers as red"
        )


def distinct(found: list[Found], own: list[str]) -> list[tuple[Network, Found]]:
    """Keep one network for each game. Neither the choice nor their order depends on the order of the list."""
    pairs = [(one.network(own), one) for one in _by_own_names(found)]
    pairs.sort(key=lambda pair: ("objectives" not in pair[0].goals, bool(pair[0].family), _sort_key(pair[0])))
    kept: dict[tuple[str, str], tuple[Network, Found]] = {}
    for network, one in pairs:
        first, _ = kept.setdefault((network.digest, json.dumps(network.settings)), (network, one))
        if "objectives" in network.goals and network.goals | {"name": ""} != first.goals | {"name": ""}:
            raise InputError(f"{first.title} and {network.title} are one game with different objectives; keep one")
    if len(kept) == 1 and not (first.family or one.is_network_file or is_suite(one.name)):
        is_own = scenario_name(first.digest) in CHALLENGES
        name = "" if is_own else PurePath(one.name).name  # its folder is no part of a study
        return [(first.model_copy(update={"name": name}), one)]
    return [kept[key] for key in sorted(kept)]


def _by_own_names(found: list[Found]) -> Iterator[Found]:
    """Call each network file by its ``network``. Where different networks share that, their paths follow it."""
    named = {(one.source.goals["name"], one.source.scenario.digest) for one in found if one.is_network_file}
    uses = Counter(name for name, _ in named)
    for one in found:
        if one.is_network_file:
            name = one.source.goals["name"]
            one = one._replace(name=name if uses[name] == 1 else f"{name} ({one.name})")
        yield one


def _sort_key(network: Network) -> tuple[str, str]:
    return json_digest(network.model_dump(exclude={"name"})), network.name


def _stored(name: str, path: Path) -> list[Found]:
    """The networks of a result folder, or one of them."""
    root = path.parents[2 if path.parent.name == "networks" else 1]
    if not (root / STUDY).is_file():
        return [Found(name, Source(Scenario.model_validate_json(path.read_bytes())))]
    inputs = _Stored.model_validate_json((root / STUDY).read_bytes()).inputs
    if not inputs.challenge.has_networks:
        raise ValueError(f"that study has no network of its own; write 'scenario: {inputs.challenge.name}'")
    files = inputs.network_files

    def source(network: Network) -> Source:
        scenario = Scenario.model_validate_json((root / files[network.digest]).read_bytes())
        return Source(scenario, Settings(**network.defaults), network.goals)

    if path.match(STUDY):
        families = {one.family: (root / family_file(one.family)).read_bytes() for one in inputs.networks if one.family}
        return [
            Found(one.name, source(one), families.get(one.family or "", b""), one.choice) for one in inputs.networks
        ]
    known = next((one for one in inputs.networks if path.match(files[one.digest])), None)
    if known:
        return [Found(known.name, source(known))]
    return [Found(name, Source(Scenario.model_validate_json(path.read_bytes())))]
