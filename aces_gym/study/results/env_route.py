"""The batches on which a study's episodes are played, and played again."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from aces_gym.envs import Cage2VectorEnv, ParallelBatch
from aces_gym.envs.features.protocol import Bits, Indices
from aces_gym.errors import SimulationError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED

Views = dict[Side, Bits]


class EnvRoute:
    """The bare env. It keeps its batches from one call to the next."""

    def __init__(self, scenario: Scenario, engine: str) -> None:
        self.scenario = scenario
        self.engine = choose_engine([scenario], engine) if engine == "auto" else engine
        self._make = lru_cache(4)(lambda kind, count, **kept: kind(count, scenario, engine=self.engine, **kept))
        self.batch_size = 1024 if self.engine == "fast" else 16

    def reset(self, settings: Settings, seeds: Sequence[int]) -> Views:
        self._is_scripted = settings.red in SCRIPTED
        kind = Cage2VectorEnv if self._is_scripted else ParallelBatch
        self.env = self._make(kind, len(seeds), **settings.only(at_reset=False))
        return self._views(self.env.reset(seed=seeds, options=settings.only(at_reset=True))[0])

    def step(self, actions: Mapping[Side, Indices]) -> tuple[Views, dict[int, str]]:
        try:
            return self._views(self.env.step(actions["blue"] if self._is_scripted else actions)[0]), {}
        except SimulationError as error:
            return self._views(error.result[0]), error.crashes

    def end(self) -> list[list[float]]:
        return self.env.scores.tolist()

    def _views(self, observations: Any) -> Views:
        return {"blue": observations} if self._is_scripted else observations


def choose_engine(scenarios: Iterable[Scenario], engine: str) -> str:
    """What ``engine`` comes to for these networks: still "auto" only if they differ in that.

    It also compiles the fast engine, once, before any worker starts.
    """
    if engine == "cyborg":
        return engine
    chosen = {Cage2VectorEnv(1, scenario, engine=engine, rules="release").engine_name for scenario in scenarios}
    return chosen.pop() if len(chosen) == 1 else "auto"
