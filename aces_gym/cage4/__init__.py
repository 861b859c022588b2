"""CAGE Challenge 4: five defenders, six attackers, and a new network in each episode."""

from typing import TYPE_CHECKING, Unpack

from aces_gym.cage4.actions import VERBS
from aces_gym.cage4.batch import Cage4ParallelBatch
from aces_gym.cage4.columns import HOST_COLUMNS, STATUS_COLUMNS
from aces_gym.cage4.config import BatchKeywords, EnvKeywords
from aces_gym.cage4.episode import Activity, HostTruth, Score, Truth, Truths
from aces_gym.cage4.game import AgentGame, Game, PortableObservation, SubnetView
from aces_gym.cage4.scenario import AGENTS, HOSTS, PARTS, PHASES, SUBNETS, ZONES, Settings
from aces_gym.cage4.team import Cage4Env, Cage4VectorEnv
from aces_gym.cage4.warden import Warden

if TYPE_CHECKING:
    from aces_gym.cage4.parallel import Cage4ParallelEnv

__all__ = [
    "AGENTS",
    "HOSTS",
    "HOST_COLUMNS",
    "PARTS",
    "PHASES",
    "STATUS_COLUMNS",
    "SUBNETS",
    "VERBS",
    "ZONES",
    "Activity",
    "AgentGame",
    "Cage4Env",
    "Cage4ParallelBatch",
    "Cage4VectorEnv",
    "Game",
    "HostTruth",
    "PortableObservation",
    "Score",
    "Settings",
    "SubnetView",
    "Truth",
    "Truths",
    "Warden",
    "parallel_batch",
    "parallel_env",
]


def parallel_env(**keywords: Unpack[EnvKeywords]) -> "Cage4ParallelEnv":
    """Make a PettingZoo ``ParallelEnv`` for the agents "blue_agent_0" to "blue_agent_4".

    Args:
        **keywords: ``red`` is "finite_state", "discovery" or "sleep". ``steps`` is CybORG's own number, from 2 to
            2,000: the episode is one step shorter. ``observation`` is "challenge" or "hosts". ``pad`` gives all agents
            the spaces of the largest. ``space``, ``info`` and ``render_mode`` are as for ``Cage2Env``.
    """
    from aces_gym.cage4.parallel import Cage4ParallelEnv

    return Cage4ParallelEnv(**keywords)


def parallel_batch(num_envs: int = 1, **keywords: Unpack[BatchKeywords]) -> Cage4ParallelBatch:
    """Make many games of ``parallel_env``, with the same calls and an array for each agent.

    Args:
        num_envs: The number of games.
        **keywords: Those of ``parallel_env``, and ``autoreset_mode`` and ``threads`` as for ``Cage4VectorEnv``.
    """
    return Cage4ParallelBatch(num_envs, **keywords)
