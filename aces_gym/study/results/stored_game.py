"""The env in which a stored episode is played again from its actions. It needs no agent."""

from collections.abc import Iterator
from typing import Any

from aces_gym.envs import Cage2Env
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import SCRIPTED
from aces_gym.study.results.rows import ACTION_COLUMNS


def env_for(scenario: Scenario, settings: Settings, **keywords: Any) -> Any:
    if settings.red in SCRIPTED:
        return Cage2Env(scenario, **vars(settings), **keywords)
    from aces_gym.envs.parallel import Cage2ParallelEnv

    return Cage2ParallelEnv(scenario, **vars(settings), **keywords)


def steps(env: Any, row: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The first observation, and then each step's with its reward. With two players, those are by side."""
    yield env.reset(seed=row["seed"], options={"episode_id": row["episode_id"]})[0], 0.0
    for step, action in enumerate(row["actions"]):
        is_alone = isinstance(env, Cage2Env)
        yield env.step(action if is_alone else {side: row[name][step] for side, name in ACTION_COLUMNS.items()})[:2]
