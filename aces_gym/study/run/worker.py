"""Plays trials. Every way of running a study, here or on a cluster, comes through this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aces_gym.backend.sdl.source import Source
from aces_gym.errors import AcesGymError
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.players import Records, StudyAgents
from aces_gym.study.run.playing import Script, play_again

if TYPE_CHECKING:
    from aces_gym.study.run.via_aces import AcesRoute

_LARGEST_BATCH = 1024
_TRIES = 6  # an agent that only mostly repeats itself must not be taken for a changed one


@dataclass(frozen=True)
class Job:
    """What a worker needs besides its trials."""

    experiment: Experiment
    engine: str
    time_limit: float
    aces_inputs: Sequence[tuple[bytes, bytes]] = ()  # each request and its plan, to play through the control plane


@dataclass(frozen=True)
class TrialResult:
    table: bytes
    failures: Counter[str]  # episodes by reason
    found: dict[str, AgentRecord]  # of its agents, after the trial
    record: dict[str, bytes] = field(default_factory=dict)
    replaces: bool = False  # completed rows of the earlier file


class Finding(NamedTuple):
    """What came of playing an agent's episodes again, without scoring them."""

    episodes: int = 0
    calls: int = 0
    error: str | None = None
    repeats: bool = True
    changed: int | None = None  # the first episode that it now plays otherwise, each time alike
    actions: list[int] = []  # noqa: RUF012


class Worker:
    """Plays and checks trials in this process. Each process of a pool holds one."""

    def __init__(self, job: Job) -> None:
        self._experiment, self._agents = job.experiment, StudyAgents(job.experiment, job.engine, job.time_limit)
        self._aces: AcesRoute | None = None
        if job.aces_inputs:
            from aces_gym.study.run import via_aces

            self._aces = via_aces.AcesRoute(job.aces_inputs)

    def examine(self, key: str, known: AgentRecord | None) -> AgentRecord:
        return self._agents.examine(key, known)

    def play(self, trial: Trial, known: Records, earlier: bytes = b"") -> TrialResult:
        """Play a trial. The completed rows of an ``earlier`` file stay, unless the agent now plays them otherwise."""
        env, seeds = self._agents.route(trial.network), trial.seeds()
        kept = rows.completed_outcomes(earlier, trial.challenge)
        in_order = any(self._experiment.bundles[key].spec.may_remember for key in trial.keys.values())
        indices = [index for index in range(len(seeds)) if in_order or index not in kept]
        if aces := self._aces:
            goals = self._experiment.inputs.networks[trial.network].goals
            source = Source(self._experiment.scenarios[trial.scenario_digest], trial.settings, goals)
            aces.open(trial, source, env.engine)
        played = dict(zip(indices, self._agents.play(trial, known, indices, aces), strict=True))
        found = {key: self._agents.found.get(key, AgentRecord()) for key in trial.keys.values()}
        differing = [
            index for index, new in played.items() if index in kept and new.score and _differs(new, kept[index])
        ]
        replaces = bool(differing) and all(known[key].repeats is not False for key in found)
        if replaces:  # if it plays so again, it remembers, and the kept rows followed a failure
            again = self._agents.play(trial, known, range(differing[0] + 1))
            replaces = not any(_differs(played[index], outcome) for index, outcome in enumerate(again))
        kept = {} if replaces else kept
        if aces:  # a record covers its whole trial, so the kept episodes go through it too
            for index, old in kept.items():
                if play_again(aces, trial.settings, [seeds[index]], [old.actions])[0].score != old.score:
                    episode = trial.episode_ids()[index]
                    raise AcesGymError(f"the stored actions of {episode} don't give its stored score")
        outcomes = [kept.get(index) or played[index] for index in range(len(seeds))]
        table = rows.encode(rows.table_of(self._experiment.inputs, trial, outcomes, env.engine))
        failures = Counter(outcome.error for outcome in outcomes if outcome.error)
        return TrialResult(table, failures, found, aces.close(outcomes, table) if aces else {}, replaces)

    def check(self, key: str, trial: Trial, file: bytes, known: Records) -> Finding:
        """Whether this agent still plays the first episodes in a trial's ``file``, against the other side's actions."""
        side, stored = self._experiment.bundles[key].spec.side, rows.leading_moves(file, _LARGEST_BATCH)
        pairs = replace(trial, numbers=trial.numbers[: len(stored)]).seed_pairs()
        scripts = {other: Script(other, pairs, stored) for other in trial.keys if other != side}
        expected, played = [moves[side].tolist() for moves in stored], list[Outcome]()
        count = min(2 + len(trial.numbers) // 50, 10, len(stored))

        def play(episodes: int = count, alone: bool = False) -> list[list[int]]:
            played.extend(self._agents.play(trial, known, range(episodes), scripts=scripts, alone=alone))
            return [outcome.actions[side].tolist() for outcome in played[-episodes:]]

        first, repeats, changed = play(), True, None
        if first != expected[:count] and not any(outcome.error for outcome in played):
            repeats = all(play() == first for _ in range(_TRIES - 1))
            # A batch agent's episodes may depend on their batch, although they should not.
            as_stored = (
                self._agents.processes[side].batched
                and repeats
                and (play(alone=True) == expected[:count] or play(len(stored)) == expected)
            )
            if repeats and not as_stored:
                changed = next(trial.numbers[index] for index, new in enumerate(first) if new != expected[index])
        error = next((outcome.error for outcome in played if outcome.error), None)
        return Finding(len(played), sum(len(outcome.actions[side]) for outcome in played), error, repeats, changed)

    def sample(self, key: str, trial: Trial, known: Records) -> Finding:
        """This agent's actions in the first two episodes of a trial."""
        numbers = trial.numbers[:2]
        outcomes = self._agents.play(replace(trial, numbers=numbers), known, range(len(numbers)))
        moves = [one.actions[self._experiment.bundles[key].spec.side] for one in outcomes]
        actions = np.concatenate(moves, axis=None).tolist()
        error = next((outcome.error for outcome in outcomes if outcome.error), None)
        return Finding(len(outcomes), sum(map(len, moves)), error, actions=actions)

    def map(self, method: str, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """Give each call with its result, as ``Workers.map`` does, but in this process."""
        return ((args, getattr(self, method)(*args)) for args in calls)

    def close(self) -> None:
        self._agents.close()


def _differs(outcome: Outcome, other: Outcome) -> bool:
    return any(not np.array_equal(moves, other.actions[side]) for side, moves in outcome.actions.items())
