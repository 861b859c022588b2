"""The registered entry points."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import gymnasium

from aces_gym.agents.loading import built_in
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.backend.sources import ScenarioSource, read_source
from aces_gym.envs import Cage2Env, Cage2RedEnv, Cage2RedVectorEnv, Cage2VectorEnv, ParallelBatch
from aces_gym.envs.config import ParallelBatchKeywords, ParallelKeywords, RedBatchKeywords
from aces_gym.envs.mixture import MixtureSpec
from aces_gym.envs.players import Opponent
from aces_gym.errors import InputError
from aces_gym.scenario import Rulebook, Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.generate import is_suite, load_suite
from aces_gym.scenario.settings import MAX_STEPS, SCRIPTED, check_count

if TYPE_CHECKING:
    from aces_gym.envs.parallel import Cage2ParallelEnv
    from aces_gym.envs.sb3 import Cage2SB3Env

Scenarios = ScenarioSource | Sequence[ScenarioSource]


class SB3Keywords(RedBatchKeywords, total=False):
    max_episode_steps: int | None


def load_scenario(source: ScenarioSource = "cage2") -> Scenario:
    """Load one network.

    Args:
        source: ``"cage2"``, a suite's member such as ``"suite:test/7"``, or the path of a network, CybORG or SDL file.
    """
    scenario, settings, _ = read_source(source)
    if settings.rulebook not in (Rulebook("release"), Rulebook("leaderboard")):  # without them it is another game
        return scenario.worded(replace(scenario.wording, settings=settings))
    return scenario


def make_env(scenario: Scenarios = "cage2", **keywords: Any) -> Cage2Env:
    return Cage2Env(**_with_agents("red", _arguments(scenario, keywords)))


def make_batch(num_envs: int = 1, scenario: Scenarios = "cage2", **keywords: Any) -> Cage2VectorEnv:
    return Cage2VectorEnv(num_envs, **_limited(**_with_agents("red", _arguments(scenario, keywords))))


def make_red_env(scenario: Scenarios = "cage2", **keywords: Any) -> Cage2RedEnv:
    return Cage2RedEnv(**_red_arguments(scenario, keywords))


def make_red_batch(num_envs: int = 1, scenario: Scenarios = "cage2", **keywords: Any) -> Cage2RedVectorEnv:
    return Cage2RedVectorEnv(num_envs, **_limited(**_red_arguments(scenario, keywords)))


def parallel_env(scenario: Scenarios = "cage2", **keywords: Unpack[ParallelKeywords]) -> "Cage2ParallelEnv":
    """Make a PettingZoo ``ParallelEnv`` for the agents "blue" and "red".

    Args:
        scenario: A network as ``load_scenario`` takes it, a suite, or a list from which each episode draws one.
        **keywords: Those of ``Cage2Env``, and ``zero_sum`` to pay red the negative of blue's reward.
    """
    from aces_gym.envs.parallel import Cage2ParallelEnv

    return Cage2ParallelEnv(**_arguments(scenario, keywords, plays_red=True))


def parallel_batch(
    num_envs: int = 1, scenario: Scenarios = "cage2", **keywords: Unpack[ParallelBatchKeywords]
) -> ParallelBatch:
    """Make many games of ``parallel_env``, with the same calls and an array for each side.

    Args:
        num_envs: The number of games.
        scenario: As for ``parallel_env``.
        **keywords: Those of ``parallel_env``, and ``autoreset_mode`` and ``threads`` as for ``Cage2VectorEnv``.
    """
    return ParallelBatch(num_envs, **_arguments(scenario, keywords, plays_red=True))


def _names_blue(keywords: Mapping[str, Any]) -> bool:
    return "blue" in keywords or (isinstance(mixture := keywords.get("mixture"), Mapping) and "blue" in mixture)


def _red_arguments(scenario: Scenarios, given: dict[str, Any]) -> dict[str, Any]:
    given = given if _names_blue(given) else given | {"blue": "sleep"}
    return _with_agents("blue", _arguments(scenario, given, plays_red=True))


def _with_agents(side: Side, keywords: dict[str, Any], known: Sequence[Opponent] = ()) -> dict[str, Any]:
    """With each agent that they name for this side loaded, once. The env refuses a mixture of the wrong form.

    The ``known`` opponents go by their labels too.
    """
    loaded = list(known)

    def load(given: Any) -> str | Opponent:
        if isinstance(given, Opponent) or (side == "red" and isinstance(given, str) and given in SCRIPTED):
            return given
        if same := [one for one in loaded if isinstance(one, AgentOpponent) and given == one.given]:
            if (latest := same[-1].renewed(len(same) + 1)) not in loaded:
                loaded.append(latest)
            return latest
        for one in known:
            if given == one.label:
                return one
        loaded.append(AgentOpponent(given, side))
        return loaded[-1]

    if side in keywords:
        keywords[side] = load(keywords[side])
    if isinstance(mixture := keywords.get("mixture"), Mapping):
        if isinstance(levels := mixture.get(side), Mapping):
            keywords["mixture"] = {**mixture, side: {load(level): weight for level, weight in levels.items()}}
        elif isinstance(levels, Iterable) and not isinstance(levels, str | Set):
            keywords["mixture"] = {**mixture, side: list(map(load, levels))}
    return keywords


def _limited(max_episode_steps: int | None = None, **keywords: Any) -> dict[str, Any]:
    """``max_episode_steps`` is Gymnasium's name for ``steps``. Of both, the shorter holds, as under ``TimeLimit``."""
    if max_episode_steps not in (None, -1):  # Gymnasium's two ways to ask for no limit
        limit = check_count("max_episode_steps", max_episode_steps, 1)
        keywords["steps"] = min(limit, check_count("steps", keywords.get("steps", limit), 1, MAX_STEPS))
    return keywords


def _arguments(scenario: Scenarios, given: Mapping[str, Any], plays_red: bool = False) -> dict[str, Any]:
    """An env's arguments. The keywords that the user wrote come before the settings of a file."""
    is_list = isinstance(scenario, list | tuple)
    entries: Any = scenario if is_list else [scenario]
    networks: list[Scenario] = []
    owners: dict[Settings, str] = {}
    for entry in entries:
        if isinstance(entry, Scenario):  # the env validates it
            networks.append(entry)
            owners.setdefault(entry.default_settings, "a Scenario")
        elif is_suite(entry):
            networks += load_suite(entry)
            owners.setdefault(Settings(), entry)
        else:
            source = read_source(entry)
            networks.append(source.scenario)
            owners.setdefault(source.settings, os.fspath(entry))
    mixed = mixture if isinstance(mixture := given.get("mixture"), Mapping) else {}
    changed = dict.fromkeys(
        name for settings in owners for name in settings.changed() if name != "red" or not plays_red
    )
    stated = {name: _agreed(name, owners) for name in changed if name not in given and name not in mixed}
    if (red := stated.get("red", Settings.red)) not in (*SCRIPTED, *built_in("red")):  # a file never names code
        raise InputError(
            f"in this file red is a participant, {red!r}, and no built-in attacker; "
            "give an attacker as red, or use parallel_env"
        )
    return {"scenario": networks if is_list or len(networks) > 1 else networks[0], **stated, **given}


def _agreed(name: str, owners: dict[Settings, str]) -> Any:
    (value, owner), *others = {getattr(settings, name): owner for settings, owner in owners.items()}.items()
    if others:
        raise InputError(
            f"{name} is {value!r} for {owner} and {others[0][0]!r} for {others[0][1]}, but the networks of a list "
            f"share their settings; give {name} as a keyword"
        )
    return value


# Gymnasium reads the render modes from the entry point, to offer the "_list" modes on top of them.
vars(make_env)["metadata"] = vars(make_red_env)["metadata"] = Cage2Env.metadata


def make_sb3_env(
    n: int = 1, seed: int | None = None, *, scenario: Scenarios = "cage2", **keywords: Unpack[SB3Keywords]
) -> "Cage2SB3Env":
    """Make the native batch as a Stable-Baselines3 ``VecEnv``.

    Args:
        n: The number of games.
        seed: Each game's seed is derived from this and its index, so runs with different seeds share no game.
        scenario: As for ``parallel_env``.
        **keywords: Those of ``gym.make_vec``. With ``blue``, as a keyword or in the mixture, the caller plays red.
    """
    from aces_gym.envs.sb3 import Cage2SB3Env

    side: Side = "blue" if _names_blue(keywords) else "red"
    batch = (make_red_batch if side == "blue" else make_batch)(n, scenario, **keywords)
    return Cage2SB3Env(batch, seed, partial(_mixture_with_agents, side))


def _mixture_with_agents(side: Side, mixture: MixtureSpec, known: Sequence[Opponent]) -> MixtureSpec:
    return _with_agents(side, {"mixture": mixture}, known)["mixture"]


def from_plan(folder: str | os.PathLike[str], **keywords: Any) -> gymnasium.Env[Any, Any]:
    """Make an env whose resets walk through the episodes of a result folder's plan, each once.

    Args:
        folder: The result folder.
        **keywords: The env's. ``attackers`` gives the plan's attackers that are not built in, by their labels.
    """
    from aces_gym.study.results.plan_env import from_plan

    return from_plan(Path(folder), **keywords)
