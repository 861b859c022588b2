"""The colours, fonts and small shapes of all pictures."""

from functools import cache
from pathlib import Path

import matplotlib
from PIL import ImageDraw, ImageFont

from aces_gym.envs.render.placement import Point

WHITE, PANEL, LINE, MUTED, INK = "#ffffff", "#eef1f5", "#c5ccd6", "#5b6573", "#1b2430"
BLUE, RED = "#1560bd", "#b71c2c"
PLAIN, BOLD, MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono-Bold"


def title(pen: ImageDraw.ImageDraw, start: Point, subnet: str, firewall: str) -> None:
    pen.text(start, subnet, INK, font(MONO, 14), "ls")
    pen.text((start[0] + font(MONO, 14).getlength(subnet) + 10, start[1]), firewall, MUTED, font(PLAIN, 12), "ls")


def fitted(text: str, face: ImageFont.FreeTypeFont, width: float) -> str:
    """Cut a text short if it is wider than this."""
    while len(text) > 1 and face.getlength(text) > width:
        text = text[:-2] + "…"
    return text


def tag(pen: ImageDraw.ImageDraw, corner: Point, text: str, fill: str, from_right: bool = False) -> None:
    bold = font(BOLD, 11)
    width = round(bold.getlength(text)) + 8
    left, top = corner[0] - width * from_right, corner[1]
    pen.rounded_rectangle(box((left, top), width, 17), 2, fill)
    pen.text((left + 4, top + 12), text, WHITE, bold, "ls")


def box(corner: Point, width: int, height: int) -> tuple[int, int, int, int]:
    return *corner, corner[0] + width - 1, corner[1] + height - 1


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own fonts and the basic layout engine, so that nothing depends on what the system has."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
