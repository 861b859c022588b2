"""What blue loses."""

import numpy as np

from aces_gym.cage4.engine.rules.hosts import zone_of
from aces_gym.cage4.scenario import COSTS
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule

_COSTS = np.array(COSTS, np.int8)


@rule
def charge(game: Record, at: int, part: int) -> None:
    """Charge one part of the score, at its price in this phase and in this host's zone."""
    cost = _COSTS[game.phase, zone_of(at), part]
    game.step_loss += cost
    game.part_losses[part] += cost
    game.losses[game.phase, zone_of(at), part] += cost
    if game.steps_taken == game.steps - 1:
        game.last_step_losses[part] += cost
