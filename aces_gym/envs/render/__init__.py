"""One step of an episode, for people: what blue sees beside what is true."""

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs.episode import Frame
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.settings import check_choice

RENDER_MODES = ("ansi", "rgb_array")
METADATA = {"render_modes": list(RENDER_MODES), "render_fps": 2}


def render(frame: Frame, mode: str) -> str | NDArray[np.uint8]:
    """Coloured text, or an array of height x width x 3. One scenario and rule set give one size."""
    check_choice("render_mode", mode, RENDER_MODES)
    if mode == "ansi":
        from aces_gym.envs.render.terminal import write

        return write(frame)
    from aces_gym.envs.render.picture import draw

    return draw(frame)


def draw_network(scenario: Scenario, rulebook: Rulebook | None = None) -> NDArray[np.uint8]:
    """A map of the network without any episode, as an array of height x width x 3: hosts, values and red's routes.

    Args:
        scenario: The network.
        rulebook: The rules under which it is played. By default those of its network file, or else the challenge's.
    """
    from aces_gym.envs.render.network_map import draw

    return draw(scenario, rulebook or scenario.default_settings.rulebook)
