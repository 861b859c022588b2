"""A user's agent, seen from outside its ``AgentHost``. That is in a process of its own, or in this one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.policy import AgentError, Notes
from aces_gym.agents.process.files import Bundle
from aces_gym.challenge import Challenge
from aces_gym.envs.generators import OwnGenerators, callers_generators_kept
from aces_gym.errors import SimulationError
from aces_gym.files.redaction import public_reason
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.results.rows import Outcome
from aces_gym.study.run.agent_host import AgentHost

LOADING_SECONDS = 60  # on top of the time limit, for starting Python and importing
MOST_NUMBERS = 1 << 15  # in the moves of one episode
ShowTraceback = Callable[[str, str], None]  # takes an agent's key and the text


class HostedAgent(ABC):
    """Has the methods of ``Policy``, for one side's agents in turn. Each trial lies between ``open`` and ``finish``."""

    def __init__(self, engine: str, show_traceback: ShowTraceback, actions: NDArray[np.int16]) -> None:
        self._engine, self._show_traceback = engine, show_traceback
        self._actions = actions  # those of ``play``, and then -1
        self.tell, self.act, self.end = (partial(self._call, "call", method) for method in ("tell", "act", "end"))

    def open(self, challenge: Challenge, bundle: Bundle, seed: int, starts_over: bool) -> None:
        """Load the agent. If its process ends, a trial that ``starts_over`` gets StartOver, and any other AgentLost."""
        self._bundle, self._starts_over, self.sources = bundle, starts_over, dict[str, str]()
        self._challenge, self.batched, self._has_env = challenge, False, False
        self._load(seed)

    def move_to(self, network: Any, rulebook: Any) -> None:
        self._game = network, rulebook
        traits = self._call("move_to", network, rulebook, extra=LOADING_SECONDS)
        self.batched, self.sees_cyborg, self.shown, self.played_as = traits

    def begin(self, seeds: Sequence[int]) -> None:
        self._revive(seeds[0])
        self._call("call", "begin", list(seeds))

    def take_notes(self) -> dict[int, Notes]:
        with suppress(AgentError):
            return {} if self._is_lost else self._call("take_notes")
        return {}

    def play(self, settings: GameSettings, seed: int, agent_seed: int) -> tuple[Outcome, Exception | None]:
        """Play a whole episode against a script, with no message for each step. The outcome has no score yet."""
        numbers, failure = self._actions[: settings.length * self._challenge.move_size], None
        numbers[:] = -1
        actions = numbers.reshape(-1, *self._challenge.move_shape)
        try:
            self._revive(agent_seed)
            if not self._has_env:
                self._call("make_env", settings, extra=LOADING_SECONDS)
                self._has_env = True
            counters, notes = self._call("play", seed, agent_seed, progress=lambda: int((numbers >= 0).sum()))
            outcome = Outcome({"blue": actions.copy()}, counters=counters)
        except (AgentError, SimulationError) as error:
            played = actions[: (numbers >= 0).sum() // self._challenge.move_size].copy()
            outcome, failure = Outcome({"blue": played}, error=public_reason(str(error))), error
            notes = self.take_notes()
        if notes:
            outcome.notes["blue"] = notes[0]
        return outcome, failure

    def plays_by_itself(self, engine: str, alone: bool = False) -> bool:
        """Whether a message for each step would cost more than playing each episode twice."""
        return engine == "fast" and (alone or not self.batched) and not self._bundle.spec.sees

    @abstractmethod
    def finish(self) -> None:
        """End the trial."""

    @property
    @abstractmethod
    def _is_lost(self) -> bool: ...

    @abstractmethod
    def _load(self, seed: int) -> None: ...

    @abstractmethod
    def _ask(self, method: str, args: tuple[Any, ...], extra: float, progress: Callable[[], int]) -> Any:
        """Call a method of the host. It has ``extra`` seconds, and its time begins anew with any ``progress``."""

    def _revive(self, seed: int) -> None:
        if self._is_lost:
            self._has_env = False
            self._load(seed)
            self.move_to(*self._game)

    def _call(self, method: str, *args: Any, extra: float = 0, progress: Callable[[], int] = lambda: 0) -> Any:
        try:
            return self._ask(method, args, extra, progress)
        except AgentError as error:
            for traceback in getattr(error, "__notes__", ()):
                self._show_traceback(self._bundle.spec.key, traceback)
            raise


class LocalAgent(HostedAgent):
    """For a class that ``evaluate`` was given. It has global generators of its own, as it would in a process."""

    _is_lost = False

    def __init__(self, engine: str, show_traceback: ShowTraceback) -> None:
        super().__init__(engine, show_traceback, np.zeros(MOST_NUMBERS, np.int16))
        self._trial = ExitStack()

    def finish(self) -> None:
        self._trial.close()

    def _load(self, seed: int) -> None:
        self._trial.enter_context(callers_generators_kept())
        self._generators = OwnGenerators(seed)
        with self._generators.active():
            self._host = AgentHost(self._challenge, self._bundle, self._actions, self._bundle.root)

    def _ask(self, method: str, args: tuple[Any, ...], extra: float, progress: Callable[[], int]) -> Any:
        with self._generators.active():
            return getattr(self._host, method)(*args)
