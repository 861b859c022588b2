"""A policy as a torch module: the protocol that a user's model and the built-in forms follow, and playing one.

The class is built as ``Class(observation_space, action_space)``, from Gymnasium's spaces for one episode.

``forward(observations)`` gives ``logits, features``, each with a row for each observation. The caller applies the
masks, and the critic starts from the features.

A class with ``recurrent = True`` has ``forward(observations, state)``, and gives ``logits, features, state``. As in
``nn.LSTM``, the first two axes are then the step and the episode, and the state is None at the first step.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from aces_gym.agents.choosing import (
    Choose,
    Chooser,
    FeatureAgent,
    Generators,
    Spaces,
    choose_by_parts,
    choose_where,
    each,
    pick,
)
from aces_gym.agents.saved.policy_file import PolicyFile, Weights
from aces_gym.challenge import DEFAULT
from aces_gym.envs import Game, Memory
from aces_gym.envs.features.memory import MEMORIES
from aces_gym.envs.features.protocol import Indices, Masks, Observations
from aces_gym.envs.generators import seeded_generators
from aces_gym.errors import InputError


def build_module(model: Any, spaces: Spaces, seed: int) -> nn.Module:
    """The training's ``seed`` makes again any random tensor that is no part of the module's ``state_dict``."""
    try:
        inspect.signature(model).bind(*spaces)
    except TypeError as error:
        raise InputError(f"a model is built as Class(observation_space, action_space), but: {error}") from None
    with seeded_generators(seed):
        module = model(*spaces)
    if not isinstance(module, nn.Module):
        raise InputError(f"a model must be a torch.nn.Module, and {type(module).__name__} is none")
    return module


def is_recurrent(module: nn.Module) -> bool:
    return getattr(module, "recurrent", False) is True


def outputs_of(module: nn.Module, observations: Any, state: Any, shape: tuple[int, ...]) -> tuple[Tensor, Tensor, Any]:
    """Give the logits, which must have this ``shape``, the features and the next state. Bits become floats."""
    stay = isinstance(observations, dict) or getattr(module, "takes_bits", False)
    inputs = observations if stay else observations.float()
    names = ("logits", "features", "state") if is_recurrent(module) else ("logits", "features")
    outputs = module(inputs, state) if is_recurrent(module) else module(inputs)
    if not (
        isinstance(outputs, tuple | list) and len(outputs) == len(names) and all(map(torch.is_tensor, outputs[:2]))
    ):
        raise InputError(f"{type(module).__name__}.forward must return {', '.join(names)}")
    logits, features, *states = outputs
    if logits.shape != shape or features.shape[:-1] != shape[:-1]:
        wanted = (
            f"logits of the shape {tuple(shape)} and features of the shape ({', '.join(map(str, shape[:-1]))}, any)"
        )
        given = f"{tuple(logits.shape)} and {tuple(features.shape)}"
        raise InputError(f"{type(module).__name__}.forward must return {wanted}, not {given}")
    return logits.float(), features.float(), states[0] if states else None


def load_weights(module: nn.Module, weights: Weights) -> None:
    """Raises InputError unless they are exactly the module's."""
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        cause = " ".join(str(error).split("\n")[1:2]).strip()
        raise InputError(f"its weights don't fit this model on this network. {cause:.300}") from None


class OwnModel:
    """A policy file with the user's ``model`` class. That is built for each size of network."""

    def __init__(self, policy: PolicyFile, model: Any, deterministic: bool) -> None:
        self._policy, self._model, self._deterministic = policy, model, deterministic
        self._modules: dict[str, nn.Module] = {}

    def check(self, game: Game) -> None:
        """Raise InputError unless its weights fit this network."""
        self.module(Spaces.of(self._memory(game, 1).features))

    def agent(self, game: Game, rngs: Generators) -> FeatureAgent:
        memory = self._memory(game, len(rngs))
        return FeatureAgent(memory, self.chooser(Spaces.of(memory.features), rngs))

    def chooser(self, spaces: Spaces, rngs: Generators) -> Chooser:
        """For new episodes. A recurrent module sees every row in every step, so that its state moves on."""
        choose = partial(self._choose, module := self.module(spaces))
        if is_recurrent(module):
            return partial(_choose_everywhere, partial(choose_by_parts, choose, rngs, {}))
        return partial(choose_where, partial(_choose_without_state, choose), rngs)

    def module(self, spaces: Spaces) -> nn.Module:
        if (key := repr(spaces)) not in self._modules:
            module = build_module(self._model, spaces, self._policy.description.training["model_seed"])
            load_weights(module, self._policy.weights)
            self._modules[key] = module.eval()
        return self._modules[key]

    def _memory(self, game: Game, count: int) -> Memory:
        one = self._policy.description
        one.check_challenge(DEFAULT)
        slots = one.slots and max(one.slots, len(game.scenario.hosts))
        return MEMORIES[one.side](game, count, one.observation, one.actions, slots)

    @torch.no_grad()
    def _choose(
        self, module: nn.Module, observations: Observations, masks: Masks, state: Any, rngs: Generators
    ) -> tuple[Indices, Any]:
        steps = (1,) if is_recurrent(module) else ()
        inputs = each(lambda array: torch.from_numpy(array.reshape(*steps, *array.shape)), observations)
        logits, _, state = outputs_of(module, inputs, state, (*steps, *masks.shape))
        rows: NDArray[np.float64] = logits.reshape(masks.shape)[: len(rngs)].double().numpy()
        if np.isnan(rows).any():
            raise InputError(f"{type(module).__name__} gave logits that are not numbers")
        return pick(rows, masks[: len(rngs)], None if self._deterministic else rngs), state


def _choose_everywhere(choose: Chooser, inputs: Observations, masks: Masks, decides: Masks | None = None) -> Indices:
    return choose(inputs, masks)


def _choose_without_state(choose: Choose, rngs: Generators, inputs: Observations, masks: Masks) -> Indices:
    return choose_by_parts(choose, rngs, {}, inputs, masks)
