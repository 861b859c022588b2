"""Plays episodes through the env, so that one that fails takes no others with it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents import AgentError, Policy
from aces_gym.agents.policy import Counters
from aces_gym.agents.process.proxy import AgentDied, AgentLost, AgentProcess
from aces_gym.agents.redaction import public_reason
from aces_gym.envs import Cage2VectorEnv
from aces_gym.errors import SimulationError
from aces_gym.scenario import Scenario, Settings
from aces_gym.study.rows import Outcome
from aces_gym.study.trials import reset_options

if TYPE_CHECKING:
    from aces_gym.study.via_aces import AcesStage

_BATCH_SIZES = {"fast": 1024, "cyborg": 16}
LOSSES_IN_A_ROW = 5  # of an agent's process, after which the rest of the trial is given up


class Blue(Protocol):
    """A ``Policy``, or a stand-in for one."""

    def begin(self, seeds: Sequence[int]) -> None: ...
    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]: ...
    def end(self) -> list[Counters]: ...


class Stage:
    """Plays episodes on one scenario and engine, and keeps its envs from one batch to the next."""

    def __init__(self, scenario: Scenario, engine: str) -> None:
        self._env = lru_cache(4)(lambda count, rules: Cage2VectorEnv(count, scenario, rules=rules, engine=engine))
        self.batch_size = _BATCH_SIZES[engine]

    def play(self, blue: Blue, settings: Settings, seeds: Sequence[int], agent_seeds: Sequence[int]) -> list[Outcome]:
        """Play episodes in step. After an ``AgentError``, ``actions`` has what was played before it."""
        env = self._env(len(seeds), settings.rules)
        observations, _ = env.reset(seed=seeds, options=reset_options(settings))
        actions = np.zeros((len(seeds), settings.steps), np.int16)
        self.actions = actions[:, :0]
        crashed: dict[int, Outcome] = {}
        blue.begin(agent_seeds)
        for step in range(settings.steps):
            self.actions = actions[:, :step]
            actions[:, step] = chosen = blue.act(observations)
            try:
                observations = env.step(chosen)[0]
            except SimulationError as error:
                observations = error.result[0]
                for index, reason in error.crashes.items():  # such a sub-env goes on to episodes that nobody reads
                    crashed.setdefault(index, Outcome(actions[index, : step + 1], error=reason))
                if len(crashed) == len(seeds):
                    return [crashed[index] for index in range(len(seeds))]
        self.actions = actions
        played = zip(actions, env.scores.tolist(), blue.end(), strict=True)
        return [
            crashed.get(index) or Outcome(row, score, counters=counters)
            for index, (row, score, counters) in enumerate(played)
        ]


def play_episodes(
    stage: "Stage | AcesStage",
    policy: Policy | AgentProcess,
    settings: Settings,
    seeds: Sequence[tuple[int, int]],
    alone: bool = False,
) -> list[Outcome]:
    """``seeds`` has each episode's for the game and for the agent."""
    outcomes: list[Outcome] = []
    losses: list[str] = []
    for start in range(0, len(seeds), stage.batch_size):
        batch = seeds[start : start + stage.batch_size]
        if policy.batched and len(batch) > 1 and not alone:
            with suppress(AgentError):  # then each episode is played alone
                outcomes += stage.play(policy, settings, *zip(*batch, strict=True))
                continue
        for seed, agent_seed in batch:
            if len(losses) == LOSSES_IN_A_ROW:
                reason = f"not played, since {LOSSES_IN_A_ROW} episodes in a row failed: {losses[-1]}"
                outcomes.append(Outcome(np.zeros(0, np.int16), error=reason))
                continue
            try:
                try:
                    outcomes += stage.play(policy, settings, [seed], [agent_seed])
                except AgentDied:  # it may have been killed from outside
                    outcomes += stage.play(policy, settings, [seed], [agent_seed])
                losses = []
            except AgentError as error:
                reason = public_reason(str(error))
                outcomes.append(Outcome(stage.actions[0], error=reason))
                losses = [*losses, reason] if isinstance(error, AgentLost) else []
    return outcomes


def choose_engine(scenario: Scenario, engine: str) -> str:
    """What ``engine`` comes to for this scenario. It also compiles the fast engine, once, before any worker starts."""
    return Cage2VectorEnv(1, scenario, engine=engine).engine_name
