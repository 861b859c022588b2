"""Plays trials through the env. Every way of running a study, on one process or on a cluster, comes through here."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents import BUILT_IN, AgentError, Policy, load_agent
from aces_gym.agents.policy import Counters
from aces_gym.envs import Cage2VectorEnv, Game
from aces_gym.errors import SimulationError
from aces_gym.scenario import Scenario, Settings
from aces_gym.study import rows
from aces_gym.study.agent_files import Bundle
from aces_gym.study.agent_process import AgentDied, AgentLost, AgentProcess
from aces_gym.study.redaction import public_reason
from aces_gym.study.rows import Outcome
from aces_gym.study.trials import Trial, reset_options

if TYPE_CHECKING:
    from aces_gym.study.via_aces import AcesRoute, AcesStage

_BATCH_SIZES = {"fast": 1024, "cyborg": 16}
LOSSES_IN_A_ROW = 5  # of an agent's process, after which the rest of the trial is given up


class Blue(Protocol):
    """A ``Policy``, or a stand-in for one."""

    def begin(self, seeds: Sequence[int]) -> None: ...
    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]: ...
    def end(self) -> list[Counters]: ...


@dataclass(frozen=True)
class Job:
    """What a worker needs besides its trials. It is data: an agent travels as the text of its files."""

    scenario: Scenario
    scenario_name: str
    bundles: dict[str, Bundle]
    engine: str  # not "auto"
    time_limit: float
    release: str  # of aces-gym
    aces_inputs: tuple[bytes, bytes] | None = None  # the request and the plan, to play through the control plane


@dataclass(frozen=True)
class TrialResult:
    table: bytes
    failures: Counter[str]  # episodes by reason
    record: dict[str, bytes] = field(default_factory=dict)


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


class Player:
    """Plays one trial at a time. A user's agent keeps its process until another agent's trial comes."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._stage = Stage(job.scenario, job.engine)
        self._label: str | None = None
        self._policy: Policy | AgentProcess | None = None
        self._route: AcesRoute | None = None
        if job.aces_inputs:
            from aces_gym.study import via_aces

            self._route = via_aces.AcesRoute(*job.aces_inputs, job.engine)

    def play(self, trial: Trial) -> TrialResult:
        policy, seeds = self._policy_for(trial.agent), trial.seeds()
        aces = self._route.stage(trial) if self._route else None
        by_place = rows.completed_outcomes(trial.earlier) if trial.earlier else {}
        if aces:
            for place, outcome in by_place.items():
                aces.replay(seeds[place], outcome)
        places, agent_seeds = [place for place in range(len(seeds)) if place not in by_place], trial.agent_seeds()
        played = self._outcomes(
            aces or self._stage, policy, trial.settings, [seeds[i] for i in places], [agent_seeds[i] for i in places]
        )
        by_place.update(zip(places, played, strict=True))
        outcomes = [by_place[place] for place in range(len(seeds))]
        table = rows.encode(rows.identity_columns(trial, self._job.scenario_name, seeds), outcomes, self._job.engine)
        failures = Counter(outcome.error for outcome in outcomes if outcome.error)
        return TrialResult(table, failures, aces.finish(outcomes, table) if aces else {})

    def close(self) -> None:
        if isinstance(self._policy, AgentProcess):
            self._policy.close()

    def _policy_for(self, label: str) -> Policy | AgentProcess:
        if label != self._label or self._policy is None:
            self.close()
            self._label, self._policy = label, create_policy(self._job.bundles[label], self._job)
        if isinstance(self._policy, AgentProcess):
            with suppress(AgentError):  # each episode tries again, and fails with the reason
                self._policy.load()
        return self._policy

    def _outcomes(
        self,
        stage: "Stage | AcesStage",
        policy: Policy | AgentProcess,
        settings: Settings,
        seeds: list[int],
        agent_seeds: list[int],
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []
        self._losses: list[str] = []
        for start in range(0, len(seeds), stage.batch_size):
            batch = slice(start, start + stage.batch_size)
            if policy.batched and len(seeds[batch]) > 1:
                # If the agent fails, each episode is played alone, so that it takes no others with it.
                with suppress(AgentError):
                    outcomes += stage.play(policy, settings, seeds[batch], agent_seeds[batch])
                    continue
            for seed, agent_seed in zip(seeds[batch], agent_seeds[batch], strict=True):
                outcomes.append(self._play_alone(stage, policy, settings, seed, agent_seed))
        return outcomes

    def _play_alone(
        self, stage: "Stage | AcesStage", policy: Blue, settings: Settings, seed: int, agent_seed: int
    ) -> Outcome:
        if len(self._losses) == LOSSES_IN_A_ROW:
            reason = f"not played, since {LOSSES_IN_A_ROW} episodes in a row failed: {self._losses[-1]}"
            return Outcome(np.zeros(0, np.int16), error=reason)
        try:
            try:
                (outcome,) = stage.play(policy, settings, [seed], [agent_seed])
            except AgentDied:  # it may have been killed from outside
                (outcome,) = stage.play(policy, settings, [seed], [agent_seed])
        except AgentError as error:
            reason = public_reason(str(error))
            self._losses = [*self._losses, reason] if isinstance(error, AgentLost) else []
            return Outcome(stage.actions[0], error=reason)
        self._losses = []
        return outcome


def choose_engine(scenario: Scenario, engine: str) -> str:
    """What ``engine`` comes to for this scenario. It also compiles the fast engine, once, before any worker starts."""
    return Cage2VectorEnv(1, scenario, engine=engine).engine_name


def create_policy(bundle: Bundle, job: Job) -> Policy | AgentProcess:
    if bundle.spec.agent in BUILT_IN:
        return Policy(load_agent(bundle.spec.agent, bundle.spec.args), Game(job.scenario))
    return AgentProcess(bundle, job.scenario, job.time_limit)
