"""An agent that tells the side that learns what it would do."""

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.protocol import FREE
from aces_gym.envs import Cage2VectorEnv
from aces_gym.envs.opponents import Opponents
from aces_gym.envs.players import Opponent, Players
from aces_gym.learn.arena import NO_ADVICE, choices_for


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
        self._actions = np.full((count, 1), NO_ADVICE)  # by episode and choice; made anew when it no longer holds

    def advise(self, masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Give the choice that plays the agent's next action in each episode, or NO_ADVICE where none is allowed."""
        wanted = self._agents.act(self._observe)
        choices = choices_for(wanted, self._actions, masks)
        if np.any(choices == NO_ADVICE) or np.any(self._features.translate(choices) != wanted):
            every_choice = np.arange(masks.shape[1])[:, None].repeat(len(masks), axis=1)
            self._actions = np.transpose([self._features.translate(row) for row in every_choice])
            choices = choices_for(wanted, self._actions, masks)
        return choices
