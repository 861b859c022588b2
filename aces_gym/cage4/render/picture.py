"""A frame as pixels: a row of cards for each zone, with blue's alerts above what is true."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from aces_gym.cage4.render.frame import SLOT_NAMES, Cell, Frame
from aces_gym.envs.render.style import BLUE, BOLD, INK, LINE, MONO, MUTED, PANEL, PLAIN, RED, WHITE, box, fitted, font

_SIZE, _MARGIN, _TOP, _LEFT = (1000, 656), 16, 84, 212
_CARD, _COLUMN, _ROW = (44, 40), 48, 52
_ACCESS = {"none": ("·", WHITE, MUTED), "user": ("▲", "#ffc266", INK), "privileged": ("■", RED, WHITE)}
_LEGEND = (
    "Above, blue's alerts: P process, C connection.     "
    "Below: ▲ red has a user's access   ■ red is root   ✕ damaged service   ◆ decoys"
)


def draw(frame: Frame) -> NDArray[np.uint8]:
    image = Image.new("RGB", _SIZE, WHITE)
    pen, right = ImageDraw.Draw(image), image.width - _MARGIN
    pen.text((_MARGIN, 32), frame.step, INK, font(BOLD, 20), "ls")
    pen.text((right, 32), frame.score, INK, font(BOLD, 20), "rs")
    pen.text((right, 51), frame.parts, MUTED, font(PLAIN, 12), "rs")
    for slot, name in enumerate(SLOT_NAMES):
        pen.text((_LEFT + slot * _COLUMN + _CARD[0] // 2, _TOP - 6), name, MUTED, font(PLAIN, 12), "ms")
    for index, row in enumerate(frame.rows):
        top = _TOP + index * _ROW
        pen.rounded_rectangle(box((_MARGIN, top), right - _MARGIN, _ROW - 4), 6, PANEL)
        pen.text((_MARGIN + 8, top + 20), row.zone, INK, font(MONO, 14), "ls")
        if row.blocked:
            blocked = fitted(f"blocks {row.blocked}", font(PLAIN, 10), _LEFT - _MARGIN - 10)
            pen.text((_MARGIN + 8, top + 38), blocked, BLUE, font(PLAIN, 10), "ls")
        for slot, cell in enumerate(row.cells):
            if cell:
                _draw_card(pen, cell, _LEFT + slot * _COLUMN, top + 4)
    top = _TOP + len(frame.rows) * _ROW + 20
    for left, lines, colour in ((_MARGIN, frame.blue, BLUE), (image.width // 2, frame.red, RED)):
        for index, line in enumerate(lines):
            pen.text((left, top + 18 * index), line, colour, font(MONO, 13), "ls")
    pen.text((_MARGIN, image.height - 16), _LEGEND, MUTED, font(PLAIN, 12), "ls")
    return np.array(image)


def _draw_card(pen: ImageDraw.ImageDraw, cell: Cell, left: int, top: int) -> None:
    (width, height), (sign, fill, ink) = _CARD, _ACCESS[cell.truth.red_access]
    pen.rectangle(box((left, top), width, height), WHITE, LINE)
    pen.rectangle(box((left, top + height // 2), width, height // 2), fill, LINE)
    alerts = [letter for letter, is_raised in (("P", cell.process_alert), ("C", cell.connection_alert)) if is_raised]
    pen.text((left + width // 2, top + 15), " ".join(alerts), BLUE, font(BOLD, 12), "ms")
    signs = sign + ("✕" if cell.is_damaged else "") + ("◆" if cell.truth.decoys else "")
    pen.text((left + width // 2, top + height - 6), signs, ink, font(PLAIN, 12), "ms")
