"""What all of CAGE-2's envs of one game share, and the Gymnasium env."""

import operator
from functools import cache
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.base import EnvBase
from aces_gym.envs.batch import BatchBase, Cage2VectorEnv
from aces_gym.envs.config import EnvKeywords, Scenarios
from aces_gym.envs.core import EnvCore, info_of, row_of
from aces_gym.envs.episode import Score, Truth
from aces_gym.envs.faces import NOT_RUNNING, SingleFace
from aces_gym.envs.features.protocol import Observations
from aces_gym.errors import EpisodeError, InputError, SimulationError
from aces_gym.scenario import CAGE2


class SingleBase(EnvBase, SingleFace):
    """What all of CAGE-2's envs of one game offer alike."""

    @property
    def score(self) -> Score:
        """The episode's rewards so far, and their parts."""
        return self._core.score(0, self._side)

    def truth(self) -> Truth:
        """The hidden state of each host, and red's last action."""
        return self._core.truth(0)

    def _after_step(self, crashed: bool) -> None:
        if crashed:
            crashes = self._core.crashes()
            raise SimulationError(crashes[0], crashes)
        if self.render_mode == "human":
            self.render()


class Cage2Env(SingleBase, gym.Env[Observations, Any]):
    """Defend a small company network against an attacker: CAGE Challenge 2, as CybORG plays it.

    ## Actions
    ``Discrete(145)``, in the challenge's order: sleep, monitor, and then analyse, remove, eight decoys and restore,
    each on 13 hosts. ``game.actions`` names them and ``game.action_index("restore enterprise0")`` finds one.

    ## Observations
    ``MultiBinary(52)``: four bits for each host of ``game.hosts``. The first two are this step's activity (00 none,
    10 scan, 11 exploit), the others the known compromise (00 no, 10 unknown, 01 user, 11 privileged). ``project``
    names them.

    ## Rewards
    Never positive. Each step costs 0.1 for each user or operational host and 1 for each server on which red is root
    or SYSTEM, 10 while the operational service is stopped, and 1 for a restore. ``score`` has the sum and its parts.

    ## Episode end
    ``truncated`` after exactly ``steps`` steps, with the fields of ``score`` in ``info["score"]``; never
    ``terminated``. Where CybORG itself would crash, which takes an edited scenario, ``step`` raises
    ``SimulationError`` and the episode is over.

    ## Seeds and info
    ``reset(seed=s)`` gives CybORG's episode after ``random.seed(s)``. A reset without a seed derives one, so that
    every episode can be replayed alone. ``episode`` and the reset's ``info["aces"]`` identify the episode. The reset
    options for any setting but ``rules`` hold from then on; ``episode_id`` and ``continue_stream`` hold for one reset.

    ## Arguments
    - ``scenario``: the network, or a list from which each episode draws one. ``gym.make`` also takes ``"cage2"``, a
      suite's name and the path of a CybORG or SDL file. ``game`` is that of the episode's network.
    - ``slots``: pads the spaces to so many hosts. For a list or a graph, the default is the largest network's number.
    - ``red``: ``"b_line"``, ``"meander"`` or ``"sleep"``; it does nothing for the first ``red_delay`` steps.
      ``gym.make`` also takes any agent: a name as in an experiment file, or a class.
    - ``steps``: the episode's length. ``gym.make`` keeps ``max_episode_steps`` to itself, so that can only shorten it.
    - ``green``: whether ordinary users add harmless scans.
    - ``rules``: ``"release"`` (CybORG 2.1), ``"leaderboard"`` (as it was when the challenge was scored), or
      ``"repaired"`` (without CybORG's known faults, and with a red that pivots).
    - ``miss_rate``: the chance that a host's activity in a step is not shown to blue.
    - ``false_alarm_rate``: the chance that a quiet host shows an exploit in a step.
    - ``restore_steps``: the step in which a restore takes effect. Until then, blue's actions do and cost nothing.
    - ``restore_cost`` and ``decoy_cost``: in points, and whole tenths.
    - ``engine``: ``"fast"``, ``"cyborg"``, or ``"auto"`` for the fast one where it is exact. See ``engine_name``.
    - ``observation``: ``"challenge"``; ``"memory"`` to add scans seen, decoys placed and the last action;
      ``"graph"`` for features of each host and the links between hosts; or ``"shortlist"`` for the eight hosts that
      matter now, with actions on those alone.
    - ``actions``: ``"challenge"``, or ``"compact"`` for 53 actions with "next decoy".
    - ``space``: ``"bits"``; ``"box"`` for the same observations as float32 in ``Box(-1, 1)``; or ``"masked"`` for a
      ``Dict`` of that ``observation`` and the ``action_mask``.
    - ``info``: ``"events"``, as above; or ``"flat"`` for the same numbers and arrays at a reset and at every step:
      ``action_mask``, ``score`` and its parts so far, and red's ``succeeded``.
    - ``mixture``: settings to draw for each episode, such as ``{"red": ["b_line", "meander"], "red_delay": [0, 3]}``.
    - ``reward``: weights for ``confidentiality``, ``availability`` and ``action_cost``, each 1 unless given, such as
      ``{"action_cost": 0.5}``. ``score`` ignores them.
    - ``render_mode``: ``"ansi"`` or ``"rgb_array"``, which show what blue sees beside what is true, or
      ``"human"`` to print the text after each reset and step.
    """

    _batch: type[BatchBase] = Cage2VectorEnv

    def __init__(self, scenario: Scenarios = CAGE2, **keywords: Unpack[EnvKeywords]) -> None:
        self._build(EnvKeywords, keywords, scenario=scenario)

    def _adopt(self, core: EnvCore) -> None:
        self._core, self._choices = core, _single_choices(core.features[self._side].action_count)
        self.observation_space, self.action_space = core.spaces(self._side)

    def action_masks(self) -> NDArray[np.bool_]:
        """False for each action that the player can tell would fail. ``MaskablePPO`` calls this."""
        return self._core.masks(self._side)[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Begin an episode, with this ``seed`` or a derived one. ``Cage2Env`` describes the ``options``."""
        self._core.reset([0], [seed], options or {})
        super().reset(seed=None if seed is None else int(seed))
        if self.render_mode == "human":
            self.render()
        observation = row_of(self._core.observe()[self._side], 0)
        return observation, self._flat_info() if self._has_flat_info else {"aces": self.episode.as_info()}

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        """Play the ``action`` with this index, and let the other players take their turns."""
        core, choices = self._core, self._choices
        if core.ended is not None or not core.started:  # each call costs a twentieth of a step
            raise EpisodeError(NOT_RUNNING)
        if type(action) is not int or not 0 <= action < len(choices):
            action = checked_action(action, len(choices))
        if core.is_plain:
            observation, reward, crashed = core.step_only_game(choices[action])
        else:
            seen, paid, _, crashed = core.step({self._side: choices[action]})
            observation, reward = row_of(seen[self._side], 0), paid[self._side].item()
        if crashed or self.render_mode:
            self._after_step(crashed)
        if self._has_flat_info:
            return observation, reward, False, core.ended is not None, self._flat_info()
        if core.ended is None:
            return observation, reward, False, False, {}
        return observation, reward, False, True, {"score": self.score._asdict()}

    def _flat_info(self) -> dict[str, Any]:
        return info_of(self._core.infos(self._side, is_flat=True), 0)


@cache
def _single_choices(count: int) -> tuple[NDArray[np.int64], ...]:
    """An array for each action, since making one takes a tenth of a step. Nothing writes to them."""
    return tuple(np.arange(count, dtype=np.int64)[:, None])


def checked_action(action: Any, count: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < count or isinstance(action, bool):
        raise InputError(f"an action is a whole number from 0 to {count - 1}, not {action!r:.60}")
    return index
