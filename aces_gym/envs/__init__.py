"""The envs of both sides, with episode identity and the portable observations. PettingZoo's is in ``parallel``."""

from aces_gym.engines.protocol import Truths
from aces_gym.envs.batch import Cage2VectorEnv
from aces_gym.envs.episode import Episode, Score, Truth
from aces_gym.envs.faces import Snapshot
from aces_gym.envs.features.graph import GRAPH_COLUMNS, RED_GRAPH_COLUMNS, Link
from aces_gym.envs.features.memory import Memory, RedMemory
from aces_gym.envs.game import Game, HostView, PortableObservation
from aces_gym.envs.parallel_batch import ParallelBatch
from aces_gym.envs.red import Cage2RedEnv, Cage2RedVectorEnv
from aces_gym.envs.red_layout import PortableRedObservation, RedHostView, RedSubnetView
from aces_gym.envs.single import Cage2Env
from aces_gym.scenario.observation import RED_HOST, RED_SUBNET, RED_TURN

__all__ = [
    "GRAPH_COLUMNS",
    "RED_GRAPH_COLUMNS",
    "RED_HOST",
    "RED_SUBNET",
    "RED_TURN",
    "Cage2Env",
    "Cage2RedEnv",
    "Cage2RedVectorEnv",
    "Cage2VectorEnv",
    "Episode",
    "Game",
    "HostView",
    "Link",
    "Memory",
    "ParallelBatch",
    "PortableObservation",
    "PortableRedObservation",
    "RedHostView",
    "RedMemory",
    "RedSubnetView",
    "Score",
    "Snapshot",
    "Truth",
    "Truths",
]
