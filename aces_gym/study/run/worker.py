"""Plays trials. Every way of running a study, here or on a cluster, comes through this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from aces_gym.backend.sdl.source import Source
from aces_gym.errors import AcesGymError
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results import rows
from aces_gym.study.results.probe import AgentRecord
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.playing import play_again, play_episodes
from aces_gym.study.run.roster import Roster

if TYPE_CHECKING:
    from aces_gym.study.run.via_aces import AcesRoute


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
    found: dict[str, AgentRecord]  # of its agents, after the trial
    record: dict[str, bytes] = field(default_factory=dict)


class Worker:
    def __init__(self, job: Job) -> None:
        self._experiment, self._roster = job.experiment, Roster(job.experiment, job.engine, job.time_limit, job.remote)
        self._aces: AcesRoute | None = None
        if job.aces_inputs:
            from aces_gym.study.run import via_aces

            self._aces = via_aces.AcesRoute(job.aces_inputs)

    def examine(self, key: str, known: AgentRecord | None) -> AgentRecord:
        return self._roster.examine(key, known)

    def play(self, trial: Trial, known: Mapping[str, AgentRecord], earlier: bytes = b"") -> TrialResult:
        """In a retry, the completed rows of the ``earlier`` file stay."""
        players, env, seeds = self._roster.line_up(trial, known), self._roster.route(trial.network), trial.seeds()
        by_place = rows.completed_outcomes(earlier) if earlier else {}
        if aces := self._aces:
            goals = self._experiment.inputs.networks[trial.network].goals
            aces.open(
                trial, Source(self._experiment.scenarios[trial.scenario_digest], trial.settings, goals), env.engine
            )
            for place, kept in by_place.items():  # a record covers its whole trial, so these go through again
                if play_again(aces, trial.settings, [seeds[place]], [kept.actions])[0].score != kept.score:
                    raise AcesGymError(
                        f"the stored actions of {trial.episode_ids()[place]} don't give its stored score"
                    )
        waiting = {
            place: pair
            for place, pair in enumerate(zip(seeds, trial.agent_seeds(), strict=True))
            if place not in by_place
        }
        played = play_episodes(aces or env, players, trial.settings, list(waiting.values()))
        by_place.update(zip(waiting, played, strict=True))
        outcomes = [by_place[place] for place in range(len(seeds))]
        found = {key: self._roster.check_again(key, trial, known[key]) for key in trial.keys.values()}
        table = rows.encode(rows.identity_columns(trial, seeds), outcomes, env.engine)
        failures = Counter(outcome.error for outcome in outcomes if outcome.error)
        return TrialResult(table, failures, found, aces.close(outcomes, table) if aces else {})

    def map(self, method: str, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """As ``Workers`` do, but in this process."""
        return ((args, getattr(self, method)(*args)) for args in calls)

    def close(self) -> None:
        self._roster.close()
