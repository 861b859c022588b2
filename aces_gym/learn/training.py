"""`aces-gym train`: the env, the loop around PPO, and the policy that comes out."""

import copy
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, get_args

import gymnasium as gym
import numpy as np
import torch

from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.saved.networks import Form
from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.agents.spec import json_digest
from aces_gym.errors import InputError
from aces_gym.learn import ppo
from aces_gym.learn.folder import POLICY, Point, Progress, TrainingFolder
from aces_gym.learn.ppo import Model, Recipe
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import SCRIPTED, check_choice, check_count

MINUTES = 2.0  # unless the user gives a budget
CHECKPOINTS = 10  # policies that are kept along the way
OPPONENTS: dict[Side, tuple[str, ...]] = {"blue": ("b_line", "meander"), "red": ("react-restore",)}
RECIPES: dict[Form, Recipe] = {
    "flat": Recipe(),
    "shared": Recipe(envs=128, width=32, minibatch=512, learning_rate=4e-3),
}
_FEW_ENVS = 64  # against an agent that plays one episode at a time
_SAVE_SECONDS = 5


class Training(NamedTuple):
    policy: Path
    steps: int
    seconds: float
    curve: list[Point]


def train(
    out: str | os.PathLike[str],
    *,
    side: Side = "blue",
    against: Sequence[Any] = (),
    scenario: Any = "cage2",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    form: Form | None = None,
    episode_steps: int | None = None,
    recipe: Recipe | None = None,
    progress: Callable[[Point, float], None] = lambda point, share: None,
    **keywords: Any,
) -> Training:
    """Train a policy in the folder ``out``, going on from whatever that holds. The arguments are the command's options.

    ``keywords`` are the env's, such as ``rules`` and ``mixture``. ``progress`` is told of each round, with the share
    of the training that is done.
    """
    check_choice("side", side, SIDES)
    budget, seed = _budget(minutes, steps), check_count("seed", seed, 0)
    against = [against] if isinstance(against, str | Mapping | type | os.PathLike) else list(against or OPPONENTS[side])
    opponents = [one if side == "blue" and one in SCRIPTED else AgentOpponent(one, _other(side)) for one in against]
    keywords |= {} if episode_steps is None else {"steps": episode_steps}
    envs, features, recipe = _envs(side, opponents, scenario, form, recipe, keywords)
    envs.reset(seed=0)
    length = envs.episode(0).settings.steps
    options = {
        "against": [one if isinstance(one, str) else one.description for one in opponents],
        "networks": json_digest([one.digest for one in envs.scenarios]),
        "env": vars(envs.episode(0).settings) | {"red": None} | _as_json(keywords),
        "seed": seed,
        "budget": budget,
        "recipe": asdict(recipe),
    }
    description = Description(side=side, width=recipe.width, training=options, **features)
    with TrainingFolder(Path(out), description).opened() as folder, _one_torch_thread():
        done = _Learner(envs, length, recipe, description, folder).run(budget, seed, progress)
    return Training(Path(out, POLICY), done.steps, done.seconds, done.curve)


def load_model(path: str | os.PathLike[str]) -> Model:
    """A policy file as a torch module. It has no critic."""
    policy = PolicyFile.read(Path(path))
    model = Model(policy.description.form, policy.description.width)
    for name in {key.removesuffix(".weight") for key in policy.weights if key.endswith(".weight")}:
        model.layers[name] = torch.nn.utils.skip_init(torch.nn.Linear, *policy.weights[f"{name}.weight"].shape[::-1])
    model.layers.load_state_dict({name: torch.tensor(array) for name, array in policy.weights.items()})
    return model


class _Learner:
    """One thread plays the next round with the weights of the last, while the other learns.

    So the result doesn't depend on how fast either is, and each round's luck follows from the seed and its number.
    """

    def __init__(
        self, envs: Any, length: int, recipe: Recipe, description: Description, folder: TrainingFolder
    ) -> None:
        self._envs, self._length, self._recipe, self._folder = envs, length, recipe, folder
        self._description = description

    def run(self, budget: dict[str, float], seed: int, report: Callable[[Point, float], None]) -> Progress:
        folder, envs, recipe = self._folder, self._envs, self._recipe
        if folder.is_finished:
            return folder.curve()
        done, saved = folder.resume()
        model = Model(self._description.form, recipe.width, int(np.random.default_rng(seed).integers(1 << 63)))
        ppo.play(model, envs, 1, recipe, np.random.default_rng(0), Event())  # which makes the layers
        actor = copy.deepcopy(model)
        optimizer = torch.optim.Adam(model.parameters(), eps=1e-5, fused=True)
        parts = {"model": model, "actor": actor, "optimizer": optimizer}
        _restore(parts, saved)

        ended = Event()

        def play(number: int) -> ppo.Round:
            return ppo.play(actor, envs, self._length, recipe, np.random.default_rng([seed, number]), ended)

        start, last_save, whole = time.monotonic() - done.seconds, time.monotonic(), (done, saved)
        try:
            with ThreadPoolExecutor(1) as player, ExitStack() as on_exit:
                on_exit.callback(ended.set)
                coming = player.submit(play, len(done.curve))
                while (before := _share(done, budget)) < 1:
                    played = coming.result()
                    actor.load_state_dict(model.state_dict())
                    coming = player.submit(play, len(done.curve) + 1)
                    ppo.learn(model, optimizer, played, recipe, 1 - before)
                    figures = round(time.monotonic() - start, 3), round(played.score, 3)
                    point = Point(done.steps + envs.num_envs * self._length, *figures)
                    done = Progress([*done.curve, point])
                    if int(_share(done, budget) * CHECKPOINTS) > int(before * CHECKPOINTS):
                        folder.keep(self._policy(model, done), done)
                    whole = done, _state(parts)
                    if time.monotonic() > last_save + _SAVE_SECONDS:
                        folder.save(*whole)
                        last_save = time.monotonic()
                    report(point, min(_share(done, budget), 1))
        finally:
            folder.save(*whole)
        folder.finish(self._policy(model, done), done)
        return done

    def _policy(self, model: Model, done: Progress) -> PolicyFile:
        state = model.layers.state_dict().items()
        weights = {name: tensor.numpy().copy() for name, tensor in state if name.partition(".")[0] not in ppo.CRITIC}
        training = self._description.training | {"steps": done.steps}
        return PolicyFile(self._description.model_copy(update={"training": training}), weights)


def _envs(
    side: Side, opponents: list[Any], scenario: Any, form: Form | None, recipe: Recipe | None, keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any], Recipe]:
    """The batch, what a policy's description says about its features, and the recipe."""
    ours = {"red", "blue", "observation", "actions", "space", "autoreset_mode"}
    if taken := sorted(ours & {*keywords, *keywords.get("mixture", {})}):
        raise InputError(f"the learner sets {taken[0]} itself; give opponents as against, and features by form")
    name, keywords = "aces_gym/Cage2-v0" if side == "blue" else "aces_gym/Cage2Red-v0", dict(keywords)
    keywords["mixture"] = {**keywords.get("mixture", {}), _other(side): opponents}
    keywords |= {"scenario": scenario} | ({"zero_sum": True} if side == "red" else {})
    if form is None:
        form = "shared" if len(gym.make_vec(name, 1, **keywords).scenarios) > 1 else "flat"  # type: ignore[attr-defined]
    check_choice("form", form, get_args(Form))
    if recipe is None:
        is_slow = not all(isinstance(one, str) or one.batched for one in opponents)
        recipe = replace(RECIPES[form], envs=_FEW_ENVS, minibatch=400) if is_slow else RECIPES[form]
    features: dict[str, Any] = {"observation": "graph" if form == "shared" else "memory", "actions": "compact"}
    envs: Any = gym.make_vec(name, recipe.envs, **keywords, **features)
    return envs, features | {"form": form, "slots": envs.slots if form == "flat" else None}, recipe


def _as_json(keywords: dict[str, Any]) -> dict[str, Any]:
    """Those that can change the policy."""
    kept = {name: value for name, value in keywords.items() if name not in ("threads", "engine")}
    return json.loads(json.dumps(kept, default=lambda value: np.asarray(value).tolist()))


def _other(side: Side) -> Side:
    return "red" if side == "blue" else "blue"


def _budget(minutes: float | None, steps: int | None) -> dict[str, float]:
    if steps is not None:
        if minutes is not None:
            raise InputError("give only one of minutes and steps")
        return {"steps": check_count("steps", steps, 1)}
    if minutes is not None and not (isinstance(minutes, int | float) and 0 < minutes < 1e6):
        raise InputError(f"minutes must be a number above 0, not {minutes!r:.40}")
    return {"minutes": float(minutes or MINUTES)}


def _share(done: Progress, budget: dict[str, float]) -> float:
    return done.steps / budget["steps"] if "steps" in budget else done.seconds / (60 * budget["minutes"])


def _state(parts: dict[str, Any]) -> dict[str, Any]:
    return copy.deepcopy({name: part.state_dict() for name, part in parts.items()})


def _restore(parts: dict[str, Any], state: dict[str, Any]) -> None:
    for name, saved in copy.deepcopy(state).items():
        parts[name].load_state_dict(saved)


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Layers this small gain little from more, and sums would then depend on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
