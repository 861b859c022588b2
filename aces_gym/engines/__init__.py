"""The two engines. Each is imported only when it is chosen, since both are slow to load."""

import warnings
from collections.abc import Sequence

from aces_gym.engines.protocol import Engine
from aces_gym.errors import UnsupportedError
from aces_gym.scenario import Scenario
from aces_gym.scenario.settings import check_choice

ENGINES = ("auto", "fast", "cyborg")


def create_engine(name: str, scenarios: Sequence[Scenario], count: int, threads: int | None = 1) -> Engine:
    """CybORG plays on one thread."""
    check_choice("engine", name, ENGINES)
    if name != "cyborg":
        from aces_gym.engines.fast import FastEngine

        try:
            return FastEngine(scenarios, count, threads)
        except UnsupportedError as error:
            if name == "fast":
                raise
            warnings.warn(f"playing on CybORG, which is far slower: {error}", stacklevel=2)
    from aces_gym.engines.cyborg import CyborgEngine

    return CyborgEngine(scenarios, count)
