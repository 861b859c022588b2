"""A model behind the user's Gymnasium wrappers. They wrap a stand-in for the env, which knows what any agent knows."""

import weakref
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import NDArray

from aces_gym.agents.pausing import Pauses
from aces_gym.envs import Game
from aces_gym.envs.core import row_of
from aces_gym.envs.features.memory import MEMORIES
from aces_gym.envs.generators import global_seeds, seeded_generators
from aces_gym.envs.single import checked_action
from aces_gym.envs.spaces import spaces_for, with_masks
from aces_gym.errors import InputError
from aces_gym.scenario import Settings

Wrap = Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]
Bits = NDArray[np.int8]


class WrappedAgent:
    """Plays a model's usual loop through its wrappers. The loop pauses in each step, until ``act`` resumes it."""

    def __init__(
        self, game: Game, options: Mapping[str, Any], wrap: Wrap, masked: bool, choose: Callable[..., Any], seed: int
    ) -> None:
        reset_seed = int(np.random.RandomState(global_seeds(seed)[1]).randint(2**31))  # for wrappers that draw
        pauses = Pauses("the env")
        env = self.env = _wrapped(wrap, _StandIn(game, options, pauses.pause))

        def play() -> None:
            observation, state = env.reset(seed=reset_seed)[0], None
            while True:
                action, state = choose(observation, env.get_wrapper_attr("action_masks")() if masked else 0, state)
                observation = env.step(np.asarray(action)[()])[0]

        self._loop, self._has_started = pauses.run(play), False
        weakref.finalize(self, self._loop.close)  # this also ends the thread before Python exits

    def act(self, observation: Bits) -> int:
        if not self._has_started:
            self._has_started = True
            next(self._loop)  # as far as the reset, which waits for the first observation
        return self._loop.send(observation)


def check_blind_to_rewards(game: Game, options: Mapping[str, Any], wrap: Wrap) -> None:
    """Refuse wrappers whose observations depend on the reward. It would tell where red is, so no agent gets it."""

    def shown(reward: float) -> list[Any]:
        quiet = np.zeros(game.observation_size_of(options["side"]), np.int8)
        with seeded_generators(0):
            env = _wrapped(wrap, _StandIn(game, options, lambda _: quiet, reward))
            env.action_space.seed(0)
            env.reset(seed=0)
            return [deepcopy(env.step(env.action_space.sample())[0]) for _ in range(3)]

    if data_equivalence(shown(0), shown(0)) and not data_equivalence(shown(0), shown(-11)):
        raise InputError("wrap puts rewards into the observation, and no agent in a study is told its rewards")


def _wrapped(wrap: Wrap, stand_in: "_StandIn") -> gym.Env[Any, Any]:
    env = inner = wrap(stand_in)
    while isinstance(inner, gym.Wrapper):
        if isinstance(inner, gym.wrappers.NormalizeObservation) and inner.update_running_mean:
            raise InputError(
                "wrap has a NormalizeObservation that would start from nothing; "
                "give it the obs_rms from training, and set its update_running_mean to False"
            )
        inner = inner.env
    if not isinstance(env, gym.Env):
        raise InputError(f"wrap must take a Gymnasium env and give one, not {type(env).__name__}")
    return env


class _StandIn(gym.Env[Any, Any]):
    """The env that the wrappers see. ``exchange`` takes an action, or None at a reset, and returns the next bits."""

    def __init__(
        self, game: Game, options: Mapping[str, Any], exchange: Callable[[int | None], Bits], reward: float = 0.0
    ) -> None:
        self._exchange, self._reward = exchange, reward
        side, self._is_masked = options["side"], options.get("space") == "masked"
        self._memory = MEMORIES[side](game, 1, options["observation"], options["actions"], options.get("slots"))
        self.slots = self._memory.slots
        self.game = Game(game.scenario, self.slots, game.rulebook)
        self.observation_space, self.action_space = spaces_for(self._memory.features, dict(options))
        name = "aces_gym/Cage2Red-v0" if side == "red" else "aces_gym/Cage2-v0"
        self.spec = EnvSpec(name, max_episode_steps=options.get("steps", Settings().steps))
        self._bits: Bits | None = None
        self._has_stepped = False

    @property
    def action_names(self) -> tuple[str, ...]:
        return self._memory.action_names

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if self._has_stepped:
            raise InputError("wrap resets the env in the middle of an episode")
        super().reset(seed=seed)
        if self._bits is None:
            self._bits = self._exchange(None)
        return self._observe(self._bits), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        played = self._memory.translate(np.array([checked_action(action, self._memory.features.action_count)]))
        bits = self._exchange(int(played[0]))
        self._has_stepped = True
        self._memory.record(played, bits[None])
        return self._observe(bits), self._reward, False, False, {}

    def action_masks(self) -> NDArray[np.bool_]:
        return self._memory.masks()[0]

    def project(self, observation: Any) -> Any:
        return self._memory.features.project(self.game, observation)

    def _observe(self, bits: Bits) -> Any:
        observation = row_of(self._memory.observe(bits[None]), 0)
        if self._is_masked:
            return with_masks(observation, self.action_masks())
        return observation if isinstance(observation, dict) else observation.astype(self.observation_space.dtype)
