"""The CybORG object that a user's wrapper is given."""

import inspect
from collections.abc import Callable, Iterator, MutableSet
from types import FrameType
from typing import Any, NamedTuple

from aces_gym.engines.cyborg.binding import Results
from aces_gym.engines.cyborg.official import CybORG, classes
from aces_gym.engines.cyborg.twin import Twin

# Two stock wrappers look at red whichever side they serve: one notes red's scans, and one its actions at the start.
_NOTES_SCANS = vars(classes()["TrueTableWrapper"])["_update_scanned"]
_LISTS_ACTIONS = vars(classes()["EnumActionWrapper"])["__init__"]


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
        if frame := _call_of(_NOTES_SCANS):
            wrapper = frame.f_locals["self"]
            if not isinstance(wrapper.scanned_ips, _WatchedSet):
                wrapper.scanned_ips = _WatchedSet(self._note_read, wrapper.scanned_ips)
        elif self._twin.steps_taken or not _call_of(_LISTS_ACTIONS):
            self._twin.true_state_reads += 1


def _call_of(stock: Any) -> FrameType | None:
    """The running call of this function, or of its unedited twin in a copy of CybORG. A name alone proves nothing."""
    frame, wanted = inspect.currentframe(), stock.__code__
    while frame and not (
        frame.f_code.co_name == wanted.co_name
        and all(getattr(frame.f_code, part) == getattr(wanted, part) for part in ("co_code", "co_names", "co_consts"))
    ):
        frame = frame.f_back
    return frame


class _WatchedSet(MutableSet[Any]):
    """The addresses that red has scanned. Adding to it reads nothing."""

    def __init__(self, note_read: Callable[[], None], items: set[Any]) -> None:
        self._note_read, self._items = note_read, set(items)

    @classmethod
    def _from_iterable(cls, items: Any) -> Any:
        return set(items)

    def add(self, value: Any) -> None:
        self._items.add(value)

    def discard(self, value: Any) -> None:
        self._items.discard(value)

    def __contains__(self, value: object) -> bool:
        return value in self._read()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return repr(self._read())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._read(), name)  # such as `copy` and `union`

    def __reduce__(self) -> Any:
        return set, (self._read(),)

    def _read(self) -> set[Any]:
        self._note_read()
        return self._items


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
