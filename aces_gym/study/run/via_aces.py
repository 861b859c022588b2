"""The route through the ACES control plane. This loads raes."""

from collections.abc import Sequence
from pathlib import Path

from aces_gym.backend.trials import record
from aces_gym.backend.trials.running import AcesTrials, RunningTrial
from aces_gym.envs.features.memory import Bits, Indices
from aces_gym.files.redaction import public_reason
from aces_gym.scenario import Settings
from aces_gym.study.planning import load_request
from aces_gym.study.results.folder import REQUEST, episode_file
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial


class AcesRoute:
    """Between ``open`` and ``close`` it plays one trial, whose settings come from the plan."""

    batch_size = 1

    def __init__(self, request: bytes, plan: bytes, engine: str) -> None:
        self._engine = engine
        self._inputs = AcesTrials(load_request(Path(REQUEST), request), plan).inputs

    def open(self, trial: Trial) -> None:
        self._trial, self._running = trial, RunningTrial(self._inputs, trial.entry_id, self._engine)
        self._ids = dict(zip(trial.seeds(), trial.episode_ids(), strict=True))
        self._results: dict[int, record.EpisodeResult | None] = {}  # by seed

    def reset(self, settings: Settings, seeds: Sequence[int]) -> Bits:
        (self._seed,) = seeds
        return self._running.begin(self._ids[self._seed], self._seed)[None]

    def step(self, actions: Indices) -> tuple[Bits, dict[int, str]]:
        observation, error = self._running.step(actions[0])
        return observation[None], {0: public_reason(str(error))} if error else {}

    def end(self) -> list[list[float]]:
        result = self._results[self._seed] = self._running.end()
        return [list(result.score)] if result else []

    def close(self, outcomes: list[Outcome], table: bytes) -> dict[str, bytes]:
        """The files of the trial's ACES record. It cites ``table``, the episodes' file, by its checksum."""
        played = [self._results[seed] if one.score else None for seed, one in zip(self._ids, outcomes, strict=True)]
        return record.archive(self._running.finish(), played, episode_file(self._trial), table)
