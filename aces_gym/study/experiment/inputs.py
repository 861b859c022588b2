"""Everything that decides a study's rows, apart from its networks' content. A result folder keeps a copy."""

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from pathlib import PurePath
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from aces_gym.agents.spec import AgentSpec, Label, json_digest, title
from aces_gym.backend.sdl.variables import FIRST_SETTINGS, later_settings
from aces_gym.backend.trials.factors import Variant, variant
from aces_gym.challenge import Challenge, challenge_with
from aces_gym.scenario.settings import SETTINGS, GameSettings, Setting, check_choice

MAX_EPISODES = 10_000_000
MAX_TRIALS = 30_000
MAX_NETWORK_TRIALS = 3_000  # a network's trials are in one plan, which has at most 32 MiB
MAX_NETWORK_CELLS = 1_000  # raes expands at most 10,000 bindings, and a cell has up to ten
USUAL_BINDINGS = 9  # of a cell, apart from its network. A later setting adds one, and so lowers both limits
MAX_LEVELS = 64
MAX_TRIAL_STEPS = 50_000_000
STUDY, ONLY_NETWORK, REQUEST = "inputs/study.json", "inputs/scenario.json", "inputs/request.json"
T = TypeVar("T")
Levels = Annotated[tuple[T, ...], Field(min_length=1, max_length=MAX_TRIALS)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Network(BaseModel):
    """One of a study's networks. The same content comes again only with other settings or another choice."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    digest: Digest
    name: str = ""  # where it came from, for people to read
    defaults: dict[str, Any] = {}  # the settings that its file changes
    settings: dict[str, Any] = {}  # those on which the networks differ and the experiment is silent
    goals: dict[str, Any] = {}  # a file's own name and objectives; they change no row
    family: Digest | None = None  # of the stored family
    choice: dict[str, Any] = {}  # by variation point

    @property
    def title(self) -> str:
        """Its name and its choice, without the points that are settings, which an experiment can override."""
        chosen = ", ".join(f"{point} {as_text(one)}" for point, one in self.choice.items() if point not in SETTINGS)
        return f"{self.name} ({chosen})" if chosen else self.name

    @property
    def variant(self) -> Variant:
        return variant(self.digest, self.settings, {point: as_text(value) for point, value in self.choice.items()})


class Inputs(BaseModel):
    """A study's inputs. Each setting is a further key with its sorted levels, unless ``stored_levels`` drops it."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Levels[Any]] = Field(init=False)

    name: Label
    networks: Levels[Network]
    request: Digest | None = None  # of a user's own request. ``episodes`` is then for each of its trials
    seed: int = Field(ge=0, lt=2**53)
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    block: int = Field(ge=1, le=MAX_EPISODES)
    agents: Levels[AgentSpec]
    attackers: tuple[AgentSpec, ...] = ()  # the levels of ``red`` that are no scripts

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        if not (isinstance(stored, dict) and "scenario" in stored):
            return stored
        others = {key: value for key, value in stored.items() if key != "scenario"}
        return others | {"networks": [{"digest": stored["scenario"]}]}

    @model_validator(mode="after")
    def _has_settings(self) -> Self:
        for name, levels in self.settings.items():
            check_choice("a setting", name, tuple(self.declared))
            for level in levels:
                self.challenge.settings(**{name: level})
        if {*self.levels("red")} - {*self.declared["red"].choices} != {spec.label for spec in self.attackers}:
            raise ValueError("the attackers are not the levels of red")
        if len(self.networks) > 1 and not all(challenge_with(one.digest).has_networks for one in self.networks):
            raise ValueError("the networks are not of one game")
        for network in self.networks:
            if any(value not in self.settings.get(name, ()) for name, value in network.settings.items()):
                raise ValueError("a network has a setting that the study lacks")
        return self

    @property
    def challenge(self) -> Challenge:
        return challenge_with(self.networks[0].digest)

    @property
    def declared(self) -> dict[str, Setting]:
        """All the settings of its game."""
        return self.challenge.settings.declared()

    @property
    def settings(self) -> dict[str, tuple[Any, ...]]:
        return self.__pydantic_extra__

    @property
    def specs(self) -> dict[str, AgentSpec]:
        """The agents of both sides, by key."""
        return {spec.key: spec for spec in (*self.agents, *self.attackers)}

    @property
    def has_code(self) -> bool:
        return any(spec.has_code for spec in self.specs.values())

    def levels(self, name: str) -> tuple[Any, ...]:
        return self.settings.get(name, (self.declared[name].default,))

    def games_of(self, network: Network) -> list[GameSettings]:
        """Every combination of the settings on this network. Each agent has a cell for each."""
        own = network.settings
        levels = [(own[name],) if name in own else self.levels(name) for name in self.declared]
        kind = self.challenge.settings
        return [kind(*values) for values in itertools.product(*levels)]

    def each_rulebook(self, network: Network) -> list[GameSettings]:
        """One of this network's games for each rulebook that they have."""
        games = {game.rulebook: game for game in self.games_of(network)}
        return [games[rulebook] for rulebook in sorted(games)]

    @property
    def games(self) -> list[GameSettings]:
        """The combinations of settings on any of the networks."""
        unlike = {json_digest(network.settings): network for network in self.networks}
        return sorted({game for one in unlike.values() for game in self.games_of(one)}, key=astuple)

    @property
    def digests(self) -> list[str]:
        return sorted({network.digest for network in self.networks})

    @property
    def is_plain(self) -> bool:
        """Whether scripts attack one network, given as such. The plan then holds the network, and not its digest."""
        return len(self.networks) == 1 and not (self.request or self.networks[0].family or self.attackers)

    @property
    def network_files(self) -> dict[str, str]:
        """Where a result folder keeps each network, by its digest."""
        digests = self.digests
        return {digest: f"inputs/networks/{digest}.json" if len(digests) > 1 else ONLY_NETWORK for digest in digests}

    @property
    def is_on_own_network(self) -> bool:
        """Whether its only network is the challenge's."""
        return self.digests == [self.challenge.digest]

    def differences(self, new: "Inputs") -> Iterator[str]:
        if self.challenge is not new.challenge:
            yield f"the game was {self.challenge.name} and is now {new.challenge.name}"
            return
        shared, names = {"name", "seed", "episodes", "block"}, self.declared
        old, now = (one.model_dump(include=shared) | {key: one.levels(key) for key in names} for one in (self, new))
        for key in filter(lambda key: old[key] != now[key], old):
            was, became = (json.dumps(one[key], ensure_ascii=False) for one in (old, now))
            yield f"{key} was {was} and is now {became}"
        yield from self._network_differences(new)
        before, after = self.specs, new.specs
        for key in sorted(before.keys() | after.keys()):
            if key in before and key in after:
                yield from (f"{title(key)}: {change}" for change in before[key].differences(after[key]))
            else:
                yield f"{title(key)} is {'new' if key in after else 'no longer in the experiment'}"

    def _network_differences(self, new: "Inputs") -> Iterator[str]:
        def differ(*fields: str) -> bool:
            old, now = ([one.model_dump(include=set(fields)) for one in inputs.networks] for inputs in (self, new))
            return json_digest(old) != json_digest(now)

        if self.request != new.request:
            yield "the request has changed"
        elif len(self.digests) == len(new.digests) == 1 and self.digests != new.digests:
            yield "the scenario's content has changed"
        elif self.digests != new.digests:
            before, after = ({one.digest: one.title for one in inputs.networks} for inputs in (self, new))
            yield from (f"the network {after[one]} is new or has changed" for one in after if one not in before)
            yield from (f"the network {before[one]} is gone or has changed" for one in before if one not in after)
        elif differ("settings", "family", "choice"):
            yield "a family, or a network's own settings, have changed"
        elif differ("goals"):
            yield "the scenario's name or objectives have changed"


def stored_levels(levels: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
    """Keep the settings that a study stores and has as columns. The later ones count only if one of them is changed."""
    return dict(levels) if later_settings(levels) else {name: levels[name] for name in FIRST_SETTINGS if name in levels}


def scenario_name(digest: str) -> str:
    """How a row names the network with this digest."""
    challenge = challenge_with(digest)
    return challenge.name if digest == challenge.digest else f"sha256:{digest}"


def numbered(name: str, index: int) -> str:
    """The file of one of several plans or requests: `plan.json`, `plan-2.json` and so on."""
    path = PurePath(name)
    return path.with_stem(f"{path.stem}-{index + 1}").as_posix() if index else name


def family_file(digest: str) -> str:
    return f"inputs/families/{digest}.json"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
