"""Wrappers as users write them for training."""

import gymnasium as gym
import numpy as np
from sb3_contrib.common.wrappers import ActionMasker


def stack(env):
    return gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 4, padding_type="zero"))


def own_mask(env):
    return ActionMasker(env, lambda inner: inner.unwrapped.action_masks() & (np.arange(145) % 3 == 0))


def timed(env):
    return gym.wrappers.TimeAwareObservation(gym.wrappers.RecordEpisodeStatistics(env), normalize_time=True)


def continuous(env):
    """For algorithms that need a box of actions: the largest number chooses."""
    return gym.wrappers.TransformAction(env, np.argmax, gym.spaces.Box(-1, 1, (env.action_space.n,)))


class Hurt(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation | (reward < 0), reward, *rest
