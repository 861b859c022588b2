"""Any agent as an env's opponent. It runs in the user's process, with modules and global generators of its own."""

import copy
import hashlib
import inspect
import os
import pickle
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.loading import BUILT_IN, AgentFactory, built_in, has_code, import_path, load_agent, parse_reference
from aces_gym.agents.modules import OwnModules
from aces_gym.agents.policy import AgentError, Policy, describe
from aces_gym.agents.process.files import checksum
from aces_gym.envs import Game
from aces_gym.envs.events import Event, Reseeded
from aces_gym.envs.generators import OwnGenerators, callers_generators_kept, seeded_generators
from aces_gym.envs.opponents import opponent_seed
from aces_gym.envs.players import BuildAcross, Opponent
from aces_gym.errors import InputError
from aces_gym.files.redaction import without_home, without_secrets
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import RELEASE, SCRIPTED, check_choice, check_label

_KEYS = ("agent", "label", "args", "env", "wrap", "normalize", "sees", "model")


class AgentOpponent(Opponent):
    """An opponent from what the user has ``given``: a name, a path, a class, or an experiment file's entry."""

    def __init__(self, given: Any, side: Side) -> None:
        entry = dict(given) if isinstance(given, Mapping) else {"agent": given}
        for key in entry:
            check_choice(f"a key of {side}", key, _KEYS)
        agent = entry.pop("agent", None)
        agent = os.fspath(agent) if isinstance(agent, os.PathLike) else agent
        if side == "red" and agent in SCRIPTED:
            raise InputError(f"{agent} is a script, and takes no other keys; write it as red={agent!r}")
        is_code = isinstance(agent, type) or inspect.isfunction(agent)
        if not is_code and not (isinstance(agent, str) and ("." in agent or ":" in agent)):
            check_choice(side, agent, (*(SCRIPTED if side == "red" else ()), *built_in(side)))
        self.label = check_label(str(entry.pop("label", agent if isinstance(agent, str) else agent.__name__)))
        self._agent, self._options, self._folder, self.side = agent, entry, Path.cwd(), side
        self.given, self.has_code = given, has_code(agent, entry)
        self._load()

    def _load(self) -> None:
        with callers_generators_kept():
            self.factory, self.modules = self.imported(OwnGenerators(0))
        self.batched, self.lasts, self.sees_cyborg = self.factory.batched, self.factory.lasts, self.factory.sees_cyborg
        self.policies: dict[tuple[int, Rulebook], Policy] = {}  # by network and rulebook, with no agent yet
        self._loaded_from = self._sources()

    def _file(self) -> Path | None:
        """The file that holds the agent, if there is one."""
        if not isinstance(self._agent, str):
            return _existing(getattr(sys.modules.get(self._agent.__module__), "__file__", None))
        if (reference := parse_reference(self._agent)).kind != "module":
            return _existing(reference.place)
        with self.modules.active():
            return _existing(getattr(sys.modules.get(reference.place), "__file__", None))

    def _sources(self) -> list[str]:
        """What ``renewed`` compares. A file's checksum is worked out only once for each time that it is saved."""
        files = (self._file(), _existing(self._options.get("normalize")))
        return [repr(self._options), *(checksum(file.absolute()) for file in files if file)]

    def renewed(self, number: int) -> "AgentOpponent":
        """Itself or, if its file has been saved anew, that agent with this ``number`` in its label."""
        if self._sources() == self._loaded_from:
            return self
        fresh = AgentOpponent(self.given, self.side)
        fresh.label = check_label(f"{fresh.label} #{number}")
        return fresh

    def __getstate__(self) -> dict[str, Any]:
        """What was loaded may not survive pickling, so it is loaded again."""
        return vars(self) | dict.fromkeys(("factory", "modules", "policies"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load()

    def imported(self, generators: OwnGenerators) -> tuple[AgentFactory, OwnModules]:
        modules = OwnModules(import_path(self._agent, self._options, self._folder))
        try:
            with generators.active(), modules.active():
                return load_agent(self._agent, **self._options, side=self.side, root=self._folder), modules
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            self._fail(InputError, f"the agent can't be loaded: {describe(error)}", error)

    @property
    def description(self) -> str:
        """Its label and, unless that says it all, a checksum of its name, its arguments and the file that it is in."""
        agent = self._agent
        if agent == self.label and self.label in BUILT_IN and not self._options:
            return self.label
        name = agent if isinstance(agent, str) else agent.__qualname__
        if isinstance(agent, str) and parse_reference(agent).kind == "policy":
            name = ""  # it is the same wherever it lies
        content = file.read_bytes() if (file := self._file()) else b""
        options = {key: getattr(value, "__qualname__", value) for key, value in self._options.items()}
        digest = hashlib.sha256(repr((name, options)).encode() + content).hexdigest()
        return f"{without_home(self.label)} sha256:{digest[:16]}"

    @property
    def given_code(self) -> tuple[Any, ...]:
        """The class and the functions that it was given as such, and not by name."""
        return tuple(filter(callable, (self._agent, *map(self._options.get, ("wrap", "model")))))

    def check(self, scenario: Scenario) -> None:
        self.policy_for(scenario, RELEASE)

    def policy_for(self, scenario: Scenario, rulebook: Rulebook) -> Policy:
        if (key := (id(scenario), rulebook)) not in self.policies:  # it keeps the scenario, so no other gets its id
            with self.named(), seeded_generators(0), self.modules.active():
                self.policies[key] = Policy(self.factory, Game(scenario, rulebook=rulebook), self.side)
        return self.policies[key]

    def new_agent(self) -> "OpponentAgent":
        return OpponentAgent(self)

    def across(self, scenarios: Sequence[Scenario], rulebook: Rulebook) -> BuildAcross | None:
        self.check(scenarios[0])
        with self.named():
            return self.factory.across(scenarios, rulebook) if self.factory.across else None

    @contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except (AgentError, InputError) as error:
            self._fail(type(error), str(error), error.__cause__)

    def _fail(self, kind: type[Exception], reason: str, cause: BaseException | None) -> NoReturn:
        """Python prints an error's cause too, so one that shows a secret becomes a note without it."""
        failure = kind(f"{self.side} ({self.label}): {without_secrets(reason)}")
        trace = "".join(traceback.format_exception(cause)) if cause else ""
        if without_secrets(trace) == trace:
            raise failure from cause
        failure.add_note(without_secrets(trace))
        raise failure from None


class OpponentAgent:
    """An opponent at play. One that ``lasts`` is seeded, imported and built once, as in a study's trial."""

    def __init__(self, opponent: AgentOpponent) -> None:
        self._opponent, self._modules = opponent, opponent.modules
        self._policy: Any = None
        self._generators: OwnGenerators | None = None

    def begin(self, scenario: Scenario, rulebook: Rulebook, rngs: Sequence[np.random.Generator], seed: int) -> None:
        opponent = self._opponent
        checked = opponent.policy_for(scenario, rulebook)
        if self._policy is None:
            self._generators = OwnGenerators(seed) if opponent.has_code else None
            if opponent.lasts and self._generators:
                factory, self._modules = opponent.imported(self._generators)
                self._policy = Policy(factory, checked.game, opponent.side)
            else:
                self._policy = copy.copy(checked)
        if opponent.lasts:
            self._policy.move_to(checked.game)
            with self._running():
                self._policy.prepare()
        if opponent.sees_cyborg:  # so that a seed repeats its episode, as it does in CybORG
            self._generators = OwnGenerators(seed)
        with self._running():
            self._policy.begin(rngs)

    def tell(self, event: Event) -> None:
        if isinstance(event, Reseeded) and self._generators:
            self._generators = OwnGenerators(opponent_seed(event.seed, self._opponent.side))
        if self._opponent.sees_cyborg:
            with self._running():
                self._policy.tell(event)

    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        with self._running():
            return self._policy.act(observations)

    def end(self) -> None:
        with self._running():
            self._policy.end()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        try:
            vars(twin).update(copy.deepcopy(vars(self), memo | {id(self._modules): self._modules}))
        except Exception as error:
            raise InputError(f"{self._opponent.label} is built once, and can't be copied: {error}") from error
        return twin

    def __getstate__(self) -> tuple[AgentOpponent, bytes]:
        with self._modules.active():  # where pickle looks for its classes
            return self._opponent, cloudpickle.dumps((self._policy, self._generators))

    def __setstate__(self, state: tuple[AgentOpponent, bytes]) -> None:
        self._opponent, self._modules = state[0], state[0].modules
        with self._modules.active():
            self._policy, self._generators = pickle.loads(state[1])

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._opponent.named():
            if self._generators:
                with self._generators.active(), self._modules.active():
                    yield
            else:
                yield


def _existing(name: Any) -> Path | None:
    return Path(name) if name and Path(name).is_file() else None
