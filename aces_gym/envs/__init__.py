"""The Gymnasium envs, with episode identity and the portable observation."""

from aces_gym.envs.base import Snapshot
from aces_gym.envs.batch import Cage2VectorEnv
from aces_gym.envs.episode import Episode, Score, Truth
from aces_gym.envs.features.graph import GRAPH_COLUMNS, Link
from aces_gym.envs.features.memory import Memory
from aces_gym.envs.game import Game, HostView, PortableObservation
from aces_gym.envs.single import Cage2Env

__all__ = [
    "GRAPH_COLUMNS",
    "Cage2Env",
    "Cage2VectorEnv",
    "Episode",
    "Game",
    "HostView",
    "Link",
    "Memory",
    "PortableObservation",
    "Score",
    "Snapshot",
    "Truth",
]
