"""Plays a trial through the ACES control plane, in place of the bare env. This loads raes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.redaction import public_reason
from aces_gym.backend import record
from aces_gym.backend.trial import AcesTrials, RunningTrial
from aces_gym.errors import AcesGymError
from aces_gym.scenario import Settings
from aces_gym.study.folder import episode_file
from aces_gym.study.planning import load_request
from aces_gym.study.playing import Blue
from aces_gym.study.rows import Outcome
from aces_gym.study.trials import Trial


class AcesRoute:
    def __init__(self, request: bytes, plan: bytes, engine: str) -> None:
        self._engine = engine
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "request.json")
            path.write_bytes(request)
            self._inputs = AcesTrials(load_request(path), plan).inputs

    def stage(self, trial: Trial) -> "AcesStage":
        return AcesStage(trial, RunningTrial(self._inputs, trial.entry_id, self._engine))


class AcesStage:
    """Stands in for a ``Stage`` during one trial, whose settings come from the plan."""

    batch_size = 1

    def __init__(self, trial: Trial, running: RunningTrial) -> None:
        self._trial, self._running = trial, running
        self._ids = dict(zip(trial.seeds(), trial.episode_ids(), strict=True))
        self._actions: list[int] = []
        self._results: dict[int, record.Result | None] = {}  # by seed

    @property
    def actions(self) -> NDArray[np.int16]:
        return np.array([self._actions], np.int16)

    def play(self, blue: Blue, settings: Settings, seeds: Sequence[int], agent_seeds: Sequence[int]) -> list[Outcome]:
        def act(observation: NDArray[np.int8]) -> int:
            self._actions.append(int(blue.act(observation[None])[0]))
            return self._actions[-1]

        (seed,), self._actions = seeds, []
        blue.begin(agent_seeds)
        result, error = self._running.play(self._ids[seed], seed, act)
        self._results[seed] = result
        if result is None:
            return [Outcome(self.actions[0], error=public_reason(str(error)))]
        return [Outcome(self.actions[0], list(result.score), counters=blue.end()[0])]

    def replay(self, seed: int, kept: Outcome) -> None:
        """A record covers its whole trial, so an episode that a retry keeps goes through again, without its agent."""
        actions = iter(kept.actions.tolist())
        result, _ = self._running.play(self._ids[seed], seed, lambda _: next(actions))
        self._results[seed] = result
        if result is None or list(result.score) != kept.score:
            raise AcesGymError(f"the stored actions of {self._ids[seed]} don't give its stored score")

    def finish(self, outcomes: list[Outcome], table: bytes) -> dict[str, bytes]:
        """The files of the trial's ACES record. It cites ``table``, the episodes' file, by its checksum."""
        played = [self._results[seed] if one.score else None for seed, one in zip(self._ids, outcomes, strict=True)]
        return record.archive(self._running.finish(), played, episode_file(self._trial), table)
