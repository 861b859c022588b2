"""What a scenario's file says. This needs no raes, which is slow to import."""

from typing import Any, NamedTuple

from aces_gym.scenario import Scenario, Settings

Goals = dict[str, Any]


class Source(NamedTuple):
    """A file can give defaults for the settings. Only an SDL file has goals: its name and objectives."""

    scenario: Scenario
    settings: Settings = Settings()
    goals: Goals = {}  # noqa: RUF012
