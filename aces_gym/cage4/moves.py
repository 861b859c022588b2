"""The team's moves, as studies play and store them: a row of five actions and a row of five messages."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.config import Config
from aces_gym.cage4.core import Core
from aces_gym.cage4.inputs import checked_bits
from aces_gym.cage4.scenario import AGENTS, MESSAGE_BITS, Settings
from aces_gym.cage4.team import Cage4Env
from aces_gym.engines import ENGINES
from aces_gym.envs.core import row_of
from aces_gym.errors import InputError, UnsupportedError
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_choice

MOVE_SHAPE = (2, len(AGENTS))
ACTION, MESSAGE = range(2)  # its rows. A message is a number whose highest bit is the first
_BITS = np.unpackbits(np.arange(1 << MESSAGE_BITS, dtype=np.uint8)[:, None], axis=1).view(np.int8)
_PLACES = 1 << np.arange(MESSAGE_BITS)[::-1]


def message_numbers(bits: Any, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Turn messages of this ``shape``, with a last axis of bits, into numbers. Raises InputError for any others."""
    return checked_bits("a message", bits, (*shape, MESSAGE_BITS)) @ _PLACES


def _check_engine(engine: str) -> None:
    check_choice("engine", engine, ENGINES)
    if engine == "cyborg":
        raise UnsupportedError("cage4 plays only on the fast engine, since its official source is no dependency")


def _play(core: Core, moves: NDArray[Any]) -> NDArray[np.float64]:
    """Step the core with a move for each game."""
    actions, messages = moves[:, ACTION].astype(np.int64), moves[:, MESSAGE]
    if min(moves.min(), (core.layout.action_counts - actions).min() - 1) < 0 or messages.max() >= len(_BITS):
        raise InputError("a stored action or message is out of range")
    return core.step(actions, _BITS[messages])[0]


class MoveEnv(Cage4Env):
    """One game that takes moves, shows each agent its own observation, and has the score of the challenge."""

    def __init__(self, engine: str = "auto", **keywords: Any) -> None:
        _check_engine(engine)
        super().__init__(**keywords)

    @property
    def score(self) -> Any:
        return self.challenge_scores()[0].tolist()

    def masks_by_agent(self) -> dict[str, NDArray[np.bool_]]:
        return self._core.layout.split_masks(self.action_masks())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        return self.split(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        core = self._running_core()
        reward = _play(core, action[None]).item()
        return self.split(row_of(core.observe(), 0)), reward, False, core.ended is not None, {}


class MoveRoute:
    """CAGE-4's ``BareRoute``. It keeps its batches from one call to the next."""

    engine, batch_size = "fast", 256  # about 90 MB

    def __init__(self, engine: str) -> None:
        _check_engine(engine)
        self._make = lru_cache(2)(lambda count, **shown: Core(Config(num_envs=count, threads=1, **shown)))

    def warm_up(self) -> None:
        self.reset(Settings(), [0], {})
        self.play(np.zeros((1, *MOVE_SHAPE), np.int64))

    def reset(self, settings: Any, seeds: Sequence[int], shown: Mapping[str, Any]) -> dict[Side, Any]:
        self.core: Core = self._make(len(seeds), **shown)
        self.core.reset(range(len(seeds)), seeds, vars(settings))
        return self._views()

    def play(self, moves: NDArray[Any]) -> None:
        """Take a step, and show nobody anything."""
        _play(self.core, moves)

    def step(self, actions: Mapping[Side, Any]) -> tuple[dict[Side, Any], dict[int, str]]:
        self.play(actions["blue"])
        return self._views(), {}

    def end(self) -> list[list[float]]:
        return self.core.challenge_scores().tolist()

    def _views(self) -> dict[Side, Any]:
        return {"blue": self.core.layout.split(self.core.observe())}
