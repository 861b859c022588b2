"""The CybORG object that a user's wrapper is given."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from aces_gym.engines.cyborg.binding import Results
from aces_gym.engines.cyborg.official import CybORG
from aces_gym.engines.cyborg.twin import Twin

# Stock wrappers look at red here, whichever side they serve, and pass nothing of it on.
_STOCK_CALLERS = ("TrueTableWrapper._update_scanned", "EnumActionWrapper.__init__")


class Step(NamedTuple):
    agent: str | None
    action: Any


class Handle(CybORG):
    """It moves no game itself: it passes each ``Step``, and None for a reset, to ``ask``."""

    def __init__(self, twin: Twin, ask: Callable[[Step | None], None]) -> None:
        self._twin, self.ask = twin, ask
        self.env = "sim"

    @property
    def environment_controller(self) -> Any:
        self._note_read()
        return self._twin.controller

    @property
    def scenario_file(self) -> Any:
        return self._twin.main.scenario_file

    def step(self, agent: str | None = None, action: Any = None, skip_valid_action_check: bool = False) -> Any:
        self.ask(Step(agent, action))
        if agent is None:
            return _Watched(self._note_read, self._twin.main.get_agent_state("True"), done=False)
        return self._results(agent, stepped=True)

    def reset(self, agent: str | None = None) -> Any:
        self.ask(None)
        if agent is None:
            return _Watched(self._note_read, self._twin.controller.init_state)
        return self._results(agent, stepped=False)

    def get_observation(self, agent: str) -> Any:
        return self._as(agent).get_observation(agent)

    def get_action_space(self, agent: str) -> Any:
        return self._as(agent).get_action_space(agent)

    def get_last_action(self, agent: str) -> Any:
        return self._as(agent).get_last_action(agent)

    def get_agent_state(self, agent_name: str) -> Any:
        return self._as(agent_name).get_agent_state(agent_name)

    def get_true_state(self, info: dict[str, Any]) -> Any:
        return self._as("True").get_true_state(info)

    def get_reward_breakdown(self, agent: str) -> Any:
        """It names each host on which red is privileged."""
        return self._as("True").get_reward_breakdown(agent)

    def get_ip_map(self) -> Any:
        """Blue knows the addresses from the start, and red has to find them."""
        return self._as("Blue").get_ip_map()

    def get_rewards(self) -> Any:
        return self._twin.main.get_rewards()

    def shutdown(self, **keywords: Any) -> None:
        """A simulation has nothing to shut down."""

    def _results(self, agent: str, stepped: bool) -> Any:
        self._as(agent)
        return self._twin.results(agent, stepped)

    def _as(self, agent: str) -> Any:
        """CybORG, for a call that gives what ``agent`` knows."""
        if agent != self._twin.name:
            self._note_read()
        return self._twin.main

    def _note_read(self) -> None:
        frame = inspect.currentframe()
        while frame and frame.f_code.co_qualname not in _STOCK_CALLERS:
            frame = frame.f_back
        self._twin.true_state_reads += frame is None


class _Watched(Results):
    """For a call that names no agent. Its observation is the true state, which many callers never look at."""

    __slots__ = ("_note_read",)

    def __init__(self, note_read: Callable[[], None], observation: Any, done: bool | None = None) -> None:
        super().__init__(observation, done)
        self._note_read = note_read

    def __getattribute__(self, name: str) -> Any:
        if name == "observation":
            self._note_read()
        return super().__getattribute__(name)
