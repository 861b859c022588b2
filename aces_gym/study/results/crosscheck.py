"""Replays a sample of a study's episodes on real CybORG, beside the engine that is used for speed."""

import itertools
import random
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from aces_gym.errors import InputError, SimulationError
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.results.folder import CROSS_CHECK, ResultFolder
from aces_gym.study.results.rows import score_columns
from aces_gym.study.results.stored_game import steps
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial

SAMPLE = 12
SAMPLE_STEPS = 600  # the default sample stops here, since CybORG plays only some hundred steps a second
Episode = tuple[Trial, dict[str, Any]]  # with its row


class Replay(NamedTuple):
    steps: list[tuple[str, Any]]  # each observation and reward, of both sides if red is no script
    ending: list[float] | str  # the score and its parts, or how the simulator crashed


class CrossCheck(BaseModel):
    episode_ids: list[str]
    steps: int
    differences: list[str]

    def __str__(self) -> str:
        found = f"{len(self.differences)} DIFFER" if self.differences else "no difference"
        count = len(self.episode_ids)
        return f"Replayed {count:,} episode{'' if count == 1 else 's'} ({self.steps:,} steps) on CybORG: {found}."


def stored_check(folder: ResultFolder) -> CrossCheck | None:
    return folder.load(CROSS_CHECK, CrossCheck.model_validate_json) if (folder.path / CROSS_CHECK).exists() else None


def store_check(folder: ResultFolder, checked: CrossCheck) -> None:
    """A difference that was once found stays on record, whatever a later sample finds."""
    earlier = stored_check(folder)
    if not (earlier and earlier.differences):
        folder.write(CROSS_CHECK, checked.model_dump_json(indent=1).encode() + b"\n")


def sample_size(inputs: Inputs, check: int | None) -> int | None:
    """The episodes to replay on CybORG, as the user's ``check`` gives them. A game without that engine has none."""
    if inputs.challenge.has_cyborg:
        return check
    if check:
        raise InputError(f"--check replays episodes on CybORG, and {inputs.challenge.name} has no such engine")
    return 0


def cross_check(
    study: Study, trials: Sequence[Trial], count: int | None, engine: str, first: Iterable[Episode] = ()
) -> CrossCheck:
    """Compare every observation, reward and stored score: of the ``first`` episodes, and then of a sample.

    That is added until there are ``count`` episodes, or as many as the default.
    """
    checked = CrossCheck(episode_ids=[], steps=0, differences=[])

    @lru_cache(24)
    def make(digest: str, settings: GameSettings, name: str) -> Any:
        return study.inputs.challenge.move_env(study.scenario(digest), settings, engine=name)

    def replay(name: str, trial: Trial, row: dict[str, Any]) -> Replay:
        return _replay(make(trial.scenario_digest, trial.settings, name), row)

    def needs_more(_: Episode) -> bool:
        return len(done) < SAMPLE and checked.steps < SAMPLE_STEPS if count is None else len(done) < count

    done: set[str] = set()
    for trial, row in itertools.chain(first, itertools.takewhile(needs_more, _sample(study, trials))):
        if row["episode_id"] in done:
            continue
        ours = replay(engine, trial, row)
        if row["error"] and not isinstance(ours.ending, str):  # its agent failed, so the game has nothing to confirm
            continue
        done.add(row["episode_id"])
        checked.episode_ids.append(row["episode_id"])
        checked.steps += len(row["actions"])
        stored = row["error"] or [row[column] for column in score_columns(trial.challenge)]
        if difference := _difference(ours if engine == "cyborg" else replay("cyborg", trial, row), ours, stored):
            checked.differences.append(f"{row['episode_id']} ({trial.cell}, episode {row['episode']}): {difference}")
    return checked


def find_rows(folder: ResultFolder, episode_ids: Collection[str]) -> Iterator[Episode]:
    for trial in folder.trials if episode_ids else ():
        if indices := [index for index, episode_id in enumerate(trial.episode_ids()) if episode_id in episode_ids]:
            yield from ((trial, row) for row in folder.rows(trial).take(indices).to_pylist())


def _sample(study: Study, trials: Sequence[Trial]) -> Iterator[Episode]:
    """Episodes in an order that the study's inputs fix, taking the cells in turn. Those with an attacker come first."""
    chance = random.Random(study.inputs.model_dump_json())
    cells = [list(group) for _, group in itertools.groupby(trials, lambda trial: trial.cell_key)]
    chance.shuffle(cells)
    cells.sort(key=lambda cell: cell[0].settings.red == "sleep")

    def episodes(cell: list[Trial]) -> Iterator[Episode]:
        for trial in chance.sample(cell, len(cell)):
            table = study.rows(trial)
            for index in chance.sample(range(len(table)), len(table)):
                (row,) = table.slice(index, 1).to_pylist()
                if row["actions"]:
                    yield trial, row

    turns = deque(map(episodes, cells))
    while turns:
        if episode := next(turns[0], None):
            yield episode
            turns.rotate(-1)
        else:
            turns.popleft()


def _difference(real: Replay, ours: Replay, stored: list[float] | str) -> str | None:
    for step, pair in enumerate(zip([*real.steps, real.ending], [*ours.steps, ours.ending], strict=False)):
        if pair[0] != pair[1]:
            return f"the engines differ at step {step}: CybORG gives {pair[0]}, and the fast engine {pair[1]}"
    return None if real.ending == stored else f"the row has {stored}, and CybORG gives {real.ending}"


def _replay(env: Any, row: dict[str, Any]) -> Replay:
    played = []
    try:
        for observation, reward in steps(env, row):
            views = observation.values() if isinstance(observation, dict) else [observation]
            played.append((" ".join("".join(map(str, bits)) for bits in views), reward))
    except SimulationError as error:
        return Replay(played, str(error))
    return Replay(played, list(env.score))
