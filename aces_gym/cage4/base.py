"""What all of CAGE-4's envs offer alike."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.config import Config
from aces_gym.cage4.core import Core, Flags
from aces_gym.cage4.engine.batch import Engine
from aces_gym.cage4.episode import Score, Truth, Truths
from aces_gym.cage4.game import Game
from aces_gym.cage4.render import render
from aces_gym.envs.faces import BatchFace, Face, SingleFace, final_infos, masked, score_infos


class EnvBase(Face):
    _core: Core

    def _build(self, known: type, keywords: Mapping[str, Any], **arguments: Any) -> None:
        self._check_keywords(known, keywords, *arguments)
        config = Config(**arguments, **keywords)
        self._configure(config)
        self._adopt(Core(config))

    @property
    def game(self) -> Game:
        """The names of each agent's subnets, hosts and actions, with this env's padding."""
        return self._core.layout.game

    @property
    def action_names(self) -> dict[str, tuple[str, ...]]:
        """The names of each agent's actions: ``game.actions``."""
        return self.game.actions

    @property
    def engine(self) -> Engine:
        """For checks of the engine itself. It holds the hidden state."""
        return self._core.engine

    def challenge_scores(self) -> NDArray[np.float64]:
        """A row for each game, with ``challenge_total`` and its four parts. None counts an episode's last step."""
        return self._core.challenge_scores()

    @property
    def _episode_length(self) -> int:
        return self._core.first_settings.length

    def _show(self, game: int, mode: str) -> Any:
        return render(self._core, game, mode)


class SingleBase(EnvBase, SingleFace):
    """What both envs of one game offer."""

    @property
    def score(self) -> Score:
        """The episode's rewards so far, and their parts."""
        return self._core.score(0)

    def score_parts(self) -> NDArray[np.float64]:
        """The score so far by phase, zone and part, in the order of ``PHASES``, ``ZONES`` and ``PARTS``."""
        return self._core.score_parts()[0]

    def truth(self) -> Truth:
        """The hidden state of each host, and what each attacker does."""
        return self._core.truth(0)

    def state(self) -> NDArray[np.float32]:
        """For a central critic: the five unpadded vectors, the hidden state, and the share of steps taken.

        The hidden state has six parts, each with a number for each of ``HOSTS``: it exists, red has a session, red is
        privileged, its service is stopped, its reliability, and its decoys in fourths. Never give this to a policy.
        """
        return self._core.states()[0]

    @cached_property
    def state_space(self) -> gym.spaces.Box:
        """The space of ``state``."""
        return self._core.state_space()

    def _info(self, is_reset: bool) -> dict[str, Any]:
        """All but the mask. This prints the frame too, if that is the mode."""
        if self.render_mode == "human":
            self.render()
        if self._has_flat_info:
            return {name: part.item() for name, part in self._core.flat_scores().items()}
        if is_reset:
            return {"aces": self.episode.as_info()}
        return {} if self._core.ended is None else {"score": self.score._asdict()}


class BatchBase(EnvBase, BatchFace):
    """What both batches offer."""

    @property
    def scores(self) -> NDArray[np.float64]:
        """A row for each sub-env, with the fields of its ``Score`` so far."""
        return self._core.scores()

    @property
    def steps_taken(self) -> NDArray[np.int64]:
        """The length so far of each sub-env's episode."""
        return self._core.engine.games["steps_taken"].astype(np.int64)

    def score_parts(self) -> NDArray[np.float64]:
        """The scores so far by sub-env, phase, zone and part, in the order of ``PHASES``, ``ZONES`` and ``PARTS``."""
        return self._core.score_parts()

    def truth(self, index: int) -> Truth:
        """The hidden state of the sub-env at ``index``."""
        return self._core.truth(index)

    def truths(self) -> Truths:
        """The hidden state of all sub-envs as arrays, for critics and analysis. Never give it to a policy."""
        return self._core.truths()

    def state(self) -> NDArray[np.float32]:
        """A row for each sub-env, as a single env's ``state`` gives it."""
        return self._core.states()

    @cached_property
    def single_state_space(self) -> gym.spaces.Box:
        """The space of one row of ``state``."""
        return self._core.state_space()

    def _end_infos(self, observations: Any, infos: dict[str, Any], ended: Flags) -> dict[str, Any]:
        """What a step adds to one player's ``infos`` where episodes end. Call it before they restart."""
        scores = {} if self._has_flat_info else score_infos(Score._fields, self.scores[ended], ended)
        if not self._restarts_at_once:
            return scores
        return scores | final_infos(observations, masked(infos, ended) if self._has_flat_info else scores, ended)
