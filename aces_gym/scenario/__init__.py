"""What is played: the network, blue's actions and an episode's settings."""

from aces_gym.scenario.actions import Action, action_table
from aces_gym.scenario.builtin import CAGE2
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import (
    Account,
    Blue,
    Green,
    Host,
    Image,
    PortFilter,
    Process,
    Red,
    Reveal,
    Scenario,
    Session,
    Subnet,
)
from aces_gym.scenario.settings import Rulebook, Settings

__all__ = [
    "CAGE2",
    "CATALOGUE",
    "Account",
    "Action",
    "Blue",
    "Green",
    "Host",
    "Image",
    "PortFilter",
    "Process",
    "Red",
    "Reveal",
    "Rulebook",
    "Scenario",
    "Session",
    "Settings",
    "Subnet",
    "action_table",
]
