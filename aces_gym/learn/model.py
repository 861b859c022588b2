"""The torch modules of a training: a built-in form or the user's model, and the critic."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aces_gym.agents.saved.networks import FORMS, Form
from aces_gym.agents.saved.own_model import is_recurrent, load_weights, outputs_of
from aces_gym.agents.saved.policy_file import OWN, PolicyFile
from aces_gym.errors import InputError
from aces_gym.learn.kernels import list_ones, sum_by_column

_OUTPUT_LAYERS = ("actions", "verbs", "sleep")


class _BitProduct(torch.autograd.Function):
    """``bits @ weight.T``. Few bits are set, so adding up their columns takes half the time."""

    @staticmethod
    def forward(context: Any, bits: Tensor, weight: Tensor) -> Tensor:
        ones, starts = np.empty(bits.numel() + 8, np.int32), np.empty(len(bits) + 1, np.int32)
        list_ones(np.packbits(np.ascontiguousarray(bits.numpy()), axis=1), ones, starts)
        context.listed, context.columns = (ones, starts), bits.shape[1]
        indices, offsets = torch.from_numpy(ones[: starts[-1]]), torch.from_numpy(starts[:-1])
        return nn.functional.embedding_bag(indices, weight.detach().T.contiguous(), offsets, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        sums = np.zeros((context.columns, gradient.shape[1]), np.float32)
        sum_by_column(*context.listed, np.ascontiguousarray(gradient.numpy()), sums)
        return None, torch.from_numpy(sums).T


class LazyLayers(nn.ModuleDict):
    """Dense layers, each of which is made when it is first used."""

    adds_bits = False  # which is faster, but can't be exported or traced

    def layer(self, name: str, inputs: Tensor, size: int, relu: bool) -> Tensor:
        if name not in self:
            self[name] = made = nn.utils.skip_init(nn.Linear, inputs.shape[-1], size)
            nn.init.orthogonal_(made.weight, 2**0.5 if relu else 0.01 if name in _OUTPUT_LAYERS else 1.0)
            nn.init.zeros_(made.bias)
        layer: Any = self[name]
        if self.adds_bits and inputs.dtype == torch.int8 and inputs.is_cpu:
            outputs = _BitProduct.apply(inputs.flatten(0, -2), layer.weight) + layer.bias
            outputs = outputs if inputs.ndim == 2 else outputs.unflatten(0, inputs.shape[:-1])
        else:
            outputs = nn.functional.linear(inputs.to(layer.weight.dtype), layer.weight, layer.bias)
        return outputs.relu_() if relu else outputs


class BuiltIn(LazyLayers):
    """A built-in form. It follows the protocol of a user's model, in ``agents/saved/own_model.py``."""

    takes_bits = True  # as they are, and not as floats

    def __init__(self, form: Form, width: int, actions: int, adds_bits: bool = False) -> None:
        super().__init__()
        self.adds_bits = adds_bits
        self.form, self.width, self.action_count, self.recurrent = form, width, actions, form == "recurrent"

    def forward(self, observations: Any, *state: Any) -> tuple[Any, ...]:
        return FORMS[self.form](self.layer, torch, observations, self.width, self.action_count, *state)


class Critic(LazyLayers):
    """Estimates the return, in units of its ``scale``, from the policy's features and from inputs of its own."""

    scale: Tensor  # 0 until it has seen a round

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("scale", torch.tensor(0.0))

    def forward(self, features: Tensor, inputs: Tensor) -> Tensor:
        hidden = self.layer("features", features, self.width, False) + self.layer("inputs", inputs, self.width, False)
        return self.layer("value", hidden.relu_(), 1, False)[..., 0]


class Model(nn.Module):
    """A policy with masks. Its ``layers`` are a built-in form or the user's module."""

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, observations: Any, masks: Tensor, state: Any = None) -> tuple[Any, ...]:
        """Give the actions' logits and the features and, if the policy is recurrent, its next state."""
        if isinstance(self.layers, BuiltIn):
            self.layers.action_count = masks.shape[-1]  # the form `shared` plays networks of any size
        logits, features, state = outputs_of(self.layers, observations, state, tuple(masks.shape))
        logits = logits.masked_fill(~masks, -1e9)
        return (logits, features, state) if is_recurrent(self.layers) else (logits, features)


def load_model(path: str | os.PathLike[str], module: nn.Module | None = None) -> Model:
    """Load a policy file as a torch module, which is called with observations and masks. It has no critic.

    Args:
        path: The policy file.
        module: For a model of your own, an instance of its class, into which the weights are loaded.
    """
    policy = PolicyFile.read(Path(path))
    if (policy.description.form == OWN) != isinstance(module, nn.Module):
        raise InputError("give an instance of its class as module if a policy was trained with --model, and only then")
    return with_weights(policy, module)


def with_weights(policy: PolicyFile, module: nn.Module | None) -> Model:
    """Without a ``module``, the policy must have a built-in form."""
    form: Any = policy.description.form
    if module is None:
        module = BuiltIn(form, policy.description.width, 0)
        for name in (key.removesuffix(".weight") for key in policy.weights if key.endswith(".weight")):
            module[name] = nn.utils.skip_init(nn.Linear, *policy.weights[f"{name}.weight"].shape[::-1])
    load_weights(module, policy.weights)
    return Model(module).eval()
