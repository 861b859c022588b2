"""An env leaves its keywords on its spaces. Stable-Baselines3 saves those with a model, so a study can read them."""

import sys
import time
from types import FrameType
from typing import Any

import gymnasium as gym
import numpy as np

from aces_gym.envs.features.memory import Memory

_ATTRIBUTE = "aces_gym"
_PASSING_THROUGH = ("aces_gym.", "stable_baselines3.", "sb3_contrib.common.maskable.", "sb3_contrib.ppo_mask.")


def spaces_for(memory: Memory, imprint: dict[str, Any]) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """One game's observation space and action space."""
    size, boxed = memory.observation_size, imprint.get("space") == "box"
    observations = gym.spaces.Box(-1, 1, (size,), np.float32) if boxed else gym.spaces.MultiBinary(size)
    actions = gym.spaces.Discrete(len(memory.action_names))
    vars(observations)[_ATTRIBUTE] = vars(actions)[_ATTRIBUTE] = imprint
    return observations, actions


def imprint_on(space: gym.Space[Any]) -> dict[str, Any]:
    return getattr(space, _ATTRIBUTE, {})


def note_masks(imprint: dict[str, Any]) -> None:
    """Keep the time, if MaskablePPO trains on the masks that are asked for, with no code of the user's in between."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_PASSING_THROUGH):
        if frame.f_code.co_name == "collect_rollouts":
            imprint["masked_at"] = time.time_ns()
            return
        frame = frame.f_back
