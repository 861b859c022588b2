"""``aces-gym replay --timeline``: one stored episode as a picture."""

from pathlib import Path

from aces_gym.errors import InputError
from aces_gym.files.atomic import write_file
from aces_gym.study.report import canvas
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial


def write_timeline(study: Study, trial: Trial, index: int, path: Path, engine: str = "auto") -> None:
    """Draw the episode at this ``index`` of a trial, in the format that the file's name ends in."""
    if (kind := path.suffix.lower().removeprefix(".")) not in canvas.FORMATS:
        raise InputError(f"a timeline's name ends in .png, .pdf or .svg, not {path}")
    write_file(path, trial.challenge.analysis(study, engine).timeline(trial, study.rows(trial).slice(index, 1), kind))
