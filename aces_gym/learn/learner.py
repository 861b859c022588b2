"""The loop around PPO: rounds, checkpoints and going on after a stop."""

import copy
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from operator import itemgetter
from threading import Event
from typing import Any

import numpy as np
import torch

from aces_gym.agents.choosing import each
from aces_gym.agents.saved.own_model import load_weights
from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.envs.generators import generator_states, seeded_generators
from aces_gym.errors import InputError
from aces_gym.learn import ppo
from aces_gym.learn.arena import Arena
from aces_gym.learn.curve import Curve, Point, reached
from aces_gym.learn.design import Design
from aces_gym.learn.folder import TrainingFolder
from aces_gym.learn.model import Critic
from aces_gym.learn.optimizer import Soap
from aces_gym.learn.recipe import Recipe

CHECKPOINTS = 10  # policies that are kept along the way
_SAVE_SECONDS = 5
_TAUGHT_SHARE = 0.1  # of the budget, in which a teacher plays
_HEAD_START = 0.5  # of the schedules, for a policy that has something to lose
Report = Callable[[Point, float], None]


class Learner:
    """One thread plays the next round with the weights of the last, while the other learns.

    So the result doesn't depend on how fast either is, and each round's draws follow from the seed and its number.
    """

    def __init__(self, arena: Arena, design: Design, recipe: Recipe, description: Description, device: Any) -> None:
        self._recipe, self._description = recipe, description
        self._seed, self._budget = description.training["seed"], description.training["budget"]
        self._has_teacher = arena.teacher is not None
        self._schedule = _HEAD_START if design.init or self._has_teacher else 1.0
        self._buffers = [ppo.blank_steps(arena) for _ in range(2)]  # fresh memory is slow, so two take turns
        with _seeded(self._seed):
            self._model = ppo.ActorCritic(design.build(arena.spaces, recipe.width), Critic(recipe.width // 2))
            self._try_model()  # which makes any lazy layers
            before = generator_states()
            self._try_model()
            self._draws = generator_states() != before  # as dropout does
        if design.init:
            try:
                load_weights(self._model.policy, design.init.weights)
            except InputError as error:
                advice = "" if design.model else " Only the forms shortlist and shared fit networks of any size."
                raise InputError(f"init: {error}{advice}") from None
        self._actor = copy.deepcopy(self._model.to(device).train()).eval()
        self._optimizer = Soap(self._model.parameters())
        self._parts: dict[str, Any] = {"model": self._model, "actor": self._actor, "optimizer": self._optimizer}
        self.curve: Curve = []

    def resume(self, folder: TrainingFolder) -> None:
        self._folder = folder
        self.curve, self._saved = folder.resume()
        for name, state in copy.deepcopy(self._saved).items():
            self._parts[name].load_state_dict(state)

    @property
    def share(self) -> float:
        """Of the budget that is spent."""
        return self._share_after(len(self.curve))

    @property
    def policy(self) -> PolicyFile:
        weights = {name: tensor.numpy(force=True).copy() for name, tensor in self._model.policy.state_dict().items()}
        training = self._description.training | {"steps": reached(self.curve).steps}
        return PolicyFile(self._description.model_copy(update={"training": training}), weights)

    def run(self, arena: Arena, until: float, report: Report) -> None:
        """Learn until that share of the budget is spent. Only this time counts."""
        start = time.monotonic() - reached(self.curve).seconds
        ended, last_save, whole = Event(), time.monotonic(), (self.curve, self._saved)

        def play(number: int) -> ppo.Round:
            rng, steps = np.random.default_rng([self._seed, number]), self._buffers[number % 2]
            taught = self._has_teacher and self._share_after(number - 1) < _TAUGHT_SHARE
            with self._own_draws(number, 0):
                return ppo.play(self._actor, arena, steps, self._recipe, rng, taught, ended)

        try:
            with ThreadPoolExecutor(1) as player, ExitStack() as on_exit:
                on_exit.callback(ended.set)
                coming = player.submit(play, len(self.curve))
                while (before := self.share) < until:
                    played = coming.result()
                    self._actor.load_state_dict(self._model.state_dict())
                    coming = player.submit(play, len(self.curve) + 1)
                    if self._draws:  # the threads share the global generators, so they take turns
                        wait([coming])
                    with self._own_draws(len(self.curve), 1):
                        left = self._schedule * (1 - before)
                        measured = ppo.learn(self._model, self._optimizer, played, self._recipe, left)
                    steps, seconds = reached(self.curve).steps + arena.count * arena.length, time.monotonic() - start
                    diagnostics = (float(f"{value:.4g}") for value in measured)
                    self.curve = [*self.curve, Point(steps, round(seconds, 3), round(played.score, 3), *diagnostics)]
                    if int(self.share * CHECKPOINTS) > int(before * CHECKPOINTS):
                        self._folder.keep(self.policy, self.curve)
                    self._saved = copy.deepcopy({name: part.state_dict() for name, part in self._parts.items()})
                    whole = self.curve, self._saved
                    if time.monotonic() > last_save + _SAVE_SECONDS:
                        self._folder.save(*whole)
                        last_save = time.monotonic()
                    report(self.curve[-1], min(self.share, 1))
        finally:
            self._folder.save(*whole)

    def _share_after(self, rounds: int) -> float:
        done, budget = self.curve[rounds - 1] if rounds > 0 else reached([]), self._budget
        return done.steps / budget["steps"] if "steps" in budget else done.seconds / (60 * budget["minutes"])

    @torch.no_grad()
    def _try_model(self) -> None:
        """Call it as it will be called in learning and in playing, so that a mistake in it shows at once."""
        few = ppo.Steps(*(each(itemgetter(np.s_[:3, :2]), column) for column in self._buffers[0]))
        for is_training in (True, False):
            self._model.train(is_training)
            self._model(few.observations, few.masks, few.critic_inputs, few.decides)

    def _own_draws(self, *key: int) -> AbstractContextManager[None]:
        return _seeded(self._seed, *key) if self._draws else nullcontext()


def _seeded(*key: int) -> AbstractContextManager[None]:
    return seeded_generators(int(np.random.default_rng(key).integers(1 << 63)))
