"""The loop around PPO: rounds, checkpoints and going on after a stop."""

import copy
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import Any

import numpy as np
import torch

from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.learn import ppo
from aces_gym.learn.arena import Arena
from aces_gym.learn.folder import Point, TrainingFolder, reached
from aces_gym.learn.ppo import Model, Recipe

CHECKPOINTS = 10  # policies that are kept along the way
_SAVE_SECONDS = 5
Report = Callable[[Point, float], None]


class Learner:
    """One thread plays the next round with the weights of the last, while the other learns.

    So the result doesn't depend on how fast either is, and each round's draws follow from the seed and its number.
    """

    def __init__(self, arena: Arena, recipe: Recipe, description: Description, folder: TrainingFolder) -> None:
        self._recipe, self._description, self._folder = recipe, description, folder
        self._seed, self._budget = description.training["seed"], description.training["budget"]
        self._model = Model(description.form, recipe.width, int(np.random.default_rng(self._seed).integers(1 << 63)))
        ppo.play(self._model, arena, 1, recipe, np.random.default_rng(0), Event())  # which makes the layers
        self._actor = copy.deepcopy(self._model)
        self._optimizer = torch.optim.Adam(self._model.parameters(), eps=1e-5, fused=True)
        self._parts: dict[str, Any] = {"model": self._model, "actor": self._actor, "optimizer": self._optimizer}
        self.curve, self._saved = folder.resume()
        for name, state in copy.deepcopy(self._saved).items():
            self._parts[name].load_state_dict(state)

    @property
    def share(self) -> float:
        """Of the budget that is spent."""
        done, budget = reached(self.curve), self._budget
        return done.steps / budget["steps"] if "steps" in budget else done.seconds / (60 * budget["minutes"])

    @property
    def policy(self) -> PolicyFile:
        state = self._model.layers.state_dict().items()
        weights = {name: tensor.numpy().copy() for name, tensor in state if name.partition(".")[0] not in ppo.CRITIC}
        training = self._description.training | {"steps": reached(self.curve).steps}
        return PolicyFile(self._description.model_copy(update={"training": training}), weights)

    def run(self, arena: Arena, until: float, report: Report) -> None:
        """Learn until that share of the budget is spent. Only this time counts."""
        start = time.monotonic() - reached(self.curve).seconds
        ended, last_save, whole = Event(), time.monotonic(), (self.curve, self._saved)

        def play(number: int) -> ppo.Round:
            rng = np.random.default_rng([self._seed, number])
            return ppo.play(self._actor, arena, arena.length, self._recipe, rng, ended)

        try:
            with ThreadPoolExecutor(1) as player, ExitStack() as on_exit:
                on_exit.callback(ended.set)
                coming = player.submit(play, len(self.curve))
                while (before := self.share) < until:
                    played = coming.result()
                    self._actor.load_state_dict(self._model.state_dict())
                    coming = player.submit(play, len(self.curve) + 1)
                    ppo.learn(self._model, self._optimizer, played, self._recipe, 1 - before)
                    steps = reached(self.curve).steps + arena.count * arena.length
                    point = Point(steps, round(time.monotonic() - start, 3), round(played.score, 3))
                    self.curve = [*self.curve, point]
                    if int(self.share * CHECKPOINTS) > int(before * CHECKPOINTS):
                        self._folder.keep(self.policy, self.curve)
                    self._saved = copy.deepcopy({name: part.state_dict() for name, part in self._parts.items()})
                    whole = self.curve, self._saved
                    if time.monotonic() > last_save + _SAVE_SECONDS:
                        self._folder.save(*whole)
                        last_save = time.monotonic()
                    report(point, min(self.share, 1))
        finally:
            self._folder.save(*whole)
