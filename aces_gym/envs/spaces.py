"""An env leaves its keywords on its spaces. Stable-Baselines3 saves those with a model, so a study can read them."""

import sys
import time
from types import FrameType
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.features.protocol import FLAT, Features

_ATTRIBUTE = "aces_gym"
_PASSING_THROUGH = ("aces_gym.", "stable_baselines3.", "sb3_contrib.common.maskable.", "sb3_contrib.ppo_mask.")


def spaces_for(features: Features, metadata: dict[str, Any]) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """Make one game's observation space and action space."""
    observations, actions = features.observation_space(), gym.spaces.Discrete(features.action_count)
    if features.spec.observation in FLAT and metadata.get("space") in ("box", "masked"):
        observations = gym.spaces.Box(-1, 1, (features.observation_size,), np.float32)
        if metadata["space"] == "masked":
            masks = gym.spaces.Box(0, 1, (features.action_count,), np.int8)
            observations = gym.spaces.Dict(observation=observations, action_mask=masks)
    vars(observations)[_ATTRIBUTE] = vars(actions)[_ATTRIBUTE] = metadata
    return observations, actions


def with_masks(observations: NDArray[Any], masks: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    """As ``space="masked"`` gives them."""
    return {"observation": observations.astype(np.float32), "action_mask": masks.astype(np.int8)}


def metadata_of(space: gym.Space[Any]) -> dict[str, Any]:
    return getattr(space, _ATTRIBUTE, {})


def note_masks(metadata: dict[str, Any]) -> None:
    """Keep the time, if MaskablePPO trains on the masks that are asked for, with no code of the user's in between."""
    frame: FrameType | None = sys._getframe() if "sb3_contrib" in sys.modules else None
    while frame and frame.f_globals.get("__name__", "").startswith(_PASSING_THROUGH):
        if frame.f_code.co_name == "collect_rollouts":
            metadata["masked_at"] = time.time_ns()
            return
        frame = frame.f_back
