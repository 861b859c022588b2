"""CybORG's scenario and image files, and the native names that its rules depend on."""

from aces_gym.scenario.cyborg.reader import read_cyborg
from aces_gym.scenario.cyborg.writer import (
    images_that_cyborg_lacks,
    save_cyborg,
    settings_that_cyborg_lacks,
    write_cyborg,
)

__all__ = ["images_that_cyborg_lacks", "read_cyborg", "save_cyborg", "settings_that_cyborg_lacks", "write_cyborg"]
