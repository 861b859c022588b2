"""How a training's folder knows an opponent again, beyond its name and its own file."""

import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

import numpy as np

from aces_gym.agents.libraries import is_library
from aces_gym.agents.spec import json_digest

SAMPLE_EPISODES, SAMPLE_STEPS = 4, 50


def code_digest(*roots: Any) -> str:
    """Of classes or functions that need have no file, as in a notebook, with the code and constants they name."""
    return json_digest(list(_parts(roots, [])))


def play_digest(envs: Any) -> str:
    """Of what a batch shows to random moves, which follows from how its opponent plays."""
    digest, rng = hashlib.sha256(), np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(min(SAMPLE_STEPS, envs.episode(0).settings.steps)):
        masks = envs.action_masks()
        observations, rewards, *_ = envs.step((rng.random(masks.shape) * masks).argmax(axis=1))
        digest.update(observations.tobytes() + rewards.tobytes())
    return digest.hexdigest()


def _parts(value: Any, seen: list[Any]) -> Iterator[str]:
    value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
    if isinstance(value, bool | int | float | str | bytes | None):
        yield repr(value)
    elif isinstance(value, tuple):
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_names, value.co_consts), seen)
    elif (inspect.isclass(value) or inspect.isfunction(value)) and value not in seen:
        seen.append(value)
        if inspect.isclass(value):
            members = tuple(item for item in vars(value).items() if inspect.isfunction(item[1]) or item[0][:2] != "__")
            yield from _parts((value.__bases__, members), seen)
        elif (file := value.__code__.co_filename).startswith("<") or not is_library(file):
            named = inspect.getclosurevars(value)
            yield from _parts(
                (value.__code__, value.__defaults__, *sorted({**named.globals, **named.nonlocals}.items())), seen
            )
