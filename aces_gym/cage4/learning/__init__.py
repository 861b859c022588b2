"""How CAGE Challenge 4 is learnt: one policy plays all five agents."""

from collections.abc import Mapping, Sequence
from typing import Any

from aces_gym.agents.saved.policy_file import OWN
from aces_gym.cage4.learning.arena import Cage4Arena
from aces_gym.cage4.learning.teacher import Teacher, load_teacher
from aces_gym.cage4.policy.columns import PLACES
from aces_gym.cage4.scenario import MAX_STEPS, RED_POLICIES, Settings
from aces_gym.errors import InputError
from aces_gym.learn.course import Course, Games, Player
from aces_gym.learn.design import Design, Observations
from aces_gym.learn.recipe import RECIPES, Recipe
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_choice, check_count

OBSERVATIONS: Observations = {"shortlist": tuple(PLACES), OWN: tuple(PLACES)}


class Cage4Games(Games):
    side = "blue"

    def __init__(self, observation: str, steps: int, threads: int | None) -> None:
        self._observation, self._steps, self._threads = observation, steps, threads

    def arena(self, opponents: Mapping[str, float], count: int, teacher: Teacher | None = None) -> Cage4Arena:
        return Cage4Arena(count, self._observation, opponents, teacher, steps=self._steps, threads=self._threads)

    def record(self, arena: Cage4Arena) -> dict[str, Any]:
        return {"env": {"steps": self._steps}}

    def policy_fields(self, arena: Cage4Arena, design: Design) -> dict[str, Any]:
        return {"format": 2, "challenge": "cage4", "observation": self._observation, "slots": PLACES[self._observation]}


class Cage4Course(Course):
    observations = OBSERVATIONS

    def opponents(self, side: Side, scenario: Any, against: Sequence[Any]) -> list[Player]:
        for one in against:
            check_choice("on cage4, against", one, RED_POLICIES)
        return list(against or [Settings.red])

    def teacher(self, side: Side, given: Any) -> Teacher:
        return load_teacher(given)

    def games(
        self, side: Side, scenario: Any, design: Design, episode_steps: int | None, keywords: dict[str, Any]
    ) -> Cage4Games:
        others = [*keywords.get("mixture", ()), *(name for name in keywords if name not in ("mixture", "threads"))]
        if "red" in others:
            raise InputError("the learner sets red itself; give opponents as against")
        if others:
            raise InputError(f"a training on cage4 takes no {others[0].replace('red_delay', 'delay for red')}")
        steps = Settings.steps if episode_steps is None else check_count("episode_steps", episode_steps, 2, MAX_STEPS)
        return Cage4Games(design.observation, steps, keywords.get("threads", 1))

    def recipe(self, side: Side, design: Design, opponents: Sequence[Any]) -> Recipe:
        return RECIPES["cage4"]
