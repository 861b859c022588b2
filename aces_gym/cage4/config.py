"""The keywords of the envs, and the one configuration that they become. ``parallel_env`` describes each."""

from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

import numpy as np
from gymnasium.vector import AutoresetMode

from aces_gym.cage4.scenario import RedPolicy, Settings
from aces_gym.envs.config import InfoKind, SpaceKind, check_common_keywords
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice

ObservationKind = Literal["challenge", "hosts"]


class EnvKeywords(TypedDict, total=False):
    red: RedPolicy
    steps: int
    observation: ObservationKind
    pad: bool
    space: SpaceKind
    info: InfoKind
    render_mode: str | None


class BatchKeywords(EnvKeywords, total=False):
    autoreset_mode: AutoresetMode | str
    threads: int | None


@dataclass(frozen=True, kw_only=True)
class Config:
    """All that an env is built from, with each keyword's default."""

    num_envs: int = 1
    red: RedPolicy = Settings.red
    steps: int = Settings.steps
    observation: ObservationKind = "challenge"
    pad: bool = False
    space: SpaceKind = "bits"
    info: InfoKind = "events"
    render_mode: str | None = None
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    threads: int | None = None

    def __post_init__(self) -> None:
        check_common_keywords(self)
        check_choice("observation", self.observation, get_args(ObservationKind))
        if not isinstance(self.pad, bool | np.bool_):
            raise InputError(f"pad must be True or False, not {self.pad!r}")
        if self.space == "masked" and self.observation == "hosts":
            raise InputError("space='masked' needs a flat observation; for 'hosts', take the masks from the info")
