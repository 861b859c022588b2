"""Any agent as an env's opponent."""

import copy
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.loading import BUILT_IN, AgentFactory, built_in, load_agent, parse_reference
from aces_gym.agents.policy import AgentError, Policy
from aces_gym.agents.process.generators import OwnLuck, in_modules
from aces_gym.envs import Game
from aces_gym.envs.news import News, Reseeded
from aces_gym.envs.opponents import opponent_seed
from aces_gym.envs.players import Act, BuildAcross, Opponent
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED, check_choice, check_label

_KEYS = ("agent", "label", "args", "env", "wrap", "normalize", "sees")


class AgentOpponent(Opponent):
    """``given`` is a name, a path or a class, or a mapping with the keys of an agent in an experiment file."""

    def __init__(self, given: Any, side: Side) -> None:
        entry = dict(given) if isinstance(given, Mapping) else {"agent": given}
        for key in entry:
            check_choice(f"a key of {side}", key, _KEYS)
        agent = entry.pop("agent", None)
        agent = os.fspath(agent) if isinstance(agent, os.PathLike) else agent
        if side == "red" and agent in SCRIPTED:
            raise InputError(f"{agent} is a script, and takes no other keys; write it as red={agent!r}")
        is_code = isinstance(agent, type) or (inspect.isfunction(agent) and "sees" in entry)
        if not is_code and not (isinstance(agent, str) and {*agent} & {*".:"}):
            check_choice(side, agent, (*(SCRIPTED if side == "red" else ()), *built_in(side)))
        self.label = check_label(str(entry.pop("label", agent if isinstance(agent, str) else agent.__name__)))
        self._agent, self._options, self._side = agent, entry, side
        self._policies: dict[int, Policy] = {}
        self._builders: dict[tuple[int, ...], tuple[Sequence[Scenario], BuildAcross]] = {}
        self.batched, self.sees_cyborg = self._factory.batched, self._factory.sees_cyborg

    def __getstate__(self) -> dict[str, Any]:
        """What was loaded may not survive pickling, so it is loaded again."""
        kept = {name: value for name, value in vars(self).items() if name not in ("_factory", "_generators")}
        return kept | {"_policies": {}, "_builders": {}}

    @cached_property
    def _factory(self) -> AgentFactory:
        with OwnLuck().active() if self._options.get("sees") else nullcontext():  # such code seeds as it is imported
            factory = load_agent(self._agent, **self._options, side=self._side)
        self._generators = in_modules(factory.code)
        return factory

    @property
    def description(self) -> str:
        """Its label and, unless that says it all, a checksum of its name, its arguments and the file that it is in."""
        agent = self._agent
        if agent == self.label in BUILT_IN and not self._options:
            return self.label
        if not isinstance(agent, str):
            name, place = agent.__qualname__, getattr(sys.modules.get(agent.__module__), "__file__", None)
        else:
            name, (kind, place, _) = agent, parse_reference(agent)
            name = "" if kind == "policy" else name  # it is the same wherever it lies
            place = sys.modules[place].__file__ if kind == "module" else place
        content = Path(place).read_bytes() if place and Path(place).is_file() else b""
        options = {key: getattr(value, "__qualname__", value) for key, value in self._options.items()}
        return f"{self.label} sha256:{hashlib.sha256(repr((name, options)).encode() + content).hexdigest()[:16]}"

    def check(self, scenario: Scenario) -> None:
        if id(scenario) not in self._policies:  # the policy keeps the scenario, so no other gets its id
            with self._named():
                self._policies[id(scenario)] = Policy(self._factory, Game(scenario), self._side)

    def start(self, scenario: Scenario, rngs: Sequence[np.random.Generator]) -> Act:
        self.check(scenario)
        policy = copy.copy(self._policies[id(scenario)])
        if self.sees_cyborg:
            return self._follow(policy, rngs[0])
        with self._named():
            policy.begin(rngs)

        def act(observations: NDArray[np.int8]) -> NDArray[np.int64]:
            with self._named():
                return policy.act(observations)

        return act

    def _follow(self, policy: Policy, rng: Any) -> Act:
        """Code for CybORG is given no generator, and draws from the global ones."""
        luck = OwnLuck(self._generators)
        with self._named(), luck.active():
            luck.build(lambda: policy.begin([rng]), rng.bit_generator.seed_seq.entropy)

        def act(observations: NDArray[np.int8], *news: News) -> NDArray[np.int64]:
            with self._named(), luck.active():
                for piece in news:
                    policy.tell(piece)
                    if isinstance(piece, Reseeded):
                        luck.seed(opponent_seed(piece.seed, self._side))
                return policy.act(observations)

        return act

    def spans(self, scenarios: Sequence[Scenario]) -> bool:
        if self._factory.across and (key := tuple(map(id, scenarios))) not in self._builders:
            self.check(scenarios[0])
            with self._named():
                self._builders[key] = scenarios, self._factory.across(scenarios)
        return self._factory.across is not None

    def start_across(
        self, scenarios: Sequence[Scenario], networks: NDArray[np.int64], rngs: Sequence[np.random.Generator]
    ) -> Act:
        self.spans(scenarios)
        _, build = self._builders[tuple(map(id, scenarios))]
        return build(networks, rngs).act_batch

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (AgentError, InputError) as error:
            raise type(error)(f"{self._side} ({self.label}): {error}") from error.__cause__
