"""How a saved model was trained: from its file and from what the user states. Nothing is inferred from a size."""

from collections.abc import Mapping
from itertools import product
from typing import Any, get_args

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from aces_gym.envs import Game, Memory
from aces_gym.envs.config import SpaceKind
from aces_gym.envs.features.protocol import ActionKind, ObservationKind
from aces_gym.envs.spaces import metadata_of, spaces_for
from aces_gym.errors import InputError
from aces_gym.scenario.actions import Side
from aces_gym.scenario.model import MAX_HOSTS
from aces_gym.scenario.settings import Settings, check_choice, check_count

FEATURES = {"observation": "challenge", "actions": "challenge"}
_STATE_WRAP = "If it was trained behind wrappers or with a mask of your own, state them as 'wrap: file.py:function'"


def check_side(policy: Any, side: Side) -> None:
    """A model with neither of our spaces must fit the side's sizes, which is checked later."""
    left = metadata_of(policy.action_space) | metadata_of(policy.observation_space)
    if left and (trained := left.get("side", "blue")) != side:
        raise InputError(f"its file shows that it was trained to play {trained}, not {side}")


def env_options(policy: Any, stated: Mapping[str, Any] | None, wrapped: bool) -> dict[str, Any]:
    """The keywords of the env that it was trained on."""
    observed, acted = metadata_of(policy.observation_space), metadata_of(policy.action_space)
    left = acted | observed
    for name in {*FEATURES, "slots"} & left.keys() & (stated or {}).keys():
        if stated and stated[name] != left[name]:
            raise InputError(f"env: its file shows that it was trained with {name} {left[name]}. {_STATE_WRAP}")
    if not wrapped:  # a space without our metadata is a wrapper's, whatever lay behind it
        left = {
            "observation": observed.get("observation"),
            "actions": acted.get("actions"),
            "slots": left.get("slots"),
            "space": observed.get("space"),
        }
    return FEATURES | {name: value for name, value in left.items() if value} | dict(stated or {})


def check_env_keywords(stated: Mapping[str, Any]) -> None:
    """All the env's keywords may be stated, though few change what a model sees."""
    choices = {"observation": ObservationKind, "actions": ActionKind, "space": SpaceKind}
    for name, value in stated.items():
        others = ("scenario", "engine", "mixture", "slots", "blue", "zero_sum", "reward", "threads", "info")
        check_choice("a keyword", name, (*others, *choices, *vars(Settings())))
        if name in choices:
            check_choice(name, value, get_args(choices[name]))
        if name == "slots":
            check_count(name, value, 1, MAX_HOSTS)


def had_our_masks(saved: Mapping[str, Any]) -> bool:
    """In its latest training. A model that was loaded and trained on keeps the spaces of its first."""
    return metadata_of(saved["action_space"]).get("masked_at", -1) >= (saved.get("start_time") or 0)


def is_ars(saved: Mapping[str, Any]) -> bool:
    return "n_delta" in saved


def check_fit(policy: Any, game: Game, memory: Memory, space: str, is_stated: bool, has_unknown_mask: bool) -> None:
    observed, size = policy.observation_space, memory.observation_size
    is_ours = is_stated or observed in (spaces_for(memory.features, {"space": space})[0], spaces.Box(-1, 1, (size,)))
    if _fits(policy, memory, space) and is_ours and not has_unknown_mask:
        return
    for observation, actions in product(get_args(ObservationKind), get_args(ActionKind)):
        if _fits(policy, type(memory)(game, 1, observation, actions, memory.slots)):
            line = f"env: {{observation: {observation}, actions: {actions}}}"
            raise InputError(
                f"its file doesn't show which features{' and mask' if has_unknown_mask else ''} it was trained with. "
                f"If they were those of aces-gym's env, add '{line}' to its entry. {_STATE_WRAP}"
            )
    raise InputError(
        f"its spaces {observed} and {policy.action_space} fit none of this scenario's observation and action options. "
        f"To play other networks than its own, a model must be trained with 'slots'. {_STATE_WRAP}"
    )


def check_wrapped(policy: Any, env: gym.Env[Any, Any], has_unknown_mask: bool) -> None:
    if has_unknown_mask and env.get_wrapper_attr("action_masks") == env.unwrapped.get_wrapper_attr("action_masks"):
        raise InputError("its file doesn't show its mask, and wrap gives none; add it there, or state 'env' for ours")
    theirs, ours = ((each.observation_space, each.action_space) for each in (policy, env))
    if (_shape(theirs[0]), spaces.flatdim(theirs[0]), theirs[1]) != (_shape(ours[0]), spaces.flatdim(ours[0]), ours[1]):
        raise InputError(
            f"it has the spaces {theirs[0]} and {theirs[1]}, and wrap gives {ours[0]} and {ours[1]}; "
            "state under 'env' the keywords of the env that was wrapped in training"
        )


def check_normalization(saved: Mapping[str, Any], statistics: Any, is_stated: bool, wrapped: bool) -> None:
    """SB3 saves the last observations that the model saw, and beside them raw ones if there was a VecNormalize."""
    last: Any = saved.get("_last_obs")
    advice = "state 'normalize: FILE', the file that VecNormalize.save wrote"
    if statistics and statistics.norm_obs:
        return
    last = 0 if (is_unknown := last is None or is_ars(saved)) else last  # ARS keeps only its first, which are zeros
    seen = np.concatenate([np.ravel(part) for part in (last.values() if isinstance(last, dict) else [last])])
    if _is_shortlist(last) and seen.min() >= 0:  # half of its values would be negative after normalising
        return
    if _is_graph(last) and 0 <= last["hosts"].min() <= last["hosts"].max() <= 1:
        seen = np.concatenate([last["links"].ravel(), last["present"].ravel()])  # which are whole numbers
    elif not wrapped and not np.isin(seen, (0, 1)).all():
        values = "a graph's" if _is_graph(last) else "a shortlist's" if _is_shortlist(last) else "bits"
        raise InputError(f"its file shows that it was trained on other values than {values}; {advice}. {_STATE_WRAP}")
    in_doubt = (seen % 1).any() or (is_unknown and isinstance(saved["observation_space"], spaces.Box | spaces.Dict))
    if in_doubt and saved.get("_last_original_obs") is not None and not is_stated:
        raise InputError(f"it may have been trained on normalised observations; {advice}, or 'normalize: false'")


def _is_graph(observations: Any) -> bool:
    return isinstance(observations, dict) and observations.keys() == {"hosts", "links", "present"}


def _is_shortlist(observations: Any) -> bool:
    return isinstance(observations, dict) and observations.keys() == {"hosts", "whole"}


def _fits(policy: Any, memory: Memory, space: str = "bits") -> bool:
    observed, acted = spaces_for(memory.features, {"space": space})
    return (_shape(policy.observation_space), policy.action_space) == (_shape(observed), acted)


def _shape(space: gym.Space[Any]) -> object:
    return {name: part.shape for name, part in space.items()} if isinstance(space, spaces.Dict) else space.shape
