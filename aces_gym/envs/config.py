"""The keywords of the envs, and the one configuration that they become. ``Cage2Env`` describes each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypedDict, get_args

from gymnasium.vector import AutoresetMode

from aces_gym.envs.features.protocol import FLAT, ActionKind, ObservationKind
from aces_gym.envs.mixture import MixtureSpec
from aces_gym.envs.players import CALLER, Opponent
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SETTINGS, Rules, check_choice, check_count

SpaceKind = Literal["bits", "box", "masked"]
InfoKind = Literal["events", "flat"]
Scenarios = Scenario | Sequence[Scenario]
Player = str | type | Mapping[str, Any] | Opponent  # an env's class takes only a script's name or an Opponent


class EnvKeywords(TypedDict, total=False):
    """The keywords of every env."""

    red: Player
    steps: int
    green: bool
    rules: Rules
    red_delay: int
    miss_rate: float
    false_alarm_rate: float
    restore_steps: int
    restore_cost: float
    decoy_cost: float
    engine: str
    observation: ObservationKind
    actions: ActionKind
    space: SpaceKind
    info: InfoKind
    slots: int | None
    mixture: MixtureSpec | None
    reward: Mapping[str, float] | None
    render_mode: str | None


class ParallelKeywords(EnvKeywords, total=False):
    zero_sum: bool


class RedKeywords(ParallelKeywords, total=False):
    blue: Player | None


class BatchKeywords(EnvKeywords, total=False):
    autoreset_mode: AutoresetMode | str
    threads: int | None


class ParallelBatchKeywords(ParallelKeywords, BatchKeywords): ...


class RedBatchKeywords(RedKeywords, BatchKeywords): ...


@dataclass(frozen=True, kw_only=True)
class EnvConfig:
    """All that an env is built from, with each keyword's default."""

    sides: tuple[Side, ...]  # that the caller plays
    scenario: Scenarios
    num_envs: int = 1
    red: str | Opponent
    blue: Opponent | None = None
    zero_sum: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # the fields of `Settings` but for red
    engine: str = "auto"
    observation: ObservationKind = "challenge"
    actions: ActionKind = "challenge"
    space: SpaceKind = "bits"
    info: InfoKind = "events"
    slots: int | None = None
    mixture: MixtureSpec | None = None
    reward: Mapping[str, float] | None = None
    render_mode: str | None = None
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    threads: int | None = None

    @classmethod
    def from_keywords(cls, sides: tuple[Side, ...], **keywords: Any) -> Self:
        red = keywords.pop("red", CALLER if "red" in sides else Settings.red)
        settings = {name: keywords.pop(name) for name in SETTINGS if name in keywords}
        return cls(sides=sides, red=red, settings=settings, **keywords)

    def __post_init__(self) -> None:
        check_common_keywords(self)
        check_choice("observation", self.observation, get_args(ObservationKind))
        if self.space == "masked" and self.observation not in FLAT:
            raise InputError(
                f"space='masked' needs a flat observation; for a {self.observation}, take the masks from info='flat'"
            )


def check_common_keywords(config: Any) -> None:
    """Check those that the configurations of both games have."""
    check_count("num_envs", config.num_envs, 1)
    if config.threads is not None:
        check_count("threads", config.threads, 1)
    if not isinstance(config.autoreset_mode, AutoresetMode):
        check_choice("autoreset_mode", config.autoreset_mode, tuple(mode.value for mode in AutoresetMode))
    check_choice("space", config.space, get_args(SpaceKind))
    check_choice("info", config.info, get_args(InfoKind))
