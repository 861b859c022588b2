"""`aces-gym train`: from its options to the arena, the rivals and the policy that comes out."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_limits

from aces_gym.agents.saved.networks import Form
from aces_gym.agents.saved.policy_file import OWN, Description
from aces_gym.agents.saved.training_folder import POLICY
from aces_gym.challenge import challenge_of
from aces_gym.errors import InputError
from aces_gym.learn.course import Course, Games, Player, other
from aces_gym.learn.curve import Point, reached
from aces_gym.learn.design import Design, choose_design, read_init
from aces_gym.learn.folder import Begun, TrainingFolder, begun_in
from aces_gym.learn.learner import Learner, Report
from aces_gym.learn.recipe import Recipe
from aces_gym.learn.rivals import MAX_RIVALS, Rivals
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import MAX_STEPS, check_choice, check_count

MINUTES = 2.0  # unless the user gives a budget
FORM = "shortlist"  # unless the user gives a form or a model
_ROUND_BYTES = 1 << 30  # about; longer episodes and larger networks get fewer episodes in a round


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
    model: Any = None,
    observation: str | None = None,
    init: str | os.PathLike[str] | None = None,
    teacher: Any = None,
    device: str | torch.device = "cpu",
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
            file names or else B_line and Meander, and for red ``react-restore``. On CAGE-4, its scripts; by default
            ``finite_state``.
        scenario: A network, a suite, or a list of these; or ``"cage4"``, where one policy plays all five agents.
        minutes: The budget in time. Without either budget, it is two minutes.
        steps: The budget in steps, which is rounded up to whole rounds.
        seed: With ``steps``, the same seed gives the same file on one machine's CPU.
        form: ``"shortlist"``, which is the default, ``"flat"``, ``"recurrent"`` or ``"shared"``. CAGE-4 has only
            the first.
        model: In place of a form, a torch module of your own: its class, or ``"file.py:Class"``.
        observation: What the policy sees, as in an env. For a model and for ``flat`` the default is ``"memory"``, and
            for ``recurrent`` it is ``"challenge"``. Those two forms take either, and the others have their own. On
            CAGE-4 it is ``"shortlist"`` or ``"hosts"``.
        init: A policy file, a training's folder or ``"sentinel"``, whose form and weights it starts from.
        teacher: A batch agent of the same side, whose play it imitates for the first tenth of the budget. On
            CAGE-4, ``"warden"`` or a policy file.
        device: As in torch. The games are always played on the CPU.
        episode_steps: The env's ``steps``.
        rivals: The number of opponents that are trained against the policy along the way.
        recipe: PPO's settings, in place of those of the form.
        progress: Is called after each round, with its point of the curve and the share of the training that is done.
        notify: Is called with each line for people, such as those about hosts that red can never reach.
        **keywords: The env's, such as ``rules`` and ``mixture``.
    """
    course: Course = (challenge := challenge_of(scenario)).learning()
    check_choice("side", side, SIDES)
    budget, seed = check_budget(minutes, steps, episode_steps), check_count("seed", seed, 0)
    stages = check_count("rivals", rivals, 0, MAX_RIVALS) + 1
    if side not in challenge.sides:
        raise InputError(f"side can't be {side} on {challenge.name}, where only scripts play it")
    if rivals and other(side) not in challenge.sides:
        raise InputError(f"there are no rivals on {challenge.name}, where only scripts play {other(side)}")
    if isinstance(against, str | Mapping | os.PathLike) or callable(against):
        against = [against]
    opponents = course.opponents(side, scenario, against)
    device, begun = _checked_device(device), begun_in(Path(out))
    train_rival = partial(train, scenario=scenario, episode_steps=episode_steps, **keywords)
    of_0_2 = begun if begun and begun.is_of_0_2 and begun.form in course.observations else None
    start = None if init is None else read_init(init, challenge.name, side)
    design = choose_design(course.observations, form, model, observation, start, seed, of_0_2.form if of_0_2 else FORM)
    games = course.games(side, scenario, design, episode_steps, keywords)
    tutor = None if teacher is None else course.teacher(side, teacher)
    if recipe is None and of_0_2:
        recipe = of_0_2.recipe
        notify("this training was begun by aces-gym 0.2, and keeps its recipe")
    recipe = _fitted(recipe or course.recipe(side, design, opponents), design, games, opponents, begun)
    arena = games.arena(Counter(opponents), recipe.envs, tutor)
    for line in games.check(arena, opponents):
        notify(line)

    options = {
        "against": [one if isinstance(one, str) else one.description for one in opponents],
        "rivals": rivals,
        **games.record(arena),
        "seed": seed,
        "budget": budget,
        "recipe": asdict(recipe),
        **design.options,
        **({"teacher": tutor.description} if tutor else {}),
    }
    fields = games.policy_fields(arena, design)
    description = Description(
        side=side, form=design.form, width=recipe.width, actions="compact", training=options, **fields
    )
    known = games.fingerprints(arena, opponents)
    with _one_thread_each():
        learner = Learner(arena, design, recipe, description, device)
        folder = TrainingFolder(Path(out), description, known, design.model.digests if design.model else {})
        with folder.opened():
            if not folder.is_finished:
                learner.resume(folder)
                field = Rivals(Path(out), design, games, train_rival)
                for stage in range(stages):
                    is_due = learner.share < (stage + 1) / stages
                    if stage and (is_due or field.has(stage)):  # a round may be longer than a stage
                        field.add(stage, learner.policy)
                    if is_due and field.pool:
                        weights: dict[Player, float] = {
                            **Counter(opponents),
                            **dict.fromkeys(field.pool, 1 / len(field.pool)),
                        }
                        arena = games.arena(weights, recipe.envs, tutor)
                    if is_due:
                        learner.run(arena, (stage + 1) / stages, progress)
                if field.pool:
                    field.add(stages, learner.policy)  # or the last stage alone would meet none that knows it
                    for line in field.write_progress(opponents):
                        notify(line)
                folder.finish(learner.policy, learner.curve)
            curve = folder.curve()
    return Training(Path(out, POLICY), reached(curve).steps, reached(curve).seconds, curve)


def _fitted(recipe: Recipe, design: Design, games: Games, opponents: list[Player], begun: Begun | None) -> Recipe:
    """Give the recipe with the width of the policy to start from, and with rounds that fit."""
    if design.init and design.form != OWN:
        recipe = replace(recipe, width=design.init.description.width)
    if begun and begun.recipe.envs == recipe.envs:  # a training keeps the size that it began with
        return recipe
    arena = games.arena(Counter(opponents), 1)
    return replace(recipe, envs=min(recipe.envs, max(_ROUND_BYTES // (arena.length * arena.bytes_per_step()), 1)))


def _checked_device(device: Any) -> torch.device:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # each kind of device has errors of its own
        raise InputError(f"torch can't use the device {device!r:.40}: {str(error).splitlines()[0]:.200}") from None
    return torch.device(device)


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
