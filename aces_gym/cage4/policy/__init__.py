"""A policy that `aces-gym train` has trained on CAGE-4, as an agent. Only a user's model needs torch."""

from functools import partial
from typing import Any

from aces_gym.agents.choosing import Chooser, Generators
from aces_gym.agents.loading import AgentFactory
from aces_gym.agents.saved.policy_file import PolicyFile
from aces_gym.cage4.game import AgentGame
from aces_gym.cage4.policy.columns import HOST_FEATURES, PLACES, WHOLE_FEATURES
from aces_gym.cage4.policy.features import HostFeatures, deciding, spaces_of
from aces_gym.envs.features.protocol import Indices
from aces_gym.scenario.settings import check_choice

__all__ = ["HOST_FEATURES", "WHOLE_FEATURES", "HostFeatures", "policy_factory"]


class PolicyAgent:
    """Plays one of the five agents in a batch of games."""

    def __init__(self, features: HostFeatures, choose: Chooser) -> None:
        self._features, self._choose = features, choose

    def act_batch(self, observations: Any) -> Indices:
        features, masks = self._features.observe([observations])
        return self._features.translate(self._choose(features, masks, deciding(masks)))


def policy_factory(policy: PolicyFile, model: type | None, deterministic: bool) -> AgentFactory:
    """Make the factory whose ``build(game, rngs)`` gives a batch agent for the one agent of ``game``.

    Args:
        policy: A policy of CAGE-4.
        model: The user's class, if the policy was trained with one.
        deterministic: Whether it takes its likeliest actions, or samples them.
    """
    observation = policy.description.features
    check_choice("the policy's observation", observation, tuple(PLACES))
    if model is None:
        chooser = partial(policy.chooser, deterministic=deterministic)
    else:
        from aces_gym.agents.saved.own_model import OwnModel

        own = OwnModel(policy, model, deterministic)
        own.module(spaces := spaces_of(observation))  # which refuses weights that don't fit
        chooser = partial(own.chooser, spaces)

    def build(game: AgentGame, rngs: Generators) -> PolicyAgent:
        return PolicyAgent(HostFeatures([game], len(rngs), observation), chooser(rngs))

    return AgentFactory(build, batched=True, shown={"observation": "hosts"})
