"""What a scenario's file says. This needs no raes, which is slow to import."""

from typing import Any, NamedTuple

from aces_gym.scenario import Scenario, Settings

Goals = dict[str, Any]


class Source(NamedTuple):
    """A network as its file gives it, with defaults for the settings. Only SDL has goals: a name and objectives."""

    scenario: Scenario
    settings: Settings = Settings()
    goals: Goals = {}  # noqa: RUF012
