"""PPO with masks, on whole episodes: the model, playing a batch, and learning from it."""

from concurrent.futures import CancelledError
from dataclasses import dataclass
from operator import itemgetter
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from aces_gym.agents.saved.networks import FORMS, Form
from aces_gym.learn.arena import Arena, each
from aces_gym.scenario.settings import check_count

CRITIC = ("critic", "hints", "value")  # the layers that a saved policy leaves out, as state.pt names them
_ALLOWED = 1e4  # what an allowed action's logit has over a masked one's


@dataclass(frozen=True)
class Recipe:
    """PPO's settings. The learning rate and the entropy bonus fall to 0 as training goes on.

    Args:
        envs: The episodes of one round.
        width: The units of each layer.
        minibatch: The steps of one update.
        epochs: The passes over each round.
        learning_rate: Adam's, at the start.
        entropy: The weight of the entropy bonus, at the start.
        discount: For each step.
        gae_lambda: Of the generalised advantage estimate.
        clip: PPO's. It is wide, since a round is played with weights that are one round old.
        value_weight: The weight of the critic's loss.
        gradient_norm: The norm to which gradients are clipped.
        balanced: Whether each opponent counts alike, however much is lost to it.
    """

    envs: int = 1024
    width: int = 48
    minibatch: int = 4096
    epochs: int = 1
    learning_rate: float = 6e-3
    entropy: float = 0.05
    discount: float = 0.99
    gae_lambda: float = 0.9
    clip: float = 0.6
    value_weight: float = 0.5
    gradient_norm: float = 0.5
    balanced: bool = False

    def __post_init__(self) -> None:
        for name in ("envs", "width", "minibatch", "epochs"):
            check_count(name, getattr(self, name), 2 if name == "width" else 1)


class Steps(NamedTuple):
    """A row for each step."""

    observations: Any  # a tensor, or a dict of them for a graph
    masks: Tensor
    critic_inputs: Tensor  # what only the critic is told
    actions: Tensor
    prob: Tensor  # of that action, when it was played
    advantages: Tensor
    returns: Tensor


class Round(NamedTuple):
    minibatches: list[Steps]
    scale: float  # of the returns
    score: float  # the episodes' mean


class Model(nn.Module):
    """A policy of any form, and a critic on its summary. A layer is made when it is first used."""

    scale: Tensor  # of the returns, so that the critic need not learn it

    def __init__(self, form: Form, width: int, seed: int = 0) -> None:
        super().__init__()
        self.form, self.width, self._generator = form, width, torch.Generator().manual_seed(seed)
        self.layers = nn.ModuleDict()
        self.register_buffer("scale", torch.tensor(100.0))

    def forward(self, observations: Any, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The actions' logits, and the summary for ``value``."""
        inputs = observations if isinstance(observations, dict) else observations.float()
        logits, summary = FORMS[self.form](self._layer, torch, inputs, self.width, masks.shape[1])
        return logits.add_(masks.view(torch.uint8).float().sub_(1), alpha=_ALLOWED), summary

    def value(self, summary: Tensor, critic_inputs: Tensor) -> Tensor:
        """In units of ``scale``."""
        size = self.width // 2
        hidden = self._layer("critic", summary, size, False).add_(self._layer("hints", critic_inputs, size, False))
        return self._layer("value", hidden.relu_(), 1, False)[:, 0]

    def _layer(self, name: str, inputs: Tensor, size: int, relu: bool) -> Tensor:
        if name not in self.layers:
            self.layers[name] = made = nn.utils.skip_init(nn.Linear, inputs.shape[-1], size)
            gain = 2**0.5 if relu else 0.01 if name in ("actions", "verbs", "sleep") else 1.0
            nn.init.orthogonal_(made.weight, gain, self._generator)
            nn.init.zeros_(made.bias)
        layer: Any = self.layers[name]
        outputs = nn.functional.linear(inputs, layer.weight, layer.bias)
        return outputs.relu_() if relu else outputs


@torch.no_grad()
def play(model: Model, arena: Arena, length: int, recipe: Recipe, rng: np.random.Generator, ended: Event) -> Round:
    """One episode in each sub-env, unless the training has ``ended``."""
    observations, masks = arena.reset(int(rng.integers(1 << 52)))
    draws = torch.from_numpy(rng.random((length, arena.count, 1), np.float32))
    rewards, values = np.zeros((2, length + 1, arena.count), np.float32)  # the last rows stay 0
    kept = arena.spare(observations, length)
    rows = []
    for step in range(length):
        if ended.is_set():
            raise CancelledError
        critic_inputs = arena.critic_inputs()
        logits, summary = model(each(torch.from_numpy, observations), torch.from_numpy(masks))
        values[step] = model.value(summary, torch.from_numpy(critic_inputs)) * model.scale
        probs = logits.softmax(1)
        below = probs.cumsum(1)
        actions = torch.searchsorted(below, (1 - draws[step]) * below[:, -1:])
        each(lambda whole, part: np.copyto(whole[:, step], part), kept, observations)  # noqa: B023
        rows.append((masks, critic_inputs, actions.numpy(), probs.gather(1, actions).numpy()))
        (observations, masks), rewards[step] = arena.step(actions[:, 0].numpy())
    if recipe.balanced:
        rewards *= _balance(rewards.sum(axis=0), arena.opponents)

    # An episode's end is a real end: the score counts nothing after it, and the critic knows the time.
    advantages = rewards[:-1] + recipe.discount * values[1:] - values[:-1]
    for step in reversed(range(length - 1)):
        advantages[step] += recipe.discount * recipe.gae_lambda * advantages[step + 1]
    returns = advantages + values[:-1]
    scale = 0.9 * model.scale.item() + 0.1 * float(np.sqrt(np.mean(returns**2))) + 1e-3
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-6)
    stacked = [kept, *(np.stack(column, 1) for column in (*zip(*rows, strict=True), advantages, returns / scale))]
    # Each episode's steps in turn. Episodes are independent, so a stretch of these needs no shuffling.
    columns = [each(lambda array: torch.from_numpy(array).flatten(0, 1), column) for column in stacked]
    count = max(returns.size // recipe.minibatch, 1)
    parts = [slice(returns.size * part // count, returns.size * (part + 1) // count) for part in range(count)]
    minibatches = [Steps(*(each(itemgetter(part), column) for column in columns)) for part in parts]
    return Round(minibatches * recipe.epochs, scale, float(arena.envs.scores[:, 0].mean()))


def learn(model: Model, optimizer: torch.optim.Optimizer, played: Round, recipe: Recipe, left: float) -> None:
    """``left`` is the share of the training that is still to come."""
    model.scale.fill_(played.scale)
    optimizer.param_groups[0]["lr"] = recipe.learning_rate * left
    for steps in played.minibatches:
        logits, summary = model(steps.observations, steps.masks)
        log_probs = logits.log_softmax(1)
        ratios = (log_probs.gather(1, steps.actions).exp() / steps.prob)[:, 0]
        clipped = ratios.clamp(1 - recipe.clip, 1 + recipe.clip)
        gain = torch.min(ratios * steps.advantages, clipped * steps.advantages).mean()
        terms = logits.detach().softmax(1).mul_(log_probs.detach())
        entropy = -terms.ravel().dot(log_probs.ravel()) / len(ratios)  # not its value, but its gradient, at less cost
        error = nn.functional.mse_loss(model.value(summary, steps.critic_inputs), steps.returns)
        optimizer.zero_grad()
        (recipe.value_weight * error - gain - recipe.entropy * left * entropy).backward()
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], recipe.gradient_norm, foreach=True)
        optimizer.step()


def _balance(scores: NDArray[np.float32], opponents: NDArray[np.int64]) -> NDArray[np.float32]:
    """For each episode, a factor with which a tenth of the usual score is worth the same against every opponent."""
    _, kinds, counts = np.unique(opponents, return_inverse=True, return_counts=True)
    usual = np.abs(scores).mean() + 1
    return (usual / ((np.bincount(kinds, np.abs(scores)) + usual) / (counts + 1)))[kinds].astype(np.float32)
