"""CAGE-2's ``BareRoute``."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from aces_gym.envs import Cage2VectorEnv, ParallelBatch
from aces_gym.envs.features.protocol import Indices
from aces_gym.errors import SimulationError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.study.results.route import Views


class EnvRoute:
    """The bare env. It keeps its batches from one call to the next."""

    def __init__(self, scenario: Scenario, engine: str) -> None:
        self.scenario, self.engine, self._is_warm = scenario, engine, engine == "cyborg"
        if engine == "auto":
            self.warm_up()
        self._make = lru_cache(4)(lambda kind, count, **kept: kind(count, scenario, engine=self.engine, **kept))
        self.batch_size = 1024 if self.engine == "fast" else 16

    def warm_up(self) -> None:
        if not self._is_warm:
            self.engine = Cage2VectorEnv(1, self.scenario, engine=self.engine, rules="release").engine_name
            self._is_warm = True

    def reset(self, settings: Settings, seeds: Sequence[int], shown: Mapping[str, Any]) -> Views:
        self._is_scripted = settings.is_scripted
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
