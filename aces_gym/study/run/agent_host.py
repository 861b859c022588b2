"""What holds a user's agent for one trial: in a study, the inside of a fresh process."""

import mmap
import os
import random
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.libraries import is_library
from aces_gym.agents.loading import FOLDER_VARIABLE, import_path, package_folder
from aces_gym.agents.policy import AgentError, Counters, Notes, describe
from aces_gym.agents.process.files import Bundle, checksum
from aces_gym.challenge import Challenge
from aces_gym.envs.events import Begun
from aces_gym.envs.generators import TorchSeeder, generator_states, global_seeds
from aces_gym.errors import AcesGymError, InputError
from aces_gym.scenario.settings import GameSettings

# Slow to import, and safe to fork after that. They draw no random numbers as they are imported.
LIBRARIES = ("torch", "torch._dynamo", "stable_baselines3", "sb3_contrib", "openai", "aces_gym.agents.cyborg.loop")
_preloaded: set[str] = set()  # modules, by the server


class StartOver(AcesGymError):
    """The trial must be played from its start, in a fresh process."""


class SharedDraws(AcesGymError):
    """A batch has drawn from a global generator, so its episodes would depend on its size."""


class Shadowed(AcesGymError):
    """The agent has a module of its own by the name of one that the server has preloaded."""


class Traits(NamedTuple):
    """What the parent must know of a loaded agent."""

    batched: bool
    sees_cyborg: bool
    shown: Mapping[str, Any]
    played_as: str


def preload(libraries: Sequence[str], engine_of: Challenge | None) -> None:
    before = set(sys.modules)
    with suppress(Exception):  # the agent's own import will tell
        for name in libraries:
            import_module(name)
    _preloaded.update(sys.modules.keys() - before)
    if engine_of:
        settings: Any = engine_of.settings
        engine_of.move_env(engine_of.network, settings()).reset()


class AgentHost:
    """Loads an agent and plays it. ``actions`` gets the moves of ``play`` as they are chosen."""

    def __init__(self, challenge: Challenge, bundle: Bundle, actions: NDArray[np.int16], root: Path = Path()) -> None:
        spec, given = bundle.spec, {"agent": bundle.spec.agent, **bundle.spec.options, **bundle.objects}
        self._challenge, self._side, self._root = challenge, spec.side, bundle.root
        steps = challenge.settings.declared()["steps"].most
        self._actions = actions[: steps * challenge.move_size].reshape(steps, *challenge.move_shape)
        try:
            self._factory = challenge.load_agent(given.pop("agent"), **given, side=spec.side, root=root)
        except (Exception, SystemExit) as error:
            raise self._failure(f"the agent can't be loaded: {describe(error)}", error) from None

    def move_to(self, network: Any, rulebook: Any) -> Traits:
        factory, self._network = self._factory, network
        try:
            self._policy = self._challenge.policy(factory, network, rulebook, self._side)
        except AgentError as error:
            raise self._failure(str(error), error.__cause__) from None
        return Traits(factory.batched, factory.sees_cyborg, factory.shown, factory.played_as)

    def make_env(self, settings: GameSettings) -> None:
        self._env, self._settings = self._challenge.move_env(self._network, settings, **self._factory.shown), settings
        self._env.reset(seed=0)  # which loads the rest of the engine

    def call(self, method: str, *args: Any) -> Any:
        """Call a method of the agent's ``Policy``. Raises SharedDraws if a batch moves a global generator."""
        if method == "begin":
            self._states = generator_states() if len(args[0]) > 1 else None
        try:
            result = getattr(self._policy, method)(*args)
        except AgentError as error:
            raise self._failure(str(error), error.__cause__) from None
        if self._states and self._states != generator_states():
            raise SharedDraws
        return result

    def take_notes(self) -> dict[int, Notes]:
        return self._policy.take_notes()

    def play(self, seed: int, agent_seed: int) -> tuple[Counters, dict[int, Notes]]:
        """The plain loop, for one episode against a script. The parent reads the actions, and scores them itself."""
        policy, env = self._policy, self._env
        observation, _ = env.reset(seed=seed)
        try:
            policy.begin([agent_seed])
            if policy.sees_cyborg:
                policy.tell(Begun(self._settings, seed))
            for step in range(self._settings.length):
                self._actions[step] = action = policy.choose(observation)
                observation = env.step(action)[0]
            return policy.end()[0], policy.take_notes()
        except AgentError as error:
            raise self._failure(str(error), error.__cause__) from None

    def _failure(self, reason: str, cause: BaseException | None) -> AgentError:
        """The error for the parent: its paths are relative to the root, and its traceback is a note, which pickles."""
        holds_home = os.path.expanduser("~").startswith(str(self._root))  # noqa: PTH111 (that becomes "~" later)
        failure = AgentError(reason if holds_home else reason.replace(f"{self._root}/", ""))
        if cause and not isinstance(cause, InputError):
            failure.add_note("".join(traceback.format_exception(cause)))
        return failure


class ProcessHost(AgentHost):
    """Holds the agent in its process. It seeds the global generators first, so the agent's own seeding wins."""

    def __init__(self, challenge: Challenge, bundle: Bundle, seed: int, actions_file: int) -> None:
        spec = bundle.spec
        folders = list(dict.fromkeys([*import_path(spec.agent, spec.options, bundle.root), bundle.root]))
        stems = {path.stem for folder in folders for path in folder.glob("*")}
        if any(PathFinder.find_spec(name, list(map(str, folders))) for name in stems & _preloaded):
            raise Shadowed
        os.chdir(bundle.root)
        sys.path[:0] = map(str, folders)
        package = package_folder(folders[0] / "agent.py") if ".py:" in (spec.model or spec.agent) else bundle.root
        os.environ[FOLDER_VARIABLE] = str(package)
        self._known_modules = set(sys.modules)
        python, numpy, torch = global_seeds(seed)
        random.seed(python)
        np.random.seed(numpy)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(torch)
        sys.meta_path.insert(0, TorchSeeder(torch))
        super().__init__(challenge, bundle, np.frombuffer(mmap.mmap(actions_file, 0), np.int16))

    def imports(self) -> tuple[dict[str, str], list[str]]:
        """The SHA-256 of each module of its own, and the ``LIBRARIES`` that it uses."""
        new = sorted(sys.modules.keys() - self._known_modules)
        files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in new}
        own = {name: Path(file) for name, file in files.items() if isinstance(file, str) and not is_library(file)}
        sources = {name: checksum(file) for name, file in own.items() if file.is_file()}
        return sources, [name for name in LIBRARIES if name in sys.modules and name not in sources]
