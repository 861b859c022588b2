"""CAGE Challenge 2 as studies, the learner and the ACES backend reach it."""

from typing import Any

from aces_gym.challenge import Challenge
from aces_gym.envs import Score
from aces_gym.scenario import Settings


class Cage2(Challenge):
    name, title = "cage2", "CAGE Challenge 2"
    settings, parts = Settings, Score._fields[1:]

    def learning(self) -> Any:
        from aces_gym.learn.cage2 import Cage2Course

        return Cage2Course()

    def backend(self) -> Any:
        from aces_gym.backend.cage2 import Cage2Backend

        return Cage2Backend()
