"""How CAGE Challenge 2 is learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.saved.policy_file import OWN
from aces_gym.envs.features.protocol import FLAT
from aces_gym.errors import InputError
from aces_gym.learn.cage2.games import Cage2Games, usual_opponents
from aces_gym.learn.course import Course, Player, other
from aces_gym.learn.design import Design, Observations
from aces_gym.learn.recipe import RECIPES, Recipe
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED

OBSERVATIONS: Observations = {
    "flat": ("memory", "challenge"),
    "recurrent": ("challenge", "memory"),
    "shortlist": ("shortlist",),
    "shared": ("graph",),
    OWN: ("memory", "challenge", "graph", "shortlist"),
}
_FOR_MODELS = {"shortlist": "shortlist", "graph": "shared"}
_FEW_ENVS = 64  # against an agent that plays one episode at a time


class Cage2Course(Course):
    observations = OBSERVATIONS

    def opponents(self, side: Side, scenario: Any, against: Sequence[Any]) -> list[Player]:
        named = against or usual_opponents(side, scenario)
        return [one if side == "blue" and one in SCRIPTED else AgentOpponent(one, other(side)) for one in named]

    def teacher(self, side: Side, given: Any) -> AgentOpponent:
        if (side == "red" and given in SCRIPTED) or not (agent := AgentOpponent(given, side)).batched:
            raise InputError("a teacher must be an agent with act_batch, or a policy file")
        return agent

    def games(
        self, side: Side, scenario: Any, design: Design, episode_steps: int | None, keywords: dict[str, Any]
    ) -> Cage2Games:
        keywords = keywords | ({} if episode_steps is None else {"steps": episode_steps})
        if design.init and design.init.description.slots and design.observation in FLAT:
            keywords.setdefault("slots", design.init.description.slots)
        return Cage2Games(side, scenario, design.observation, keywords)

    def recipe(self, side: Side, design: Design, opponents: Sequence[str | AgentOpponent]) -> Recipe:
        """A user's model gets the recipe of the form that has its observation."""
        recipe = RECIPES.get(design.form) or RECIPES[_FOR_MODELS.get(design.observation, "flat")]
        if (side, design.observation) == ("red", "shortlist"):  # it has less to learn
            recipe = replace(recipe, minibatch=1024)
        are_fast = all(isinstance(one, str) or one.batched for one in opponents)
        return recipe if are_fast else replace(recipe, envs=_FEW_ENVS, minibatch=400)
