"""The two engines. Each is imported only when it is chosen, since both are slow to load."""

import warnings

from aces_gym.engines.protocol import Engine
from aces_gym.errors import UnsupportedError
from aces_gym.scenario import Scenario
from aces_gym.scenario.settings import check_choice

ENGINES = ("auto", "fast", "cyborg")


def create_engine(name: str, scenario: Scenario, count: int) -> Engine:
    check_choice("engine", name, ENGINES)
    from aces_gym.engines.cyborg import CyborgEngine

    return CyborgEngine(scenario, count)
