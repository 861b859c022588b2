"""An agent that tells the side that learns what it would do."""

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.protocol import FREE
from aces_gym.envs import Cage2VectorEnv
from aces_gym.envs.opponents import Opponents
from aces_gym.envs.players import Opponent, Players

NO_ADVICE = -1


class Teacher:
    """The ``agent`` plays the caller's side in the episodes that ``envs`` has just begun, from plain observations."""

    def __init__(self, agent: Opponent, envs: Cage2VectorEnv, seed: int) -> None:
        spec, engine, count = envs.features.spec, envs.engine, envs.num_envs
        players = Players(("red" if spec.side == "blue" else "blue",))
        players.opponents.append(agent)
        settings = engine.settings.copy()
        settings["red"] = FREE
        self._agents, self._features = Opponents(players, spec.scenarios, spec.rulebook, count), envs.features
        self._agents.begin(list(range(count)), range(seed, seed + count), np.zeros(count, np.int64), settings)
        self._observe = engine.observations if spec.side == "blue" else engine.red_observations

    def advise(self, masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Give the choice that plays the agent's next action in each episode, or NO_ADVICE where none is allowed."""
        wanted, choices = self._agents.act(self._observe), np.full(len(masks), NO_ADVICE)
        for choice in np.flatnonzero(masks.any(axis=0))[::-1]:
            choices[masks[:, choice] & (self._features.translate(np.full(len(masks), choice)) == wanted)] = choice
        return choices
