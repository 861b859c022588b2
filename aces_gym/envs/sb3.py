"""The native batch as a Stable-Baselines3 ``VecEnv``."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from aces_gym.engines.seeds import SEED_BITS
from aces_gym.envs.batch import Cage2VectorEnv
from aces_gym.envs.core import row_of
from aces_gym.envs.episode import Score
from aces_gym.envs.features.core import Observations
from aces_gym.errors import InputError, SimulationError
from aces_gym.scenario.settings import check_count

_SHARED = ("render_mode", "spec", "engine_name", "scenarios", "slots")


class Cage2SB3Env(VecEnv):
    """Plays what SB3's ``DummyVecEnv`` plays over single envs in a ``Monitor``, without Python for each of them.

    ``get_attr`` and ``env_method`` answer for each sub-env as a single env would, for the names in ``_SHARED`` and
    for ``episode``, ``score``, ``truth``, ``game``, ``action_names``, ``project`` and ``action_masks``. ``batch`` is
    the Gymnasium vector env inside.
    """

    def __init__(self, batch: Cage2VectorEnv, seed: int | None = None) -> None:
        if batch.metadata["autoreset_mode"] is not AutoresetMode.NEXT_STEP:
            raise InputError("an SB3 env resets in its own way; leave autoreset_mode out")
        self.batch, self._start_time = batch, time.time()
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Gives the seeds of the next reset. With SB3's ``seed + i``, runs seeded 0 and 1 would share most games."""
        root = super().seed()[0] if seed is None else check_count("seed", seed, 0)
        children = np.random.SeedSequence(root).spawn(self.num_envs)
        self._seeds = [int(child.generate_state(1, np.uint64)[0]) >> (64 - SEED_BITS) for child in children]
        return list(self._seeds)

    def reset(self) -> Observations:
        """Sub-envs with equal options are reset together."""
        pending = np.ones(self.num_envs, bool)
        while pending.any():
            options = self._options[int(pending.argmax())]
            group = pending & [other == options for other in self._options]
            observations, _ = self.batch.reset(seed=self._seeds, options={**options, "reset_mask": group})
            pending &= ~group
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        try:
            observations, rewards, _, ends, _ = self.batch.step(self._actions)
        except SimulationError:
            self.batch.restart_ended()
            raise
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": ended} for ended in ends.tolist()]
        if ends.any():
            seconds = round(time.time() - self._start_time, 6)
            scores, lengths = self.batch.scores[ends].tolist(), self.batch.steps_taken[ends].tolist()
            for game, row, length in zip(np.flatnonzero(ends).tolist(), scores, lengths, strict=True):
                score = Score(*row)
                infos[game].update(
                    terminal_observation=row_of(observations, game),
                    score=score._asdict(),
                    episode={"r": score.total, "l": length, "t": seconds},
                )
            observations = self.batch.restart_ended()
        return observations, rewards.astype(np.float32), ends, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return self.batch.action_masks()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        games = list(self._get_indices(indices))
        if attr_name in _SHARED:
            return [getattr(self.batch, attr_name)] * len(games)
        if attr_name == "episode":
            return [self.batch.episode(game) for game in games]
        if attr_name == "game":
            return [self.batch.game_of(game) for game in games]
        if attr_name == "action_names":
            return [self.batch.action_names_of(game) for game in games]
        if attr_name == "project":
            return [partial(self.batch.project, index=game) for game in games]
        if attr_name == "score":
            return [Score(*row) for row in self.batch.scores[games].tolist()]
        if attr_name == "truth":
            return [lambda game=game: self.batch.truth(game) for game in games]
        if attr_name == "action_masks":
            return [lambda game=game: self.action_masks()[game] for game in games]
        raise AttributeError(f"a sub-env of the native batch has no attribute {attr_name!r}")

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"the native batch has no sub-envs on which to set {attr_name}; use set_options instead")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any) -> list[Any]:
        if method_name == "action_masks":  # called before every step, so all at once
            return list(self.action_masks()[list(self._get_indices(indices))])
        return [method(*args, **keywords) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # Only then does `evaluate_policy` read the `episode` info, and not rewards that a wrapper may have scaled.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        frames = self.batch.render() if self.render_mode == "rgb_array" else None
        if not frames:
            return [None] * self.num_envs
        size = np.max([frame.shape for frame in frames], axis=0)  # SB3 tiles only pictures of one size
        return [np.pad(frame, [(0, more) for more in size - frame.shape], constant_values=255) for frame in frames]

    def render(self, mode: str | None = None) -> Any:
        return "\n".join(self.batch.render() or ()) if self.render_mode == "ansi" else super().render(mode)

    def close(self) -> None:
        self.batch.close()
