"""PPO with masks, on whole episodes: playing a round of them, and learning from it."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from operator import itemgetter
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from aces_gym.agents.choosing import each
from aces_gym.agents.saved.own_model import is_recurrent, outputs_of
from aces_gym.errors import InputError
from aces_gym.learn.arena import Arena
from aces_gym.learn.kernels import Floats, policy_gradient, sample
from aces_gym.learn.model import Critic, masked
from aces_gym.learn.recipe import Recipe


class ActorCritic(nn.Module):
    def __init__(self, policy: nn.Module, critic: Critic) -> None:
        super().__init__()
        self.policy, self.critic = policy, critic

    def forward(self, observations: Any, masks: NDArray[np.bool_], critic_inputs: Floats, state: Any) -> Any:
        """Give the logits, the values and the next state for arrays by step and episode. Those two axes become one."""
        device, axes = self.critic.scale.device, masks.shape[:2] if is_recurrent(self.policy) else (-1,)

        def tensor(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(array.reshape(*axes, *array.shape[2:])).to(device)

        allowed = tensor(masks)
        logits, features, state = outputs_of(self.policy, each(tensor, observations), state, tuple(allowed.shape))
        return masked(logits, allowed).flatten(0, -2), self.critic(features, tensor(critic_inputs)).flatten(), state


class Steps(NamedTuple):
    """Arrays by step and episode."""

    observations: Any  # an array, or a dict of them
    masks: NDArray[np.bool_]
    critic_inputs: Floats  # what only the critic is told
    actions: NDArray[np.int64]
    probs: Floats  # of those actions, when they were played
    advantages: Floats
    returns: Floats


class Round(NamedTuple):
    steps: Steps
    is_taught: bool  # its advantages are 1 for the teacher's actions, and 0 for the others
    scale: float  # of the returns
    score: float  # the episodes' mean
    explained_variance: float  # of the returns, by the critic


class Losses(NamedTuple):
    entropy: float
    kl: float
    clipped_share: float
    value_loss: float


def blank_steps(arena: Arena) -> Steps:
    """Room for a round, with an episode's first step in each place."""
    observations, masks = arena.reset(0)
    numbers = [np.zeros(arena.count, kind) for kind in (np.int64, np.float32, np.float32, np.float32)]
    columns = (observations, masks, arena.critic_inputs(), *numbers)
    return Steps(*(each(lambda one: one[None].repeat(arena.length, 0), column) for column in columns))


@torch.no_grad()
def play(
    model: ActorCritic, arena: Arena, steps: Steps, recipe: Recipe, rng: np.random.Generator, taught: bool, ended: Event
) -> Round:
    """Fill ``steps`` with one episode in each sub-env, unless the training has ``ended``."""
    (observations, masks), state = arena.reset(int(rng.integers(1 << 52)), taught), None
    draws, scale = rng.random(steps.probs.shape, np.float32), model.critic.scale.item()
    rewards, values = np.zeros((2, arena.length + 1, arena.count), np.float32)  # the last rows stay 0
    is_advised = np.zeros(steps.probs.shape, bool)
    for step, actions in enumerate(steps.actions):
        if ended.is_set():
            raise CancelledError
        each(lambda whole, part: np.copyto(whole[step], part), steps.observations, observations)  # noqa: B023
        steps.masks[step], now = masks, slice(step, step + 1)
        arena.critic_inputs(out=steps.critic_inputs[step])
        logits, value, state = model(each(itemgetter(None), observations), masks[None], steps.critic_inputs[now], state)
        values[step] = _array(value)
        sample(_array(logits.softmax(1)), draws[step], actions, steps.probs[step])
        if taught:
            is_advised[step] = arena.take_advice(actions, masks)
        (observations, masks), rewards[step] = arena.step(actions)
    if recipe.balanced:
        rewards *= _balance(rewards.sum(axis=0), arena.opponents)

    # An episode's end is a real end: the score counts nothing after it, and the critic knows the time.
    values *= scale
    advantages = rewards[:-1] + recipe.discount * values[1:] - values[:-1]
    for step in reversed(range(arena.length - 1)):
        advantages[step] += recipe.discount * recipe.gae_lambda * advantages[step + 1]
    returns = advantages + values[:-1]
    size = float(np.sqrt(np.mean(returns**2))) + 1e-2
    scale = 0.9 * scale + 0.1 * size if scale else size
    steps.advantages[:] = is_advised if taught else (advantages - advantages.mean()) / (advantages.std() + 1e-6)
    steps.returns[:] = returns / scale
    explained = 1 - advantages.var() / (returns.var() + 1e-9)
    return Round(steps, taught, scale, float(arena.envs.scores[:, 0].mean()), float(explained))


def learn(model: ActorCritic, optimizer: torch.optim.Optimizer, played: Round, recipe: Recipe, left: float) -> Losses:
    """``left`` is the share of the training that is still to come. Gives the means over the updates."""
    model.critic.scale.fill_(played.scale)
    optimizer.param_groups[0]["lr"] = recipe.learning_rate * left
    entropy_weight, losses = float(recipe.entropy * left**recipe.entropy_decay), []
    for part in [*_minibatches(played.steps, recipe.minibatch, is_recurrent(model.policy))] * recipe.epochs:
        steps = Steps(*(each(lambda array: array[part].copy(), column) for column in played.steps))  # noqa: B023
        logits, values, _ = model(steps.observations, steps.masks, steps.critic_inputs, None)
        probs, actions, old_probs = _array(logits.detach().softmax(1)), steps.actions.ravel(), steps.probs.ravel()
        if played.is_taught:  # with ratios of 1, PPO's gradient is the cross-entropy's
            old_probs = probs[np.arange(len(probs)), actions] + np.float32(1e-30)
        given = _array(logits), probs, actions, old_probs, steps.advantages.ravel(), float(recipe.clip), entropy_weight
        errors = _array(values) - steps.returns.ravel()
        losses.append((*policy_gradient(*given), float(errors @ errors) / len(errors)))

        gradients = probs, errors * np.float32(2 * recipe.value_weight / len(errors))
        optimizer.zero_grad()
        torch.autograd.backward([logits, values], [torch.from_numpy(one).to(logits.device) for one in gradients])
        norm = nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], recipe.gradient_norm, foreach=True)
        if not norm.isfinite():
            raise InputError("the model's outputs or gradients are no longer finite numbers")
        optimizer.step()
    return Losses(*np.mean(losses, axis=0).tolist())


def _minibatches(steps: Steps, size: int, whole_episodes: bool) -> Iterator[tuple[slice, slice]]:
    """Give the steps and the episodes of each. Episodes are independent, so they need no shuffling."""
    length, count = steps.actions.shape
    wanted = max(length * count // size, 1)
    for episodes in _slices(count, min(wanted, count)):
        for times in _slices(length, 1 if whole_episodes else max(wanted // count, 1)):
            yield times, episodes


def _slices(length: int, parts: int) -> list[slice]:
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]


def _array(tensor: Tensor) -> Floats:
    """In the layout that the kernels take."""
    return np.ascontiguousarray(tensor.numpy(force=True))


def _balance(scores: Floats, opponents: NDArray[np.int64]) -> Floats:
    """For each episode, a factor with which a tenth of the usual score is worth the same against every opponent."""
    _, kinds, counts = np.unique(opponents, return_inverse=True, return_counts=True)
    usual = np.abs(scores).mean() + 1
    return (usual / ((np.bincount(kinds, np.abs(scores)) + usual) / (counts + 1)))[kinds].astype(np.float32)
