"""What an agent is. It sees observations only: not the seed, the other side, the episode's length or the env.

An attacker is given red's observations, and gives an index in ``game.red_actions``.

An agent may keep ``counters``, a dict from names to whole numbers, which is stored with its episode. In a batch
agent each value is a sequence with a number for each episode.

Any text that an agent has in ``step_note`` after it acts is stored with that step. A batch agent has a sequence there,
with a text or None for each episode.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs import Game
from aces_gym.errors import InputError

TIME_LIMIT = 300.0  # seconds for each call of an agent in a study, unless the user gives another
TRUE_STATE_READS = "true_state_reads"  # a counter of ours, in the episodes of an agent that has looked at it


class Unplayable(InputError):
    """An agent did something that no episode can hold."""


class Agent(Protocol):
    """Plays one episode. It is built anew for each.

    Args:
        game: The fixed facts of the network, such as its hosts and actions.
        rng: A generator that belongs to this episode.
    """

    def __init__(self, game: Game, rng: np.random.Generator) -> None: ...

    def act(self, observation: NDArray[np.int8]) -> int:
        """Give the index of an action in ``game.actions``, for this step's ``observation``."""


class BatchAgent(Protocol):
    """Plays several episodes in step. What it does in one must not depend on the others.

    Args:
        game: The fixed facts of the network, such as its hosts and actions.
        rngs: A generator for each episode.
    """

    def __init__(self, game: Game, rngs: Sequence[np.random.Generator]) -> None: ...

    def act_batch(self, observations: NDArray[np.int8]) -> ArrayLike:
        """Give an action's index for each row of ``observations``."""
