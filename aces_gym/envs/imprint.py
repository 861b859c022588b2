"""An env leaves its keywords on its spaces. Stable-Baselines3 saves those with a model, so a study can read them."""

import sys
from types import FrameType
from typing import Any

import gymnasium as gym
import numpy as np

from aces_gym.envs.features.memory import Memory

_ATTRIBUTE = "aces_gym"
_PASSING_THROUGH = ("aces_gym.", "stable_baselines3.")


def spaces_for(memory: Memory, imprint: dict[str, Any]) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """One game's observation space and action space."""
    size, boxed = memory.observation_size, imprint.get("space") == "box"
    observations = gym.spaces.Box(-1, 1, (size,), np.float32) if boxed else gym.spaces.MultiBinary(size)
    actions = gym.spaces.Discrete(len(memory.action_names))
    vars(observations)[_ATTRIBUTE] = vars(actions)[_ATTRIBUTE] = imprint
    return observations, actions


def imprint_on(space: gym.Space[Any]) -> dict[str, Any]:
    return getattr(space, _ATTRIBUTE, {})


def is_asked_by_maskable_ppo() -> bool:
    """Whether the masks that are being asked for reach it with no code of the user's in between."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_PASSING_THROUGH):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") == "sb3_contrib.common.maskable.utils"
