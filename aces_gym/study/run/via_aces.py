"""The route through the ACES control plane. This loads raes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from aces_gym.backend.sdl.source import Source
from aces_gym.backend.trials import record
from aces_gym.backend.trials.realizing import realization_inputs
from aces_gym.backend.trials.running import RunningTrial
from aces_gym.envs.features.protocol import Indices
from aces_gym.files.redaction import public_reason
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import REQUEST
from aces_gym.study.planning import load_request
from aces_gym.study.results.env_route import Views
from aces_gym.study.results.folder import episode_file
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial


class AcesRoute:
    """Between ``open`` and ``close`` it plays one trial, whose network and settings are provisioned."""

    batch_size = 1

    def __init__(self, plans: Sequence[tuple[bytes, bytes]]) -> None:
        self._inputs = lru_cache(2)(
            lambda plan: realization_inputs(load_request(Path(REQUEST), plans[plan][0]), plans[plan][1])
        )

    def open(self, trial: Trial, source: Source, engine: str) -> None:
        self._trial, self._running = trial, RunningTrial(self._inputs(trial.plan), trial.entry_id, engine, source)
        self._ids = dict(zip(trial.seeds(), trial.episode_ids(), strict=True))
        self._results: dict[int, record.EpisodeResult | None] = {}  # by seed

    def reset(self, settings: GameSettings, seeds: Sequence[int], shown: Mapping[str, Any] | None = None) -> Views:
        (self._seed,) = seeds
        return _as_batch(self._running.begin(self._ids[self._seed], self._seed, shown))

    def step(self, actions: Mapping[Side, Indices]) -> tuple[Views, dict[int, str]]:
        observations, error = self._running.step({side: chosen[0] for side, chosen in actions.items()})
        return _as_batch(observations), {0: public_reason(str(error))} if error else {}

    def end(self) -> list[list[float]]:
        result = self._results[self._seed] = self._running.end()
        return [list(result.score)] if result else []

    def close(self, outcomes: list[Outcome], table: bytes) -> dict[str, bytes]:
        """The files of the trial's ACES record. It cites ``table``, the episodes' file, by its checksum."""
        played = [self._results[seed] if one.score else None for seed, one in zip(self._ids, outcomes, strict=True)]
        run = self._running.finish(self._trial.root_seed, self._trial.numbers.start)
        return record.archive(run, played, episode_file(self._trial), table)


def _as_batch(observations: Any) -> Any:
    """Give each array, however it is nested, a first axis for the one game."""
    if isinstance(observations, Mapping):
        return {key: _as_batch(part) for key, part in observations.items()}
    return observations[None]
