"""One stored episode, played again for people to watch."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from aces_gym.errors import InputError, SimulationError
from aces_gym.files.atomic import atomic_writer
from aces_gym.files.redaction import printable
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.rows import NOTE_COLUMNS
from aces_gym.study.results.stored_game import ReplayMismatch, steps
from aces_gym.study.results.trials import Trial

MAX_GIF_STEPS = 1_000


def find_episode(folder: ResultFolder, wanted: str) -> tuple[Trial, dict[str, Any]]:
    """The row whose id begins with ``wanted``, with or without ``episode-``."""
    prefix = "episode-" + wanted.strip().lower().removeprefix("episode-")
    matches = (
        (trial, index)
        for trial in folder.trials
        for index, episode_id in enumerate(trial.episode_ids())
        if episode_id.startswith(prefix)
    )
    if (match := next(matches, None)) is None:
        raise InputError(f"{folder.path} has no episode {wanted!r:.80}; ids are in the report and in episodes/")
    if next(matches, None):
        raise InputError(f"several episodes begin with {wanted!r}; give more of the id")
    trial, index = match
    if not folder.has(trial):
        raise InputError(f"that episode has not been played yet ({trial})")
    return trial, folder.rows(trial).slice(index, 1).to_pylist()[0]


def frames(folder: ResultFolder, trial: Trial, row: dict[str, Any], mode: str, engine: str) -> Iterator[Any]:
    """The episode's start and each of its steps. A failed episode is shown as far as it went."""
    network = folder.scenario(trial.scenario_digest)
    env = trial.challenge.move_env(network, trial.settings, engine=engine, render_mode=mode)
    score = None
    with suppress(SimulationError):
        for _ in steps(env, row):
            yield env.render()
        score = env.score[0]
    if row["score"] is not None and score != row["score"]:
        raise ReplayMismatch(f"the row's score is {row['score']}, and its seed and actions give {score}")


def notes_at(row: dict[str, Any], step: int) -> list[str]:
    """What the agents noted as they chose their actions for this step, counted from 1. It is safe for a terminal."""
    found = {side: (row.get(column) or [])[step - 1 : step] for side, column in NOTE_COLUMNS.items()}
    return [
        f"{side.capitalize()}'s note: {printable(notes[0])}" for side, notes in found.items() if step and any(notes)
    ]


def write_gif(pictures: Iterator[Any], path: Path, fps: float) -> None:
    images = (Image.fromarray(picture).quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures)
    with atomic_writer(path) as file:
        next(images).save(file, "GIF", save_all=True, append_images=images, duration=round(1000 / fps), loop=0)
