"""Which of a method's agents come from one training, so that its checkpoints never count as independent seeds."""

import itertools
import json
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from aces_gym.agents.loading import parse_reference
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.saved.policy_file import PolicyFile
from aces_gym.agents.saved.training_folder import is_unfinished
from aces_gym.agents.spec import AgentSpec, json_digest

_MAX_DATA = 256 << 20
UNFINISHED = "the training in {} is not finished, so it would count wrongly; finish it, or move it away"
_STATE = "say which training each comes from with 'training', such as training: \"*\" beside a pattern"


class _Model(NamedTuple):
    spec: AgentSpec  # with the progress that its file shows
    seed: int | None
    origin: str  # equal only within one training, though not always throughout it
    began: int = 0  # the steps that it had when its origin began
    has_stated_steps: bool = False
    budget: int = 0  # the steps that its training was to have


def with_trainings(bundles: list[Bundle]) -> list[Bundle]:
    """The agents of one method, each with its training and its progress. Raises ValueError where that is in doubt."""
    models = list(map(_read, bundles))
    if len({model.spec.training is None for model in models}) > 1:
        raise ValueError("state 'training' for all of its agents, or for none")
    unnamed = [model for model in models if model.spec.training is None and model.seed is None]
    last = {origin: max(group, key=_progress).spec for origin, group in _by(unnamed, lambda one: one.origin).items()}
    # Models that have come equally far can't be checkpoints of each other. Any others may be.
    unlike = {spec.progress: spec.label for spec in last.values() if spec.trained_steps is not None}
    if len(unlike) > 1:
        first, second, *_ = unlike.values()
        raise ValueError(f"{first} and {second} may be checkpoints of one training, or not; {_STATE}")

    def name(model: _Model) -> str:
        return model.spec.training or (last[model.origin].label if model.seed is None else f"seed {model.seed}")

    for first_model, other in _neighbours(models, lambda one: one.origin):
        if name(first_model) != name(other):
            both = f"{first_model.spec.label} and {other.spec.label}"
            raise ValueError(f"{both} are of one training or seed, so they can't count as two; correct 'training'")
    for first_model, other in _neighbours(models, lambda one: (name(one), one.spec.progress)):
        if (first_model.origin, first_model.spec.args) != (other.origin, other.spec.args):
            both = f"{first_model.spec.label} and {other.spec.label} differ, and both have the training {name(other)!r}"
            advice = "give each its 'trained_steps'" if other.spec.trained_steps is None else _STATE
            raise ValueError(f"{both} and the same steps; {advice}")
    for earlier, later in _neighbours(sorted(models, key=_progress), name):
        _check_order(earlier, later, name(later))
    _check_finished([max(group, key=_progress) for group in _by(models, name).values()], len(models))
    return [
        replace(bundle, spec=model.spec.model_copy(update={"training": name(model)}))
        for bundle, model in zip(bundles, models, strict=True)
    ]


def _check_finished(last: list[_Model], count: int) -> None:
    """Refuse a training whose ``last`` agent falls short of the others. SB3's best model, if alone, may be early."""
    furthest = max(model.spec.trained_steps or 0 for model in last)
    for model in last:
        steps = model.spec.trained_steps or 0
        is_chosen = count == len(last) and Path(model.spec.agent).name == "best_model.zip"
        if not is_chosen and not model.has_stated_steps and steps < min(furthest, model.budget):
            short = f"the training of {model.spec.label} ends after {steps:,} of its {model.budget:,} steps"
            raise ValueError(f"{short}, and others go further; finish it or leave it out, or state its 'trained_steps'")


def _check_order(earlier: _Model, later: _Model, training: str) -> None:
    """Refuse two agents of one training unless the ``later``, which alone would count, goes on from the other."""
    both, steps = f"{earlier.spec.label} and {later.spec.label}", earlier.spec.trained_steps
    if later.spec.training is None and earlier.origin != later.origin and later.began < (steps or 0):
        raise ValueError(f"{both} have one seed, but neither goes on from the other; {_STATE}")
    # SB3 counts its steps from 0 in each call of `learn`, and its updates throughout.
    is_recounted = later.spec.updates < earlier.spec.updates and not (
        earlier.has_stated_steps or later.has_stated_steps
    )
    if is_recounted or (steps is None) != (later.spec.trained_steps is None):
        cause = f"{both} have the training {training!r}, and their steps don't show which came later"
        raise ValueError(f"{cause}; give each its 'trained_steps'")


def _progress(model: _Model) -> tuple[int, int]:
    return model.spec.progress


def _by(models: list[_Model], key: Callable[[_Model], Any]) -> dict[Any, list[_Model]]:
    groups = defaultdict(list)
    for model in models:
        groups[key(model)].append(model)
    return groups


def _neighbours(models: list[_Model], key: Callable[[_Model], Any]) -> Iterable[tuple[_Model, _Model]]:
    return itertools.chain.from_iterable(map(itertools.pairwise, _by(models, key).values()))


def _read(bundle: Bundle) -> _Model:
    spec, kind = bundle.spec, parse_reference(bundle.spec.agent).kind
    if kind == "policy":
        metadata = PolicyFile.read(bundle.root / spec.agent).description.model_dump()
        steps, seed, updates = metadata["training"].pop("steps", None), metadata["training"].get("seed"), None
        origin = None if seed is None else json_digest(metadata)
        budget = _count(dict(metadata["training"].get("budget", {})).get("steps"))
        if spec.trained_steps is None and is_unfinished(home := (bundle.root / spec.agent).parent.parent):
            raise ValueError(UNFINISHED.format(os.path.relpath(home, bundle.root)))
    elif kind == "model":
        metadata = _sb3_data(bundle.root / spec.agent)
        steps, seed, updates = (metadata.get(key) for key in ("num_timesteps", "seed", "_n_updates"))
        origin = metadata.get("start_time")  # of its last call of `learn`
        budget = _count(metadata.get("_total_timesteps"))
    else:
        return _Model(spec, None, spec.content)
    steps = _count(steps) if spec.trained_steps is None else spec.trained_steps
    shown = spec.model_copy(update={"trained_steps": steps, "updates": _count(updates) or 0})
    began = _count(metadata.get("_num_timesteps_at_start")) or 0
    origin = str(origin or spec.files[spec.agent])
    return _Model(shown, _count(seed), origin, began, spec.trained_steps is not None, budget or 0)


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**63 else None


def _sb3_data(path: Path) -> dict[str, Any]:
    """A zip's plain values. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("data") as file:
            return dict(json.loads(file.read(_MAX_DATA)))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        raise ValueError(f"{path} is damaged, or no model that Stable-Baselines3 saved") from None
