"""Generated networks, and the three suites of them."""

from aces_gym.scenario.generate.network import generate_scenario
from aces_gym.scenario.generate.suites import is_suite, load_suite, named_networks

__all__ = ["generate_scenario", "is_suite", "load_suite", "named_networks"]
