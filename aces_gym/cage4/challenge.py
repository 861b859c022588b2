"""CAGE Challenge 4 as studies, the learner and the ACES backend reach it."""

from typing import Any

from aces_gym.cage4.scenario import PARTS, Settings
from aces_gym.challenge import Challenge


class Cage4(Challenge):
    name, title = "cage4", "CAGE Challenge 4"
    settings, parts = Settings, PARTS

    def learning(self) -> Any:
        from aces_gym.cage4.learning import Cage4Course

        return Cage4Course()

    def backend(self) -> Any:
        from aces_gym.cage4.aces import Cage4Backend

        return Cage4Backend()
