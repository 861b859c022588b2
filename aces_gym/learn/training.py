"""`aces-gym train`: from its options to the arena, the rivals and the policy that comes out."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

import gymnasium as gym
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from aces_gym.agents.loading import built_in
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.process.files import checksum
from aces_gym.agents.saved.networks import Form
from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.agents.saved.training_folder import POLICY, RIVALS
from aces_gym.agents.spec import json_digest
from aces_gym.backend.sources import named_attacker
from aces_gym.errors import InputError
from aces_gym.files.atomic import write_file
from aces_gym.files.redaction import without_home
from aces_gym.learn.arena import Arena, GraphArena, ShortlistArena
from aces_gym.learn.fingerprint import SAMPLE_EPISODES, code_digests, play_digest
from aces_gym.learn.folder import Point, TrainingFolder, played_round_size, reached
from aces_gym.learn.learner import Learner, Report
from aces_gym.learn.ppo import Model, Recipe
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.diagnosis import check_script, notices
from aces_gym.scenario.generate import is_suite, load_suite
from aces_gym.scenario.settings import MAX_STEPS, SCRIPTED, SETTINGS, check_choice, check_count

MINUTES = 2.0  # unless the user gives a budget
MAX_RIVALS = 50
OPPONENTS: dict[Side, tuple[str, ...]] = {"blue": ("b_line", "meander"), "red": ("react-restore",)}
RECIPES: dict[Form, Recipe] = {
    "flat": Recipe(),
    "shortlist": Recipe(
        minibatch=2048, learning_rate=4e-3, entropy=0.03, gae_lambda=0.93, discount=0.995, balanced=True
    ),
    "shared": Recipe(envs=128, width=32, minibatch=512, learning_rate=4e-3),
}
_OBSERVATIONS: dict[Form, Any] = {"flat": "memory", "shortlist": "shortlist", "shared": "graph"}
_ARENAS: dict[Form, type[Arena]] = {"flat": Arena, "shortlist": ShortlistArena, "shared": GraphArena}
_ENVS: dict[Side, str] = {"blue": "aces_gym/Cage2-v0", "red": "aces_gym/Cage2Red-v0"}
_ALWAYS_RECORDED = ("red", "steps", "green", "rules", "red_delay")  # any other setting is absent at its default
_FEW_ENVS = 64  # against an agent that plays one episode at a time
_ROUND_BYTES = 1 << 30  # about; longer episodes and larger networks get fewer episodes in a round
_RIVAL_BUDGET = 0.25  # of a stage's


class Training(NamedTuple):
    """A finished training: its ``policy`` file, its ``steps`` and ``seconds``, and the ``curve`` of its rounds."""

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
    rivals: int = 0,
    recipe: Recipe | None = None,
    progress: Report = lambda point, share: None,
    notify: Callable[[str], None] = lambda line: None,
    **keywords: Any,
) -> Training:
    """Train a policy with PPO, as ``aces-gym train`` does.

    Args:
        out: The training's folder. The same call goes on from whatever it holds.
        side: The side that learns.
        against: Scripts or agents, of which each episode draws one. By default, the attacker that the scenario's
            file names or else B_line and Meander, and for red ``react-restore``.
        scenario: A network, a suite, or a list of these.
        minutes: The budget in time. Without either budget, it is two minutes.
        steps: The budget in steps, which is rounded up to whole rounds.
        seed: With ``steps``, the same seed gives the same file on one machine.
        form: ``"flat"``, ``"shortlist"`` or ``"shared"``. By default the first on one network, else the second.
        episode_steps: The length of an episode.
        rivals: The number of opponents that are trained against the policy along the way.
        recipe: PPO's settings, in place of those of the form.
        progress: Is called after each round, with its point of the curve and the share of the training that is done.
        notify: Is called before the first round with each line about hosts that red can never reach.
        **keywords: The env's, such as ``rules`` and ``mixture``.
    """
    check_choice("side", side, SIDES)
    budget, seed = check_budget(minutes, steps, episode_steps), check_count("seed", seed, 0)
    if isinstance(against, str | Mapping | os.PathLike) or callable(against):
        against = [against]
    against = list(against or _usual_opponents(side, scenario))
    opponents = [one if side == "blue" and one in SCRIPTED else AgentOpponent(one, _other(side)) for one in against]
    stages = check_count("rivals", rivals, 0, MAX_RIVALS) + 1
    given: dict[str, Any] = keywords | {"episode_steps": episode_steps}
    keywords |= {} if episode_steps is None else {"steps": episode_steps}
    form = form or ("shortlist" if count_networks(scenario) > 1 else "flat")
    check_choice("form", form, get_args(Form))
    if recipe is None:
        recipe = _usual_recipe(side, form, all(isinstance(one, str) or one.batched for one in opponents))
    if played_round_size(Path(out)) != recipe.envs:  # a training keeps the size that it began with
        one_game = _arena(side, Counter(opponents), scenario, form, replace(recipe, envs=1), keywords)
        recipe = _within_memory(recipe, one_game)
    arena = _arena(side, Counter(opponents), scenario, form, recipe, keywords)
    settings = arena.envs.episode(0).settings
    for line in _checked_networks(arena.envs.scenarios, settings.rulebook, opponents):
        notify(line)
    recorded = {name: getattr(settings, name) for name in _ALWAYS_RECORDED} | settings.changed()
    unmixed = {name: value for name, value in recorded.items() if name not in keywords.get("mixture", {})}
    options = {
        "against": [one if isinstance(one, str) else one.description for one in opponents],
        "rivals": rivals,
        "networks": json_digest([one.digest for one in arena.envs.scenarios]),
        "env": unmixed | {"red": None} | _as_json(keywords),
        "seed": seed,
        "budget": budget,
        "recipe": asdict(recipe),
    }
    features: dict[str, Any] = {
        "observation": "challenge" if form == "shortlist" else _OBSERVATIONS[form],
        "slots": arena.envs.slots if form == "flat" else None,
    }
    description = Description(side=side, form=form, width=recipe.width, actions="compact", training=options, **features)

    own = [one for one in opponents if isinstance(one, AgentOpponent) and one.has_code]
    known = {without_home(one.label): _fingerprint(one, arena.envs.scenarios[0], arena.length) for one in own}

    with TrainingFolder(Path(out), description, known).opened() as folder, _one_thread_each():
        if not folder.is_finished:
            learner, pool = Learner(arena, recipe, description, folder), list[AgentOpponent]()
            for stage in range(stages):
                is_due, home = learner.share < (stage + 1) / stages, Path(out, RIVALS, f"rival-{stage}")
                if stage and (is_due or home.exists()):  # a round may be longer than a stage
                    pool.append(_rival(home, learner.policy, stage, partial(train, scenario=scenario, **given)))
                if is_due and pool:
                    weights = {**Counter(opponents), **dict.fromkeys(pool, 1 / len(pool))}
                    arena = _arena(side, weights, scenario, form, recipe, keywords)
                if is_due:
                    learner.run(arena, (stage + 1) / stages, progress)
            folder.finish(learner.policy, learner.curve)
        curve = folder.curve()
    return Training(Path(out, POLICY), reached(curve).steps, reached(curve).seconds, curve)


def count_networks(scenario: Any) -> int:
    entries = scenario if isinstance(scenario, list | tuple) else [scenario]
    return sum(len(load_suite(entry)) if is_suite(entry) else 1 for entry in entries)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load the policy file at ``path`` as a torch module. It has no critic."""
    policy = PolicyFile.read(Path(path))
    model = Model(policy.description.form, policy.description.width)
    for name in {key.removesuffix(".weight") for key in policy.weights if key.endswith(".weight")}:
        model.layers[name] = torch.nn.utils.skip_init(torch.nn.Linear, *policy.weights[f"{name}.weight"].shape[::-1])
    model.layers.load_state_dict({name: torch.tensor(array) for name, array in policy.weights.items()})
    return model


def _usual_opponents(side: Side, scenario: Any) -> Sequence[str]:
    """A file's own attacker, as in ``gym.make``, or else the usual pool."""
    entries = scenario if isinstance(scenario, list | tuple) else [scenario]
    named = set(map(named_attacker, entries)) if side == "blue" else {None}
    if named == {None}:
        return OPPONENTS[side]
    if len(named) > 1:
        raise InputError("these networks don't all name the same attacker; give the opponents as against")
    if (red := named.pop()) not in (*SCRIPTED, *built_in("red")):
        raise InputError(f"in this file red is a participant, {red!r}, and no built-in attacker; give it as against")
    return [str(red)]


def _checked_networks(scenarios: Sequence[Scenario], rulebook: Rulebook, opponents: Sequence[Any]) -> list[str]:
    """Refuse a script that can't play one of them. Give the lines about hosts that red can never reach."""
    names = ["this network"] if len(scenarios) == 1 else [f"network {index}" for index in range(len(scenarios))]
    for name, scenario in zip(names, scenarios, strict=True):
        for script in (one for one in opponents if isinstance(one, str)):
            check_script(scenario, rulebook, script, name)
    return notices([(name, scenario, rulebook) for name, scenario in zip(names, scenarios, strict=True)])


def _fingerprint(opponent: AgentOpponent, scenario: Scenario, steps: int) -> dict[str, str]:
    """One that doesn't repeat itself is not known by its play, nor any by a value that its play changes."""
    before = code_digests(*opponent.given_code)
    keywords: dict[str, Any] = {opponent.side: opponent, "scenario": scenario, "steps": steps}
    plays = {play_digest(gym.make_vec(_ENVS[_other(opponent.side)], SAMPLE_EPISODES, **keywords)) for _ in range(2)}
    files = [checksum(Path(file)) for file in opponent.modules.files]
    digests = {
        name: digest for name, digest in code_digests(*opponent.given_code).items() if before.get(name) == digest
    }
    digests["files"] = json_digest(sorted(files))
    return digests | ({"play": plays.pop()} if len(plays) == 1 else {})


def _within_memory(recipe: Recipe, arena: Arena) -> Recipe:
    envs = max(_ROUND_BYTES // (arena.length * arena.bytes_per_step()), 1)
    return replace(recipe, envs=min(recipe.envs, envs))


def _usual_recipe(side: Side, form: Form, opponents_are_fast: bool) -> Recipe:
    recipe = RECIPES[form]
    if (side, form) == ("red", "shortlist"):  # it has less to learn
        recipe = replace(recipe, envs=512, minibatch=1024, width=32)
    return recipe if opponents_are_fast else replace(recipe, envs=_FEW_ENVS, minibatch=400)


def _arena(
    side: Side, opponents: Mapping[Any, float], scenario: Any, form: Form, recipe: Recipe, keywords: dict[str, Any]
) -> Arena:
    ours = {"red", "blue", "observation", "actions", "space", "info", "autoreset_mode", "zero_sum"}
    if taken := sorted(ours & {*keywords, *keywords.get("mixture", {})}):
        raise InputError(f"the learner sets {taken[0]} itself; give opponents as against, and features by form")
    keywords = keywords | {"mixture": {**keywords.get("mixture", {}), _other(side): opponents}, "scenario": scenario}
    keywords |= {"observation": _OBSERVATIONS[form], "actions": "compact"} | (
        {"zero_sum": True} if side == "red" else {}
    )
    return _ARENAS[form](gym.make_vec(_ENVS[side], recipe.envs, **keywords))


def _rival(out: Path, policy: PolicyFile, number: int, train_in_its_game: Callable[..., Training]) -> AgentOpponent:
    """Trained against the policy with the usual recipe, or against the one that an earlier run left in ``out``."""
    options, side, target = policy.description.training, _other(policy.description.side), out / "against.safetensors"
    if not target.exists():
        write_file(target, policy.to_bytes())
    if not (out / POLICY).exists():
        [(unit, amount)], seed = options["budget"].items(), options["seed"] * (MAX_RIVALS + 1) + number
        amount *= _RIVAL_BUDGET / (options["rivals"] + 1)
        budget = {unit: math.ceil(amount) if unit == "steps" else amount}
        against = {"agent": target, "label": "the learner"}
        train_in_its_game(out, side=side, against=against, seed=seed, form=policy.description.form, **budget)
    return AgentOpponent({"agent": out / POLICY, "label": out.name, "args": {"deterministic": False}}, side)


def _as_json(keywords: dict[str, Any]) -> dict[str, Any]:
    """Those that can change the policy."""
    kept = {name: value for name, value in keywords.items() if name not in ("threads", "engine", *SETTINGS)}
    return json.loads(json.dumps(kept, default=lambda value: np.asarray(value).tolist()))


def _other(side: Side) -> Side:
    return "red" if side == "blue" else "blue"


def check_budget(minutes: float | None, steps: int | None, episode_steps: int | None) -> dict[str, float]:
    if episode_steps is not None:
        check_count("episode_steps", episode_steps, 1, MAX_STEPS)
    if steps is not None:
        if minutes is not None:
            raise InputError("give only one of minutes and steps")
        return {"steps": check_count("steps", steps, 1)}
    if minutes is not None and not (isinstance(minutes, int | float) and 0 < minutes < 1e6):
        raise InputError(f"minutes must be a number above 0, not {minutes!r:.40}")
    return {"minutes": float(minutes or MINUTES)}


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Layers this small gain little from more, and sums would then depend on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):  # NumPy's, for opponents
            yield
    finally:
        torch.set_num_threads(before)
