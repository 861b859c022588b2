"""The Gymnasium env."""

import operator
from typing import Any, ClassVar, get_args

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.arena import Arena
from aces_gym.envs.episode import Episode, Score, TerminalReason, Truth
from aces_gym.envs.game import BITS_PER_HOST, Game, PortableObservation
from aces_gym.errors import EpisodeError, InputError, SimulationError
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.settings import RedPolicy, Rules, check_choice


class Cage2Env(gym.Env[NDArray[np.int8], Any]):
    """Defend a small company network against a scripted attacker: CAGE Challenge 2, as CybORG plays it.

    ## Actions
    ``Discrete(145)``, in the challenge's order: sleep, monitor, and then analyse, remove, eight decoys and restore,
    each on 13 hosts. ``game.actions`` names them and ``game.action_index("restore enterprise0")`` finds one.

    ## Observations
    ``MultiBinary(52)``: four bits for each host of ``game.hosts``. The first two are this step's activity (00 none,
    10 scan, 11 exploit), the others the known compromise (00 no, 10 unknown, 01 user, 11 privileged). ``project``
    names them.

    ## Rewards
    Never positive. Each step costs 0.1 for each user or operational host and 1 for each server on which red is root
    or SYSTEM, 10 while the operational service is stopped, and 1 for a restore. ``score`` has the sum and its parts.

    ## Episode end
    ``truncated`` after exactly ``steps`` steps; never ``terminated``. Where CybORG itself would crash, which takes
    an edited scenario, ``step`` raises ``SimulationError`` and the episode is over.

    ## Seeds and info
    ``reset(seed=s)`` gives CybORG's episode after ``random.seed(s)``. A reset without a seed derives one, so that
    every episode can be replayed alone. ``episode`` and the reset's ``info["aces"]`` identify the episode. The reset
    options ``red``, ``steps``, ``green`` and ``red_delay`` hold from then on; ``episode_id`` and ``continue_stream``
    hold for one reset.

    ## Arguments
    - ``scenario``: the network. ``gym.make`` also takes ``"cage2"`` and the path of a CybORG or SDL file.
    - ``red``: ``"b_line"``, ``"meander"`` or ``"sleep"``; it does nothing for the first ``red_delay`` steps.
    - ``green``: whether ordinary users add harmless scans.
    - ``rules``: ``"release"`` (CybORG 2.1) or ``"leaderboard"`` (as it was when the challenge was scored).
    - ``engine``: ``"fast"``, ``"cyborg"``, or ``"auto"`` for the fast one where it is exact. See ``engine_name``.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        scenario: Scenario = CAGE2,
        *,
        red: RedPolicy = "b_line",
        steps: int = 100,
        green: bool = False,
        rules: Rules = "release",
        red_delay: int = 0,
        engine: str = "auto",
        render_mode: str | None = None,
    ) -> None:
        self.render_mode = render_mode
        self.game = Game(scenario)
        self.action_space = gym.spaces.Discrete(len(self.game.actions))
        self.observation_space = gym.spaces.MultiBinary(BITS_PER_HOST * len(self.game.hosts))
        self._arena = Arena(scenario, Settings(red, steps, green, rules, red_delay), engine, count=1)
        self._action = np.zeros(1, np.int64)
        self._running = False

    @property
    def engine_name(self) -> str:
        return self._arena.engine.name

    @property
    def episode(self) -> Episode:
        return self._arena.episode(0)

    @property
    def score(self) -> Score:
        return Score(*self._arena.scores()[0].tolist())

    def project(self, observation: ArrayLike) -> PortableObservation:
        return self.game.project(observation)

    def truth(self) -> Truth:
        """The hidden state of each host, and red's last action."""
        return self._arena.truth(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int8], dict[str, Any]]:
        self._arena.reset([0], [seed], options or {})
        super().reset(seed=None if seed is None else int(seed))
        self._running = True
        return self._arena.engine.observations()[0], {"aces": self.episode.as_info()}

    def step(self, action: Any) -> tuple[NDArray[np.int8], float, bool, bool, dict[str, Any]]:
        self._check_running()
        self._action[0] = checked_action(action, len(self.game.actions))
        engine = self._arena.engine
        rewards, ends, crashed = engine.step(self._action)
        truncated = ends.item()
        self._running = not truncated
        if crashed:
            crashes = self._arena.crashes()
            raise SimulationError(crashes[0], crashes)
        return engine.observations()[0], rewards.item(), False, truncated, {}

    def terminate(self, reason: TerminalReason = "interrupted") -> None:
        """End the running episode early."""
        check_choice("reason", reason, get_args(TerminalReason))
        self._check_running()
        self._arena.terminate(0, reason)
        self._running = False

    def _check_running(self) -> None:
        if not self._running:
            raise EpisodeError("no episode is running; call reset first")


def checked_action(action: Any, count: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < count or isinstance(action, bool):
        raise InputError(f"an action is a whole number from 0 to {count - 1}, not {action!r:.60}")
    return index
