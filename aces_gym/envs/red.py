"""The Gymnasium env and the native batch in which the caller plays red."""

from typing import Unpack

from aces_gym.envs.batch import Cage2VectorEnv
from aces_gym.envs.config import RedBatchKeywords, RedKeywords, Scenarios
from aces_gym.envs.single import Cage2Env
from aces_gym.scenario import CAGE2


class Cage2RedVectorEnv(Cage2VectorEnv):
    """``num_envs`` games of ``Cage2RedEnv``, which is to it what ``Cage2Env`` is to ``Cage2VectorEnv``."""

    _sides = ("red",)

    def __init__(self, num_envs: int = 1, scenario: Scenarios = CAGE2, **keywords: Unpack[RedBatchKeywords]) -> None:
        self._build(RedBatchKeywords, keywords, num_envs=num_envs, scenario=scenario)

    def defender_of(self, index: int) -> str:
        """The label of the defender that the sub-env at ``index`` meets in this episode."""
        return self._core.defender(index)


class Cage2RedEnv(Cage2Env):
    """Attack the network of ``Cage2Env`` against any defender. Its episodes, seeds and other arguments are the same.

    ## Actions
    ``Discrete(56)``: sleep, sweep for each subnet, and then scan, exploit, escalate and impact, each on 13 hosts.
    ``game.red_actions`` names them. One that names what red doesn't know is masked, does nothing and costs 0.1.

    ## Observations
    ``MultiBinary(238)``: what red knows of each host and subnet, and how its last action went. ``project`` names it.

    ## Rewards
    What blue loses to red in this step, less that 0.1. ``score`` has red's sum and its parts.

    ## Arguments
    - ``blue``: the defender. ``gym.make`` takes a name as in an experiment file, or a class. A ``mixture`` can
      draw it instead, and ``defender`` is the label of the episode's.
    - ``zero_sum``: makes the reward the negative of blue's, which includes the cost of blue's actions.
    - ``red``: a label for the attacker, in ``episode.settings`` and in pictures.
    - ``observation``: ``"graph"`` and ``"shortlist"`` are made from what red knows.
    """

    _sides, _batch = ("red",), Cage2RedVectorEnv

    def __init__(self, scenario: Scenarios = CAGE2, **keywords: Unpack[RedKeywords]) -> None:
        self._build(RedKeywords, keywords, scenario=scenario)

    @property
    def defender(self) -> str:
        """The label of this episode's defender."""
        return self._core.defender(0)
