"""The one loop that plays a study's episodes, on either route, and what happens when an agent fails in it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents import AgentError
from aces_gym.agents.policy import Counters
from aces_gym.agents.process.proxy import AgentDied, AgentLost
from aces_gym.envs import Cage2VectorEnv
from aces_gym.envs.features.memory import Bits, Indices
from aces_gym.errors import SimulationError
from aces_gym.files.redaction import public_reason
from aces_gym.scenario import Scenario, Settings
from aces_gym.study.results.rows import Outcome

LOSSES_IN_A_ROW = 5  # of an agent's process, after which the rest of the trial is given up


class Defender(Protocol):
    """A ``Policy``, or a stand-in for one."""

    @property
    def batched(self) -> bool: ...
    def begin(self, seeds: Sequence[int]) -> None: ...
    def act(self, observations: Bits) -> Indices: ...
    def end(self) -> list[Counters]: ...


class Route(Protocol):
    """A way to the env. ``step`` also says why any episode has just crashed, and ``end`` gives the scores."""

    batch_size: int

    def reset(self, settings: Settings, seeds: Sequence[int]) -> Bits: ...
    def step(self, actions: Indices) -> tuple[Bits, dict[int, str]]: ...
    def end(self) -> list[list[float]]: ...


def play_batch(
    route: Route, defender: Defender, settings: Settings, seeds: Sequence[int], agent_seeds: Sequence[int] = ()
) -> tuple[list[Outcome], AgentError | None]:
    """Play episodes in step. If the agent fails, they all do."""
    actions, step = np.zeros((len(seeds), settings.steps), np.int16), 0
    crashed: dict[int, Outcome] = {}
    observations = route.reset(settings, seeds)
    try:
        defender.begin(agent_seeds)
        while step < settings.steps and len(crashed) < len(seeds):
            actions[:, step] = chosen = defender.act(observations)
            observations, crashes = route.step(chosen)
            step += 1
            for index, reason in crashes.items():  # such a game goes on to episodes that nobody reads
                crashed.setdefault(index, Outcome(actions[index, :step], error=reason))
        counters = defender.end() if len(crashed) < len(seeds) else []
    except AgentError as error:
        return [Outcome(row[:step], error=public_reason(str(error))) for row in actions], error
    finally:
        scores = route.end()
    return [crashed.get(i) or Outcome(row, scores[i], counters=counters[i]) for i, row in enumerate(actions)], None


def play_episodes(
    route: Route, defender: Defender, settings: Settings, seeds: Sequence[tuple[int, int]], alone: bool = False
) -> list[Outcome]:
    """One that fails takes no others with it. ``seeds`` has each episode's for the game and for the agent."""
    outcomes: list[Outcome] = []
    losses = 0
    for start in range(0, len(seeds), route.batch_size):
        batch = seeds[start : start + route.batch_size]
        if defender.batched and len(batch) > 1 and not alone:
            played, error = play_batch(route, defender, settings, *zip(*batch, strict=True))
            if error is None:
                outcomes += played
                continue
        for seed, agent_seed in batch:
            if losses < LOSSES_IN_A_ROW:
                played, error = play_batch(route, defender, settings, [seed], [agent_seed])
                if isinstance(error, AgentDied):  # it may have been killed from outside
                    played, error = play_batch(route, defender, settings, [seed], [agent_seed])
                losses = losses + 1 if isinstance(error, AgentLost) else 0
                outcomes += played
            else:
                reason = f"not played, since {losses} episodes in a row failed: {played[0].error}"
                outcomes.append(Outcome(np.zeros(0, np.int16), error=reason))
    return outcomes


class EnvRoute:
    """The bare env. It keeps its batches from one call to the next."""

    def __init__(self, scenario: Scenario, engine: str) -> None:
        self.engine = choose_engine([scenario], engine) if engine == "auto" else engine
        self._make = lru_cache(4)(lambda count, **kept: Cage2VectorEnv(count, scenario, engine=self.engine, **kept))
        self.batch_size = 1024 if self.engine == "fast" else 16

    def reset(self, settings: Settings, seeds: Sequence[int]) -> Bits:
        self._env = self._make(len(seeds), **settings.only(at_reset=False))
        return self._env.reset(seed=seeds, options=settings.only(at_reset=True))[0]

    def step(self, actions: Indices) -> tuple[Bits, dict[int, str]]:
        try:
            return self._env.step(actions)[0], {}
        except SimulationError as error:
            return error.result[0], error.crashes

    def end(self) -> list[list[float]]:
        return self._env.scores.tolist()


class Script:
    """Plays stored actions, a row for each episode, in the place of an agent."""

    batched = True

    def __init__(self, actions: Sequence[NDArray[np.int16]]) -> None:
        self._actions = np.array(actions, np.int64)

    def begin(self, seeds: Sequence[int]) -> None:
        self._steps = iter(self._actions.T)

    def act(self, observations: Bits) -> Indices:
        return next(self._steps)

    def end(self) -> list[Counters]:
        return [{} for _ in self._actions]


def choose_engine(scenarios: Iterable[Scenario], engine: str) -> str:
    """What ``engine`` comes to for these networks: still "auto" only if they differ in that.

    It also compiles the fast engine, once, before any worker starts.
    """
    if engine == "cyborg":
        return engine
    chosen = {Cage2VectorEnv(1, scenario, engine=engine).engine_name for scenario in scenarios}
    return chosen.pop() if len(chosen) == 1 else "auto"
