"""Plays a trial through the ACES control plane, in place of the bare env. This loads raes."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents import AgentError
from aces_gym.agents.policy import Counters
from aces_gym.backend.trial import AcesTrials
from aces_gym.study.folder import episode_file
from aces_gym.study.planning import load_request
from aces_gym.study.playing import Blue
from aces_gym.study.redaction import public_reason
from aces_gym.study.rows import Outcome
from aces_gym.study.trials import Trial


class AcesRoute:
    def __init__(self, request: bytes, plan: bytes, engine: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "request.json")
            path.write_bytes(request)
            self._trials = AcesTrials(load_request(path), plan, engine=engine)

    def play(self, trial: Trial, policy: Blue) -> tuple[list[Outcome], Callable[[bytes], dict[str, bytes]]]:
        """The outcomes, and a function from their Parquet file to the files of the trial's ACES record."""
        agent_seeds = trial.agent_seeds()
        counters: dict[int, Counters] = {}
        late_errors: dict[int, AgentError] = {}

        def blue(index: int) -> Callable[[NDArray[np.int8]], int]:
            policy.begin([agent_seeds[index]])
            steps = 0

            def act(observation: NDArray[np.int8]) -> int:
                nonlocal steps
                action, steps = int(policy.act(observation[None])[0]), steps + 1
                if steps == trial.settings.steps:
                    try:
                        (counters[index],) = policy.end()
                    except AgentError as error:
                        late_errors[index] = error
                return action

            return act

        episodes = list(zip(trial.episode_ids(), trial.seeds(), strict=True))
        played = self._trials.play(trial.entry_id, episodes=episodes, blue=blue)
        outcomes = []
        for index, episode in enumerate(played.episodes):
            actions = np.array(episode.actions, np.int16)
            if episode.score is None or index in late_errors:
                played.episodes[index] = episode._replace(score=None)  # so that the record has no score either
                outcomes.append(Outcome(actions, error=public_reason(str(episode.error or late_errors[index]))))
            else:
                outcomes.append(Outcome(actions, list(episode.score), counters=counters[index]))
        return outcomes, lambda table: played.record(table_name=episode_file(trial), table=table)
