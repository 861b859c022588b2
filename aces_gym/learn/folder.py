"""A training's folder. Each file appears whole or not at all, so a training can be killed at any time."""

import io
import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.agents.saved.training_folder import (
    CHART,
    CHECKPOINTS,
    CURVE,
    EVENTS,
    POLICY,
    RECORD,
    RIVALS,
    STAGES,
    STAGES_CHART,
    STATE,
)
from aces_gym.errors import InputError
from aces_gym.files.atomic import sole_use, write_file
from aces_gym.files.redaction import without_home
from aces_gym.learn.curve import Curve, Point, from_table, reached, to_chart, to_events, to_table
from aces_gym.learn.recipe import Recipe

_OURS = (POLICY, STATE, CURVE, CHART, EVENTS, CHECKPOINTS, RIVALS, STAGES, STAGES_CHART)
_CRITIC_OF_0_2 = {"critic": "features", "hints": "inputs", "value": "value"}  # its layers' names then and now


class Begun(NamedTuple):
    """The form and the recipe of a training that has finished a round."""

    form: str
    recipe: Recipe
    is_of_0_2: bool


def begun_in(path: Path) -> Begun | None:
    try:
        record = json.loads((path / RECORD).read_bytes())
        form, recipe = record["options"]["form"], record["options"]["recipe"]
        return Begun(form, Recipe(**recipe), "entropy_decay" not in recipe) if record["steps"] else None
    except (OSError, ValueError, KeyError, TypeError):  # opening the folder says what is wrong with it
        return None


class TrainingFolder:
    def __init__(
        self, path: Path, description: Description, opponents: dict[str, dict[str, str]], model: dict[str, str]
    ) -> None:
        """The ``opponents``, by their labels, and the user's ``model`` have digests by which they are known again."""
        self._path, self.is_finished, self._opponents, self._model = path, False, opponents, model
        self._options, self._releases = _options_of(description), {version("aces-gym")}

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Raises InputError if the folder holds anything but this training, or if that is running."""
        with sole_use(self._path, "training"):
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
        write_file(self._path / EVENTS, to_events(done))
        self._logged = len(done)
        return done, parts

    def curve(self) -> Curve:
        """As far as the training was last saved."""
        try:
            return from_table((self._path / CURVE).read_text())
        except (OSError, ValueError, TypeError):
            raise InputError(f"{self._path / CURVE} can't be read") from None

    def _state(self) -> tuple[Curve, dict[str, Any]]:
        if not (path := self._path / STATE).exists():
            return [], {}
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch writes these checksums, and doesn't read them
                    raise zipfile.BadZipFile("its content doesn't match its checksum")
            state = torch.load(path, "cpu", weights_only=True)
            done, parts = [Point(*point) for point in state["curve"]], state["parts"]
            if "scale" in parts.get("model", ()):
                parts = _from_0_2(parts)
        except Exception as error:  # a damaged archive or pickle can raise anything
            raise InputError(f"{path} is damaged ({error!s:.100}); delete it to train anew") from None
        # The curve is written after the state, so it may be behind, but it never differs.
        recorded = self.curve() if (self._path / CURVE).exists() else []
        if done and (state.get("identity", self._identity) != self._identity or done[: len(recorded)] != recorded):
            raise InputError(f"{path} is the state of another training; put back its own, or delete it to train anew")
        return done, parts

    @property
    def _identity(self) -> str:
        return json.dumps(self._options, sort_keys=True)

    def save(self, done: Curve, parts: dict[str, Any]) -> None:
        state = {"curve": list(map(tuple, done)), "parts": parts, "identity": self._identity}
        torch.save(state, content := io.BytesIO())
        write_file(self._path / STATE, content.getvalue())
        write_file(self._path / CURVE, to_table(done))
        with (self._path / EVENTS).open("ab") as events:  # a TensorBoard that is watching reads only what is added
            events.write(to_events(done[self._logged :]))
        self._logged = len(done)
        self._record(done, finished=False)

    def keep(self, policy: PolicyFile, done: Curve) -> None:
        write_file(self._path / CHECKPOINTS / _checkpoint_name(f"{reached(done).steps:012d}"), policy.to_bytes())

    def finish(self, policy: PolicyFile, done: Curve) -> None:
        write_file(self._path / POLICY, policy.to_bytes())
        write_file(self._path / CHART, to_chart(done))
        self._record(done, finished=True)

    def _claim(self) -> None:
        if not (self._path / RECORD).exists():
            if taken := [name for name in _OURS if (self._path / name).exists()]:
                raise InputError(f"{self._path} is no training's folder, and its {taken[0]} would be overwritten")
            self._record([], finished=False)
        try:
            record = json.loads((self._path / RECORD).read_bytes())
            stored, is_finished, has_begun = _comparable(record["options"]), record["finished"], record["steps"] > 0
            known, releases = dict(record.get("opponents", {})), record["software"]["aces-gym"].split(" and ")
            model = dict(record.get("model", {}))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self._path / RECORD} is not a record of `aces-gym train`; choose another folder"
            ) from None
        if not (has_begun or is_finished):  # so a run that failed at its first step doesn't block the corrected one
            (self._path / STATE).unlink(missing_ok=True)
            (self._path / CURVE).unlink(missing_ok=True)
            self._record([], finished=False)
            return
        if change := next(self._changes(stored, known, model), None):
            if is_finished and stored.get("budget") != self._options["budget"]:
                change += f". To train its policy further there, add --init {self._path / POLICY}"
            raise InputError(f"{self._path} holds another training, so choose another folder: {change}")
        self._releases.update(releases)
        self.is_finished = is_finished and (self._path / POLICY).exists()
        if self.is_finished:
            self._check_policy()

    def _changes(
        self, stored: dict[str, Any], known: dict[str, dict[str, str]], model: dict[str, str]
    ) -> Iterator[str]:
        for name in self._options | stored:
            if (was := stored.get(name)) != (now := self._options.get(name)):
                yield f"{name} was {json.dumps(was):.200} and is now {json.dumps(now):.200}"
        for part, digest in self._model.items():
            if model.get(part, digest) != digest:
                yield f"the model has changed in its {part}"
        for label, digests in self._opponents.items():
            for part, digest in digests.items():
                if known.get(label, {}).get(part, digest) != digest:
                    yield f"the opponent {label} has changed in its {part}"

    def _check_policy(self) -> None:
        advice = "delete it, and the same command writes it anew"
        try:
            description = PolicyFile.read(self._path / POLICY).description
        except InputError as error:
            raise InputError(f"{error}; {advice}") from None
        if _comparable(_options_of(description)) != self._options | {"steps": reached(self.curve()).steps}:
            raise InputError(f"{self._path / POLICY} is not this training's final policy; {advice}")

    def _record(self, done: Curve, finished: bool) -> None:
        software = {
            "aces-gym": " and ".join(sorted(self._releases)),
            "torch": version("torch"),
            "numpy": version("numpy"),
        }
        record: dict[str, Any] = {
            "steps": reached(done).steps,
            "seconds": round(reached(done).seconds, 2),
            "finished": finished,
        }
        record |= {"options": self._options, "opponents": self._opponents, "software": software}
        record |= {"model": self._model} if self._model else {}
        write_file(self._path / RECORD, json.dumps(record, indent=1).encode() + b"\n")


def _options_of(description: Description) -> dict[str, Any]:
    options = description.model_dump(mode="json", exclude={"format"})
    return options.pop("training") | options


def _comparable(options: dict[str, Any]) -> dict[str, Any]:
    """Stored options as they are written now. Format 1 may also have one draw of a mixture, and the home folder."""
    env = {name: value for name, value in options["env"].items() if name not in options["env"].get("mixture", {})}
    recipe = asdict(Recipe(**options["recipe"]))
    return options | {"env": env, "against": list(map(without_home, options["against"])), "recipe": recipe}


def _from_0_2(parts: dict[str, Any]) -> dict[str, Any]:
    """That release kept the critic among the policy's layers. Its optimizer was another, so ours begins anew."""

    def renamed(key: str) -> str:
        if key == "scale":
            return "critic.scale"
        _, layer, kind = key.split(".")
        return f"critic.{_CRITIC_OF_0_2[layer]}.{kind}" if layer in _CRITIC_OF_0_2 else f"policy.{layer}.{kind}"

    return {name: {renamed(key): tensor for key, tensor in parts[name].items()} for name in ("model", "actor")}


def _checkpoint_name(steps: str) -> str:
    return f"step-{steps}.safetensors"
