"""The parts of PPO that look at one step at a time. In torch, each would be many passes over a minibatch."""

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.jit import Unit, compile_kernel, is_enabled, span

Floats = NDArray[np.float32]
Actions = NDArray[np.int64]
_TINY = 1e-30


def _sample(probs: Floats, draws: Floats, actions: Actions, chosen_probs: Floats) -> None:
    """Choose an action for each row by its draw, from 0 to 1. A row's rounding can't lead to a masked one."""
    for row in span(0, len(probs)):
        left, chosen = draws[row], 0
        for action in range(probs.shape[1]):
            if probs[row, action] > 0:
                left, chosen = left - probs[row, action], action
                if left < 0:
                    break
        actions[row], chosen_probs[row] = chosen, probs[row, chosen]


def _policy_gradient(
    logits: Floats,
    probs: Floats,
    actions: Actions,
    old_probs: Floats,
    advantages: Floats,
    clip: float,
    entropy_weight: float,
) -> tuple[float, float, float]:
    """Overwrite ``probs`` with the gradient, by the logits, of the mean of PPO's clipped loss and its entropy bonus.

    Gives the mean entropy, the KL divergence from the policy that played, and the share of rows that were clipped.
    """
    count, entropy, kl, clipped = len(probs), 0.0, 0.0, 0
    for row in span(0, count):
        action, advantage, mean_logit = actions[row], advantages[row], np.float32(0)
        for other in span(0, probs.shape[1]):
            mean_logit += probs[row, other] * logits[row, other]
        prob = probs[row, action] + _TINY
        ratio = prob / old_probs[row]
        entropy += logits[row, action] - np.log(prob) - mean_logit
        kl += ratio - 1 - np.log(ratio)
        clipped += abs(ratio - 1) > clip
        is_flat = ratio > 1 + clip if advantage > 0 else ratio < 1 - clip
        gain, bonus = np.float32(0 if is_flat else ratio * advantage / count), np.float32(entropy_weight / count)
        for other in span(0, probs.shape[1]):
            probs[row, other] *= gain + bonus * (logits[row, other] - mean_logit)
        probs[row, action] -= gain
    return entropy / count, kl / count, clipped / count


sample, policy_gradient = _sample, _policy_gradient
if is_enabled():
    _UNIT = Unit("the learner", ("learn/kernels.py", "engines/jit.py"))
    _TABLE, _COLUMN, _ACTIONS = np.zeros((1, 1), np.float32), np.zeros(1, np.float32), np.zeros(1, np.int64)
    sample = compile_kernel(_sample, _TABLE, _COLUMN, _ACTIONS, _COLUMN, unit=_UNIT)
    policy_gradient = compile_kernel(_policy_gradient, _TABLE, _TABLE, _ACTIONS, _COLUMN, _COLUMN, 0.0, 0.0, unit=_UNIT)
