"""The wrappers of ``gym`` before Gymnasium, which pass on any attribute and take an env as it is."""

from typing import Any

import gymnasium


class Wrapper(gymnasium.Env[Any, Any]):
    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def reset(self, **keywords: Any) -> Any:
        return self.env.reset(**keywords)

    def step(self, action: Any) -> Any:
        return self.env.step(action)


class ObservationWrapper(Wrapper):
    def reset(self, **keywords: Any) -> Any:
        return self.observation(self.env.reset(**keywords))

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


WRAPPERS = {one.__name__: one for one in (Wrapper, ObservationWrapper, RewardWrapper, ActionWrapper)}
