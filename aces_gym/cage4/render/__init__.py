"""One step of an episode, for people: blue's alerts beside what is true."""

from typing import Any

from aces_gym.cage4.core import Core
from aces_gym.cage4.render.frame import frame_of


def render(core: Core, game: int, mode: str) -> Any:
    """Coloured text for "ansi", or else an array of height x width x 3. All frames have one size."""
    if mode == "ansi":
        from aces_gym.cage4.render.terminal import write

        return write(frame_of(core, game))
    from aces_gym.cage4.render.picture import draw

    return draw(frame_of(core, game))
