"""The inside of a user's agent's process. It gets observations and its own seeds, and never the game's."""

import gc
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from aces_gym.agents.loading import load_agent, parse_reference
from aces_gym.agents.policy import AgentError, Counters, Policy, describe
from aces_gym.envs import Game
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.study.agent_copy import AgentCopy
from aces_gym.study.agent_files import FILES_HINT, Bundle, installed_digest
from aces_gym.study.global_generators import GlobalGenerators
from aces_gym.study.redaction import without_secrets

_ONE_AT_A_TIME = (
    "draws from a global random generator, so it plays one episode at a time, which is slow. "
    "To play in batches, draw from each episode's own generator, and build networks on import."
)


class AgentHost:
    def __init__(self, scratch: str) -> None:
        self._root = Path(scratch).resolve()
        self._generators = GlobalGenerators()
        self._has_shown_traceback = self._has_shown_note = False
        self._policy: Any = None
        self._libraries = set(sys.modules)
        gc.freeze()

    def install(self, bundle: Bundle, scenario: Scenario) -> None:
        self._spec, self._scenario = bundle.spec, scenario
        self._reference = parse_reference(bundle.spec.agent)
        self._copy = AgentCopy(self._root, bundle)
        self._home = self._copy.home
        sys.path.insert(0, str(self._home))
        if self._reference.kind == "file":
            sys.path.insert(0, str((self._home / self._reference.place).parent.resolve()))

    def load(self) -> bool:
        """Import the agent afresh, so that none of its variables lasts from one episode to the next. Is it batched?

        A fork would import anew whatever a constructor imports (seconds, for a torch optimizer), and breaks CUDA.
        """
        if self._policy and self._reference.kind == "model":  # its class is ours, and keeps nothing
            return True
        self._unload()  # first, since an agent may write as it goes
        self._copy.restore()
        os.chdir(self._home)
        if self._spec.installed and installed_digest(self._reference.place) != self._spec.installed:
            raise InputError(f"the module {self._reference.place} is missing here, or is not the study's version")
        self._generators.seed(0)
        try:
            self._policy = Policy(load_agent(self._spec.agent, self._spec.args), Game(self._scenario))
        except (Exception, SystemExit) as error:
            raise self._failure(f"the agent can't be loaded: {describe(error)}", error) from None
        self._check_refusal()
        return self._policy.batched

    def begin(self, seeds: list[int]) -> None:
        self._generators.seed(seeds[0])
        self._count = len(seeds)
        self._call(self._policy.begin, seeds)
        self._generators.seed(seeds[0], stream=1)  # a library may draw numbers only the first time that it is used

    def act(self, observations: bytes) -> bytes:
        given = np.frombuffer(observations, np.int8).reshape(self._count, -1).copy()
        return self._call(self._policy.act, given).tobytes()

    def end(self) -> list[Counters]:
        return self._call(self._policy.end)

    def _call(self, method: Callable[..., Any], *args: Any) -> Any:
        try:
            result = method(*args)
        except AgentError as error:
            raise self._failure(str(error), error.__cause__) from None
        self._check_refusal()
        if self._count > 1 and self._generators.have_moved():
            if not self._has_shown_note:
                self._has_shown_note = True
                print(f"Agent {self._spec.label} {_ONE_AT_A_TIME}", file=sys.stderr)
            raise AgentError(_ONE_AT_A_TIME)  # a batch that fails is played again in that way
        return result

    def _check_refusal(self) -> None:
        if self._copy.refusal:
            raise AgentError(self._copy.refusal)

    def _failure(self, reason: str, cause: BaseException | None) -> AgentError:
        if self._copy.refusal:  # whatever the agent raised after it, this is the cause
            return AgentError(self._copy.refusal)
        if cause and not isinstance(cause, InputError) and not self._has_shown_traceback:
            self._has_shown_traceback = True
            print(without_secrets(self._portable("".join(traceback.format_exception(cause)))), file=sys.stderr)
        hint: dict[type, str] = {
            FileNotFoundError: f"; {FILES_HINT}",
            ModuleNotFoundError: "; install it, or list it under 'files:'",
        }
        return AgentError(self._portable(reason) + hint.get(type(cause), ""))

    def _portable(self, text: str) -> str:
        return text.replace(f"{self._home}/", "").replace(str(self._root), "..")

    def _unload(self) -> None:
        self._policy, known = None, len(self._libraries)
        for name in sys.modules.keys() - self._libraries:
            if self._is_the_agents(name):
                self._forget(name)
            else:
                self._libraries.add(name)
        sys.path[:] = dict.fromkeys(sys.path)  # many agents add to it on import
        gc.collect()  # a module is a cycle, and may hold weights
        if len(self._libraries) > known:
            gc.freeze()  # so that the next collection skips the libraries

    def _is_the_agents(self, name: str) -> bool:
        package = name.partition(".")[0]
        if self._spec.installed and package == self._reference.place.partition(".")[0] and package != "aces_gym":
            return True
        return str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(self._root))

    def _forget(self, name: str) -> None:
        package, _, member = name.rpartition(".")
        module = sys.modules.pop(name, None)
        if module and package in sys.modules and vars(sys.modules[package]).get(member) is module:
            delattr(sys.modules[package], member)
