"""PPO with masks, on whole episodes: playing a round of them, and learning from it."""

import math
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
from aces_gym.envs.features.protocol import Masks
from aces_gym.errors import InputError
from aces_gym.learn.arena import NO_ADVICE, Arena
from aces_gym.learn.kernels import Floats, accumulate, accumulate_errors, policy_gradient, sample
from aces_gym.learn.model import Critic
from aces_gym.learn.recipe import Recipe

_MASKED = 1e4  # what a masked action's logit is lowered by


class ActorCritic(nn.Module):
    """It takes arrays by step and player, and gives tensors with a row for each decision that ``decides`` marks.

    Only a recurrent policy is run on the other steps too.
    """

    def __init__(self, policy: nn.Module, critic: Critic) -> None:
        super().__init__()
        self.policy, self.critic = policy, critic

    def act(self, observations: Any, masks: Masks, decides: Masks, state: Any) -> tuple[Tensor, Tensor, Any]:
        """Give the masked logits, the features and the next state."""
        if is_recurrent(self.policy):
            logits, features, state = outputs_of(self.policy, each(self._tensor, observations), state, masks.shape)
            logits, features = (_decisions(decides, part) for part in (logits, features))
        else:
            inputs = each(lambda array: self._tensor(_decisions(decides, array)), observations)
            shape = int(np.count_nonzero(decides)), masks.shape[-1]
            logits, features, state = outputs_of(self.policy, inputs, state, shape)
        allowed = self._tensor(_decisions(decides, masks))
        logits = logits.add(allowed.view(torch.uint8).float().sub_(1), alpha=_MASKED)  # faster than `masked_fill`
        return logits, features, state

    def forward(self, observations: Any, masks: Masks, critic_inputs: Floats, decides: Masks) -> tuple[Tensor, Tensor]:
        """Give the masked logits and the values of whole episodes."""
        logits, features, _ = self.act(observations, masks, decides, None)
        return logits, self.critic(features, self._tensor(_decisions(decides, critic_inputs)))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.critic.scale.device)


class Steps(NamedTuple):
    """Arrays by step and player. In a game of one player, that is by step and episode."""

    observations: Any  # an array, or a dict of them
    masks: Masks
    critic_inputs: Floats  # what only the critic is told
    decides: Masks  # the player has a decision to make
    actions: NDArray[np.int64]
    probs: Floats  # of those actions, when they were played
    rewards: Floats
    are_advised: Masks  # a teacher chose those actions


class Round(NamedTuple):
    steps: Steps
    is_taught: bool
    size: float  # of its returns
    score: float  # the episodes' mean


class Diagnostics(NamedTuple):
    entropy: float
    kl: float
    clipped_share: float
    value_loss: float
    explained_variance: float


def blank_steps(arena: Arena) -> Steps:
    """Room for a round, with an episode's first step in each place."""
    observations, masks = arena.reset(0)
    numbers = [np.zeros(len(masks), kind) for kind in (np.int64, np.float32, np.float32, bool)]
    columns = (observations, masks, arena.critic_inputs(), arena.deciding(masks), *numbers)
    return Steps(*(each(lambda one: one[None].repeat(arena.length, 0), column) for column in columns))


@torch.no_grad()
def play(
    model: ActorCritic, arena: Arena, steps: Steps, recipe: Recipe, rng: np.random.Generator, taught: bool, ended: Event
) -> Round:
    """Fill ``steps`` with one episode in each sub-env, unless the training has ``ended``."""
    (observations, masks), state = arena.reset(int(rng.integers(1 << 52)), taught), None
    draws = rng.random(steps.probs.shape, np.float32)
    for step, actions in enumerate(steps.actions):
        if ended.is_set():
            raise CancelledError
        each(lambda whole, part: np.copyto(whole[step], part), steps.observations, observations)  # noqa: B023
        steps.masks[step] = masks
        arena.critic_inputs(out=steps.critic_inputs[step])
        decides = steps.decides[step] = arena.deciding(masks)
        actions[:] = 0
        if decides.any() or is_recurrent(model.policy):
            logits, _, state = model.act(each(itemgetter(None), observations), masks[None], decides[None], state)
            chosen, probs = np.empty(len(logits), np.int64), np.empty(len(logits), np.float32)
            sample(_array(logits.softmax(1)), draws[step, decides], chosen, probs)
            actions[decides], steps.probs[step, decides] = chosen, probs
        if taught:
            steps.are_advised[step] = (advice := arena.advice(masks)) != NO_ADVICE
            np.copyto(actions, advice, where=steps.are_advised[step])
        (observations, masks), steps.rewards[step] = arena.step(actions)
    if recipe.balanced:
        steps.rewards[:] *= _balance(steps.rewards.sum(axis=0), arena.opponents)
    accumulate(returns := steps.rewards.copy(), float(recipe.discount))
    return Round(steps, taught, float(np.sqrt(np.mean(returns**2))), arena.mean_score())


def learn(
    model: ActorCritic, optimizer: torch.optim.Optimizer, played: Round, recipe: Recipe, left: float
) -> Diagnostics:
    """``left`` is the share of the training that is still to come. Gives the means over the updates."""
    scale = 0.9 * (model.critic.scale.item() or played.size) + 0.1 * played.size + 1e-3
    model.critic.scale.fill_(scale)
    optimizer.param_groups[0]["lr"] = recipe.learning_rate * left
    entropy_weight, diagnostics = float(recipe.entropy * left**recipe.entropy_decay), []
    for steps in _minibatches(played.steps, recipe):
        logits, values = model(steps.observations, steps.masks, steps.critic_inputs, steps.decides)
        estimates = _array(values)
        errors = _advantages(steps.rewards / np.float32(scale), estimates, steps.decides, recipe)
        probs = _array(logits.detach().softmax(1))
        actions, old_probs = (_decisions(steps.decides, part).copy() for part in (steps.actions, steps.probs))
        advantages = (errors - errors.mean()) / ((spread := errors.std()) + np.float32(1e-6))
        if played.is_taught:  # with ratios and advantages of 1, PPO's gradient is the cross-entropy's
            old_probs = probs[np.arange(len(probs)), actions] + np.float32(1e-30)
            advantages = _decisions(steps.decides, steps.are_advised).astype(np.float32)
        finite = np.maximum(_array(logits), np.float32(-1e30))  # a model may forbid an action with -inf
        given = finite, probs, actions, old_probs, advantages, float(recipe.clip), entropy_weight
        explained = 1 - spread**2 / ((estimates + errors).var() + 1e-12)
        diagnostics.append((*policy_gradient(*given), float(errors @ errors) / len(errors), explained))

        gradients = probs, errors * np.float32(-2 * recipe.value_weight / len(errors))  # by the logits and the values
        optimizer.zero_grad()
        torch.autograd.backward([logits, values], [torch.from_numpy(one).to(logits.device) for one in gradients])
        norm = nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], recipe.gradient_norm, foreach=True)
        if not math.isfinite(norm):
            raise InputError("the model's outputs or gradients are no longer finite numbers")
        optimizer.step()
    return Diagnostics(*np.mean(diagnostics, axis=0).tolist())


def _minibatches(steps: Steps, recipe: Recipe) -> Iterator[Steps]:
    """Each has whole episodes. Those are independent, so they need no shuffling."""
    length, count = steps.actions.shape
    parts = min(max(length * count // recipe.minibatch, 1), count)
    for part in [*range(parts)] * recipe.epochs:
        episodes = np.s_[:, count * part // parts : count * (part + 1) // parts]
        yield Steps(*(each(itemgetter(episodes), column) for column in steps))


def _advantages(rewards: Floats, estimates: Floats, decides: Masks, recipe: Recipe) -> Floats:
    """GAE, from each decision to the player's next. The value of a step between them cancels out, so it needs none.

    An episode's end is a real end: the score counts nothing after it, and the critic knows the time.
    """
    values = np.zeros(rewards.shape, np.float32)
    values[decides] = estimates
    advantages = rewards - values
    advantages[:-1] += np.float32(recipe.discount) * values[1:]
    accumulate_errors(advantages, np.ascontiguousarray(decides), float(recipe.discount), float(recipe.gae_lambda))
    return _decisions(decides, advantages)


def _decisions(decides: Masks, array: Any) -> Any:
    """Give a row for each decision, from an array or a tensor by step and player."""
    return array.reshape(-1, *array.shape[2:]) if decides.all() else array[decides]


def _array(tensor: Tensor) -> Floats:
    """In the layout that the kernels take."""
    return np.ascontiguousarray(tensor.numpy(force=True))


def _balance(scores: Floats, opponents: NDArray[np.int64]) -> Floats:
    """For each episode, a factor with which a tenth of the usual score is worth the same against every opponent."""
    _, kinds, counts = np.unique(opponents, return_inverse=True, return_counts=True)
    usual = np.abs(scores).mean() + 1
    return (usual / ((np.bincount(kinds, np.abs(scores)) + usual) / (counts + 1)))[kinds].astype(np.float32)
