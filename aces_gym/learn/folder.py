"""A training's folder. Each file appears whole or not at all, so a training can be killed at any time."""

import io
import json
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from filelock import FileLock, Timeout

from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.errors import InputError
from aces_gym.files.atomic import write_file

POLICY, RECORD, STATE = "policy.safetensors", "training.json", "state.pt"
CURVE, CHART, CHECKPOINTS, RIVALS = "curve.csv", "curve.png", "checkpoints", "rivals"
_OURS = (POLICY, STATE, CURVE, CHART, CHECKPOINTS, RIVALS)


class Point(NamedTuple):
    """The end of a round, and the mean score of its episodes."""

    steps: int
    seconds: float
    score: float


Curve = list[Point]


def reached(curve: Curve) -> Point:
    return curve[-1] if curve else Point(0, 0.0, 0.0)


class TrainingFolder:
    def __init__(self, path: Path, description: Description) -> None:
        self._path, self.is_finished = path, False
        options = description.model_dump(mode="json", exclude={"format"})
        self._options: dict[str, Any] = options.pop("training") | options

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Raises InputError if the folder holds anything but this training, or if that is running."""
        if self._path.exists() and not self._path.is_dir():
            raise InputError(f"{self._path} is a file, not a folder")
        try:
            lock = FileLock(self._path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"another training is running in {self._path}") from None
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None
        with lock:
            self._claim()
            yield self

    def resume(self) -> tuple[Curve, dict[str, Any]]:
        """How far it has come, and the state of the learner's parts. What lies past that is of a lost stretch."""
        done, parts = self._state()
        for path in (self._path / CHECKPOINTS).glob(_checkpoint_name("[0-9]" * 12)):
            if path.name > _checkpoint_name(f"{reached(done).steps:012d}"):
                path.unlink()
        if not done and (self._path / RIVALS).exists():
            shutil.rmtree(self._path / RIVALS)
        return done, parts

    def curve(self) -> Curve:
        """Of a finished training, which no longer needs its state."""
        try:
            rows = (line.split(",") for line in (self._path / CURVE).read_text().splitlines()[1:])
            return [Point(int(steps), float(seconds), float(score)) for steps, seconds, score in rows]
        except (OSError, ValueError):
            raise InputError(f"the training in {self._path} is finished, but its {CURVE} can't be read") from None

    def _state(self) -> tuple[Curve, dict[str, Any]]:
        if not (self._path / STATE).exists():
            return [], {}
        try:
            state = torch.load(self._path / STATE, weights_only=True)
            return [Point(*point) for point in state["curve"]], state["parts"]
        except (OSError, RuntimeError, EOFError, LookupError, pickle.UnpicklingError) as error:
            raise InputError(f"{self._path / STATE} is damaged ({error!s:.100}); delete it to train anew") from None

    def save(self, done: Curve, parts: dict[str, Any]) -> None:
        torch.save({"curve": list(map(tuple, done)), "parts": parts}, content := io.BytesIO())
        write_file(self._path / STATE, content.getvalue())
        lines = [",".join(Point._fields), *(",".join(map(str, point)) for point in done)]
        write_file(self._path / CURVE, "\n".join([*lines, ""]).encode())
        self._record(done, finished=False)

    def keep(self, policy: PolicyFile, done: Curve) -> None:
        write_file(self._path / CHECKPOINTS / _checkpoint_name(f"{reached(done).steps:012d}"), policy.to_bytes())

    def finish(self, policy: PolicyFile, done: Curve) -> None:
        write_file(self._path / POLICY, policy.to_bytes())
        write_file(self._path / CHART, _chart(done))
        self._record(done, finished=True)

    def _claim(self) -> None:
        if not (self._path / RECORD).exists():
            if taken := [name for name in _OURS if (self._path / name).exists()]:
                raise InputError(f"{self._path} is no training's folder, and its {taken[0]} would be overwritten")
            self._record([], finished=False)
        try:
            record = json.loads((self._path / RECORD).read_bytes())
            stored, is_finished, release = dict(record["options"]), record["finished"], record["software"]["aces-gym"]
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{self._path / RECORD} is not a record of `aces-gym train`; choose another folder"
            ) from None
        if changed := [name for name in self._options if stored.get(name) != self._options[name]]:
            was, now = (json.dumps(options.get(changed[0])) for options in (stored, self._options))
            change = f"{changed[0]} was {was:.200} and is now {now:.200}"
            raise InputError(f"{self._path} holds another training, so choose another folder: {change}")
        self.is_finished = is_finished and (self._path / POLICY).exists()
        if not self.is_finished and release != version("aces-gym"):
            raise InputError(f"{self._path} was begun by aces-gym {release}; finish it with that release")

    def _record(self, done: Curve, finished: bool) -> None:
        software = {name: version(name) for name in ("aces-gym", "torch", "numpy")}
        record = {"steps": reached(done).steps, "seconds": round(reached(done).seconds, 2), "finished": finished}
        record |= {"options": self._options, "software": software}  # type: ignore[dict-item]
        write_file(self._path / RECORD, json.dumps(record, indent=1).encode() + b"\n")


def _checkpoint_name(steps: str) -> str:
    return f"step-{steps}.safetensors"


def _chart(curve: Curve) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="million steps", ylabel="mean score in training", yscale="symlog")
    axes.plot([point.steps / 1e6 for point in curve], [point.score for point in curve])
    axes.grid(which="both", alpha=0.3)
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()
