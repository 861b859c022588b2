"""Examines agents and plays their trials. Every way of running a study, here or on a cluster, comes through this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from aces_gym.agents import BUILT_IN, AgentError, Policy, load_agent
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.process.proxy import UNUSED_SEED, AgentProcess
from aces_gym.backend.sdl.source import Source
from aces_gym.envs import Game
from aces_gym.envs.features.memory import Bits
from aces_gym.errors import AcesGymError, InputError
from aces_gym.files.redaction import public_reason
from aces_gym.scenario import Settings
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results import rows
from aces_gym.study.results.probe import CHANGED, Actions, AgentRecord, probe_games, refuse
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.playing import EnvRoute, Script, play_batch, play_episodes

if TYPE_CHECKING:
    from aces_gym.study.run.via_aces import AcesRoute

_KEPT_AGENTS = 4  # whose processes stay alive between their probe and their trials
_REHEARSED_STEPS = 30
_PROBE_TRIES = 4  # for an agent that only mostly repeats itself


@dataclass(frozen=True)
class Job:
    """What a worker needs besides its trials."""

    experiment: Experiment
    engine: str
    time_limit: float
    remote: bool = False  # on a cluster, where an agent may lack something that it has at home
    aces_inputs: Sequence[tuple[bytes, bytes]] = ()  # each request and its plan, to play through the control plane


@dataclass(frozen=True)
class TrialResult:
    table: bytes
    failures: Counter[str]  # episodes by reason
    found: AgentRecord  # of its agent, after the trial
    record: dict[str, bytes] = field(default_factory=dict)


class Worker:
    def __init__(self, job: Job) -> None:
        self._job, self._networks = job, job.experiment.inputs.networks
        self._scenarios = [job.experiment.scenarios[network.digest] for network in self._networks]
        self._route = lru_cache(2)(lambda network: EnvRoute(self._scenarios[network], job.engine))
        self._bundles, self._games = job.experiment.bundles, probe_games(job.experiment.inputs)
        self._policies: dict[str, Policy | AgentProcess] = {}
        self._last_played = ""
        self._aces: AcesRoute | None = None
        if job.aces_inputs:
            from aces_gym.study.run import via_aces

            self._aces = via_aces.AcesRoute(job.aces_inputs)

    def examine(self, label: str, known: AgentRecord | None) -> AgentRecord:
        """Play the probe in a batch and then one by one. Raises InputError unless it is the ``known`` agent."""
        policy = self._policy(label, known)
        if isinstance(policy, Policy):
            self._check_fit(label, policy)
            return AgentRecord()
        found = AgentRecord(played_as=policy.loaded.played_as, sources=policy.sources)
        if known and not known.repeats:
            return found.after({}, repeats=False)
        tries: list[Actions] = []
        while len(tries) < 2 or (known and not any(map(known.agrees, tries))):
            if len(tries) == _PROBE_TRIES:
                refuse(label, [CHANGED + "; a cluster gets only what is listed under 'files:'" * self._job.remote])
            tries.append(self._probe(policy, self._games, alone=bool(tries)))
        return reduce(AgentRecord.after, tries, found).joined(AgentRecord(sources=policy.sources))

    def play(self, trial: Trial, known: AgentRecord, earlier: bytes = b"") -> TrialResult:
        """In a retry, the completed rows of the ``earlier`` file stay."""
        if self._last_played != trial.agent:
            self._close(self._last_played)
            if self._job.remote:
                self.examine(trial.agent, known)
        policy, seeds, self._last_played = self._policy(trial.agent, known), trial.seeds(), trial.agent
        by_place = rows.completed_outcomes(earlier) if earlier else {}
        env = self._move(policy, trial.network)
        if aces := self._aces:
            source = Source(self._scenarios[trial.network], trial.settings, self._networks[trial.network].goals)
            aces.open(trial, source, env.engine)
            for place, kept in by_place.items():  # a record covers its whole trial, so these go through again
                if play_batch(aces, Script([kept.actions]), trial.settings, [seeds[place]])[0][0].score != kept.score:
                    raise AcesGymError(
                        f"the stored actions of {trial.episode_ids()[place]} don't give its stored score"
                    )
        waiting = {
            place: pair
            for place, pair in enumerate(zip(seeds, trial.agent_seeds(), strict=True))
            if place not in by_place
        }
        played = play_episodes(aces or env, policy, trial.settings, list(waiting.values()))
        by_place.update(zip(waiting, played, strict=True))
        outcomes = [by_place[place] for place in range(len(seeds))]
        found = self._check_again(trial, policy, known)
        table = rows.encode(rows.identity_columns(trial, seeds), outcomes, env.engine)
        failures = Counter(outcome.error for outcome in outcomes if outcome.error)
        return TrialResult(table, failures, found, aces.close(outcomes, table) if aces else {})

    def map(self, method: str, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """As ``Workers`` do, but in this process."""
        return ((args, getattr(self, method)(*args)) for args in calls)

    def close(self) -> None:
        for label in list(self._policies):
            self._close(label)

    def _policy(self, label: str, known: AgentRecord | None) -> Policy | AgentProcess:
        if label not in self._policies:
            for other in list(self._policies)[: 1 - _KEPT_AGENTS]:
                self._close(other)
            self._check_code(label, known)
            try:
                self._start(self._bundles[label])
            except (AgentError, InputError) as error:
                raise InputError(f"agent {label}: {public_reason(str(error))}") from None
            self._check_code(label, known)
        return self._policies[label]

    def _start(self, bundle: Bundle) -> None:
        spec = bundle.spec
        if spec.agent in BUILT_IN:
            self._policies[spec.label] = Policy(load_agent(spec.agent, **spec.options), Game(self._scenarios[0]))
            return
        process = self._policies[spec.label] = AgentProcess(bundle, self._scenarios, self._job.time_limit)
        process.load()
        if process.misfit:
            raise InputError(self._on_network(*process.misfit))
        attacked = [game for game in self._games if game.red != "sleep"] or list(self._games)
        process.rehearse([self._watch(game) for game in attacked])

    def _check_fit(self, label: str, built_in: Policy) -> None:
        for network, scenario in enumerate(self._scenarios):
            try:
                built_in.move_to(Game(scenario))
                built_in.begin([0])
            except (AgentError, InputError) as error:
                raise InputError(f"agent {label}: {self._on_network(network, public_reason(str(error)))}") from None

    def _on_network(self, network: int, reason: str) -> str:
        return f"on {self._networks[network].title}: " * (len(self._networks) > 1) + reason

    def _move(self, policy: Policy | AgentProcess, network: int) -> EnvRoute:
        if isinstance(policy, Policy):
            policy.move_to(Game(self._scenarios[network]))
        else:
            policy.network = network
        return self._route(network)

    def _watch(self, game: Settings) -> list[Bits]:
        """What blue sees at the start of a game in which it only ever plays its first action."""
        env, action = self._route(0), np.zeros(1, np.int64)
        return [env.reset(game, [0]), *(env.step(action)[0] for _ in range(min(game.steps, _REHEARSED_STEPS) - 1))]

    def _check_again(self, trial: Trial, policy: Policy | AgentProcess, known: AgentRecord) -> AgentRecord:
        alike = [game for game in self._games if game.red == trial.settings.red] or list(self._games)[:1]
        games = dict.fromkeys(alike if known.probe else (), 1)
        probe = self._probe(policy, games)
        found = AgentRecord(probe=probe, sources=policy.sources if isinstance(policy, AgentProcess) else {})
        self._check_code(trial.agent, known)
        # An agent that has drifted during this trial will drift again in as many episodes. One that is steady is new.
        tries = min(max(len(trial.numbers), _PROBE_TRIES), 100)
        if not known.agrees(probe) and all(found.agrees(self._probe(policy, games)) for _ in range(tries)):
            refuse(trial.agent, [CHANGED])
        return found

    def _probe(self, policy: Policy | AgentProcess, games: dict[Settings, int], alone: bool = False) -> Actions:
        actions = {}
        for game, count in reversed(games.items()) if alone else games.items():
            seeds = [(seed, UNUSED_SEED + seed) for seed in range(count)][:: -1 if alone else 1]
            played = play_episodes(self._move(policy, 0), policy, game, seeds, alone)
            for (seed, _), outcome in zip(seeds, played, strict=True):
                actions[f"{game.red} {seed}"] = outcome.actions.tolist()
        return actions

    def _check_code(self, label: str, known: AgentRecord | None) -> None:
        if known is None:
            return
        bundle, hint = self._bundles[label], " (if the agent writes it, begin the study without that file)"
        edited = bundle.without(known.outputs).changed()
        changes = [f"the file {name} has changed" + hint * (name in bundle.named) for name in edited]
        if isinstance(policy := self._policies.get(label), AgentProcess):
            changes += known.differences(AgentRecord(sources=policy.sources))
        refuse(label, changes)

    def _close(self, label: str) -> None:
        if isinstance(policy := self._policies.pop(label, None), AgentProcess):
            policy.close()
