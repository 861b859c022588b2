"""What all of CAGE-2's envs offer alike."""

from collections.abc import Mapping
from typing import Any

from aces_gym.engines.protocol import Engine
from aces_gym.envs.config import EnvConfig
from aces_gym.envs.core import EnvCore
from aces_gym.envs.faces import Face
from aces_gym.envs.features.protocol import Features, Observations
from aces_gym.envs.game import Game
from aces_gym.envs.render import render
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import Side


class EnvBase(Face):
    """All that needs no Gymnasium base class. An env's constructor only names its arguments, and calls ``_build``."""

    _core: EnvCore
    _sides: tuple[Side, ...] = ("blue",)  # that the caller plays

    def _build(self, known: type, keywords: Mapping[str, Any], **arguments: Any) -> None:
        """``known`` is the TypedDict of this env's keywords."""
        self._check_keywords(known, keywords, *arguments)
        config = EnvConfig.from_keywords(self._sides, **arguments, **keywords)
        self._configure(config)
        self._adopt(EnvCore(config))

    def _configure(self, config: EnvConfig) -> None:
        super()._configure(config)
        self._side = config.sides[0]  # whose `score` and `action_names`

    @property
    def _episode_length(self) -> int:
        return self._core.first_settings.steps

    def _show(self, game: int, mode: str) -> Any:
        return render(self._core.frame(game), mode)

    @property
    def game(self) -> Game:
        """The fixed facts of the episode: its network and its rulebook, with this env's padding."""
        return self._core.game(0)

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        """The networks from which each episode draws one."""
        return self._core.networks.scenarios

    @property
    def slots(self) -> int | None:
        """The number of hosts that the spaces are padded to; None if they are one network's own."""
        return self._core.networks.slots

    @property
    def engine(self) -> Engine:
        """For checks of the engine itself. It holds the hidden state."""
        return self._core.engine

    @property
    def features(self) -> Features:
        """What makes this env's observations, actions and masks."""
        return self._core.features[self._side]

    @property
    def engine_name(self) -> str:
        """The engine that plays: "fast" or "cyborg"."""
        return self._core.engine.name

    @property
    def action_names(self) -> tuple[str, ...]:
        """The names of this env's actions: ``game.actions``, unless it has the compact ones."""
        return self._core.action_names(0, self._side)

    def project(self, observation: Observations) -> Any:
        """Name what an ``observation`` shows, as a ``PortableObservation`` or a ``PortableRedObservation``."""
        return self._core.project(self._side, self.game, observation)
