"""Reads what Stable-Baselines3 saved, also in its releases 1.x, without the old ``gym`` or the Python of that time."""

import base64
import io
import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aces_gym.errors import InputError

# The rest serves only training, and has schedules whose bytecode no other Python can read.
_NEEDED = (
    "policy_class",
    "policy_kwargs",
    "observation_space",
    "action_space",
    "start_time",
    "n_delta",
    "use_sde",
    "_last_obs",
    "_last_original_obs",
)
_RENAMED = {"gym.spaces.": "gymnasium.spaces.", "numpy.core.": "numpy._core."}  # Gymnasium's spaces take gym's state
_SHARED = "mlp_extractor.shared_net."
_HEADS = {"pi": "mlp_extractor.policy_net.", "vf": "mlp_extractor.value_net."}
_EXTRACTOR = "features_extractor."


class _Unused:
    """Stands in for the random generator of an old space."""

    def __init__(self, *_: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "gym.utils.seeding":
            return _Unused
        for old, new in _RENAMED.items():
            if module.startswith(old):
                module = new + module.removeprefix(old)
        return super().find_class(module, name)


def unpickle(content: bytes) -> Any:
    return _Unpickler(io.BytesIO(content)).load()


def read_attributes(path: Path) -> dict[str, Any]:
    """Those of a model that it takes to play it."""
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
    except (zipfile.BadZipFile, KeyError, ValueError):
        data = {}
    if not isinstance(data, dict) or "policy_class" not in data:
        raise InputError(f"{path.name} is not a model that Stable-Baselines3 saved")
    return {name: _attribute(name, data[name]) for name in _NEEDED if name in data}


def _attribute(name: str, stored: Any) -> Any:
    if not isinstance(stored, dict) or ":serialized:" not in stored:
        return stored
    try:
        return unpickle(base64.b64decode(stored[":serialized:"]))
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"its {name} can't be loaded here ({error}). A class that the training script itself defines is saved "
            "for that Python version alone; move it to a module, and save the model again"
        ) from None


def without_shared_layers(options: Mapping[str, Any], weights: Any) -> tuple[dict[str, Any], Any]:
    """Before 1.8, the numbers that begin a ``net_arch`` were layers of both actor and critic. Each gets a copy."""
    arch = options.get("net_arch")
    has_shared = any(name.startswith(_SHARED) for name in weights)
    if not isinstance(arch, list) or not (has_shared or any(isinstance(part, dict) for part in arch)):
        return dict(options), weights
    shared = [size for size in arch if not isinstance(size, dict)]
    own = next((part for part in arch if isinstance(part, dict)), {})
    moved: dict[str, Any] = {}
    for name, weight in weights.items():
        if name.startswith(_SHARED):
            moved |= {head + name.removeprefix(_SHARED): weight for head in _HEADS.values()}
        elif head := next((head for head in _HEADS.values() if name.startswith(head)), None):
            index, kind = name.removeprefix(head).split(".")
            moved[f"{head}{int(index) + 2 * len(shared)}.{kind}"] = weight  # an activation follows each layer
        else:
            moved[name] = weight
    return {**options, "net_arch": {head: shared + own.get(head, []) for head in _HEADS}}, moved


def with_both_extractors(weights: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Before 1.7, the feature extractor of actor and critic was saved under one name alone."""
    copies = {f"{head}_{name}": weights[name] for name in weights if name.startswith(_EXTRACTOR) for head in _HEADS}
    return {name: weight for name, weight in copies.items() if name in wanted} | dict(weights)
