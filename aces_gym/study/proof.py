"""Replays a sample of a study's episodes on real CybORG, beside the engine that is used for speed."""

import itertools
import random
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from aces_gym.envs import Cage2Env
from aces_gym.errors import SimulationError
from aces_gym.scenario import Settings
from aces_gym.study.folder import PROOF, ResultFolder
from aces_gym.study.rows import SCORE_COLUMNS
from aces_gym.study.trials import Trial, reset_options

SAMPLE = 12
SAMPLE_STEPS = 600  # the default sample stops here, since CybORG plays only some hundred steps a second
CRASH_PREFIX = "CybORG crashes"
Episode = tuple[Trial, dict[str, Any]]  # with its row


class Proof(BaseModel):
    episode_ids: list[str]
    steps: int
    differences: list[str]

    def __str__(self) -> str:
        found = f"{len(self.differences)} DIFFER" if self.differences else "no difference"
        count = len(self.episode_ids)
        return f"Replayed {count:,} episode{'s' * (count != 1)} ({self.steps:,} steps) on CybORG: {found}."


def stored_proof(folder: ResultFolder) -> Proof | None:
    return folder.load(PROOF, Proof.model_validate_json) if (folder.path / PROOF).exists() else None


def store_proof(folder: ResultFolder, proof: Proof) -> None:
    """A difference that was once found stays on record, whatever a later sample finds."""
    earlier = stored_proof(folder)
    if not (earlier and earlier.differences):
        folder.write(PROOF, proof.model_dump_json(indent=1).encode() + b"\n")


def prove(
    folder: ResultFolder, trials: Sequence[Trial], count: int | None, engine: str, first: Iterable[Episode] = ()
) -> Proof:
    """Compare every observation, reward and stored score: of the ``first`` episodes, and then of a sample.

    That is added until there are ``count`` episodes, or as many as the default.
    """
    proof = Proof(episode_ids=[], steps=0, differences=[])
    envs: dict[str, list[Cage2Env]] = {}

    def needs_more(_: Episode) -> bool:
        return len(done) < SAMPLE and proof.steps < SAMPLE_STEPS if count is None else len(done) < count

    done: set[str] = set()
    for trial, row in itertools.chain(first, itertools.takewhile(needs_more, _sample(folder, trials))):
        if row["episode_id"] in done:
            continue
        done.add(row["episode_id"])
        rules = trial.settings.rules
        if rules not in envs:
            names = dict.fromkeys(["cyborg", engine])
            envs[rules] = [Cage2Env(folder.scenario, rules=rules, engine=name) for name in names]
        proof.episode_ids.append(row["episode_id"])
        proof.steps += len(row["actions"])
        if difference := _difference(envs[rules], trial.settings, row):
            proof.differences.append(f"{row['episode_id']} ({trial.cell}, episode {row['episode']}): {difference}")
    return proof


def replayable(folder: ResultFolder, episode_ids: Collection[str]) -> Iterator[Episode]:
    """Those of these episodes that a sample could hold."""
    for trial in folder.trials:
        if places := [place for place, episode_id in enumerate(trial.episode_ids()) if episode_id in episode_ids]:
            yield from ((trial, row) for row in folder.rows(trial).take(places).to_pylist() if _is_replayable(row))


def _is_replayable(row: dict[str, Any]) -> bool:
    return row["status"] == "completed" or row["error"].startswith(CRASH_PREFIX)


def _sample(folder: ResultFolder, trials: Sequence[Trial]) -> Iterator[Episode]:
    """Episodes in an order that the plan fixes, taking the cells in turn. Those with an attacker come first."""
    chance = random.Random(folder.header.plan_id)
    cells = [list(group) for _, group in itertools.groupby(trials, lambda trial: (trial.agent, trial.settings))]
    chance.shuffle(cells)
    cells.sort(key=lambda cell: cell[0].settings.red == "sleep")

    def episodes(cell: list[Trial]) -> Iterator[Episode]:
        for trial in chance.sample(cell, len(cell)):
            table = folder.rows(trial)
            for index in chance.sample(range(len(table)), len(table)):
                (row,) = table.slice(index, 1).to_pylist()
                if _is_replayable(row):
                    yield trial, row

    turns = deque(map(episodes, cells))
    while turns:
        if episode := next(turns[0], None):
            yield episode
            turns.rotate(-1)
        else:
            turns.popleft()


def _difference(envs: list[Cage2Env], settings: Settings, row: dict[str, Any]) -> str | None:
    traces = [_trace(env, settings, row) for env in envs]
    for step, (real, ours) in enumerate(itertools.zip_longest(traces[0], traces[-1])):
        if real != ours:
            return f"the engines differ at step {step}: CybORG gives {real}, and the fast engine {ours}"
    crashed = isinstance(traces[0][-1], str)
    real = traces[0][-1] if crashed else list(envs[0].score)
    stored = row["error"] or [row[column] for column in SCORE_COLUMNS]
    return None if real == stored else f"the row has {stored}, and CybORG gives {real}"


def _trace(env: Cage2Env, settings: Settings, row: dict[str, Any]) -> list[tuple[str, float] | str]:
    observation, _ = env.reset(seed=row["seed"], options=reset_options(settings))
    trace: list[tuple[str, float] | str] = [("".join(map(str, observation)), 0.0)]
    try:
        for action in row["actions"]:
            observation, reward, *_ = env.step(action)
            trace.append(("".join(map(str, observation)), reward))
    except SimulationError as error:
        trace.append(str(error))
    return trace
