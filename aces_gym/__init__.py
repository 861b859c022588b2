"""CAGE Challenges 2 and 4 for Gymnasium and ACES. Importing this registers their envs."""

from typing import TYPE_CHECKING, Any

import gymnasium

from aces_gym.entry import from_plan, load_scenario, make_sb3_env, parallel_batch, parallel_env
from aces_gym.errors import AcesGymError, EpisodeError, InputError, SimulationError, UnsupportedError
from aces_gym.scenario.generate import generate_scenario, load_suite

if TYPE_CHECKING:
    from aces_gym.study.evaluation import Results, evaluate, load_results

__all__ = [
    "AcesGymError",
    "EpisodeError",
    "InputError",
    "Results",
    "SimulationError",
    "UnsupportedError",
    "evaluate",
    "from_plan",
    "generate_scenario",
    "load_results",
    "load_scenario",
    "load_suite",
    "make_sb3_env",
    "parallel_batch",
    "parallel_env",
]

gymnasium.register(
    "aces_gym/Cage2-v0",
    entry_point="aces_gym.entry:make_env",
    vector_entry_point="aces_gym.entry:make_batch",
    disable_env_checker=True,  # its wrapper takes a tenth of each step; the tests run the full check
)
gymnasium.register(
    "aces_gym/Cage2Red-v0",
    entry_point="aces_gym.entry:make_red_env",
    vector_entry_point="aces_gym.entry:make_red_batch",
)
gymnasium.register(
    "aces_gym/Cage4-v0", entry_point="aces_gym.cage4:Cage4Env", vector_entry_point="aces_gym.cage4:Cage4VectorEnv"
)


def __getattr__(name: str) -> Any:
    """Results need pyarrow, which an env does not."""
    if name not in ("Results", "evaluate", "load_results"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from aces_gym.study import evaluation

    return getattr(evaluation, name)
