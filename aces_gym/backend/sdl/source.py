"""What a scenario's file says. This needs no raes, which is slow to import."""

import re
from typing import Any, NamedTuple

from aces_gym.scenario import Scenario, Settings

SCENARIO_NAME = "cage2"  # of a network that has no name of its own
Goals = dict[str, Any]


class Source(NamedTuple):
    """A network as its file gives it, with defaults for the settings. Its goals are a name and SDL's objectives."""

    scenario: Scenario
    settings: Settings = Settings()
    goals: Goals = {}  # noqa: RUF012


def sdl_name(name: str) -> str:
    """Turn a network file's name, which is any line of text, into one that SDL takes. A valid name stays as it is."""
    return re.sub("[^a-z0-9_-]+", "-", name.lower()).lstrip("-_")[:64] or "network"
