"""A frame as pixels: a card for each host, with what blue sees above what is true."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from aces_gym.envs.episode import Frame
from aces_gym.envs.render import scene
from aces_gym.envs.render.placement import (
    CARD_WIDTH,
    FOOTER,
    GAP,
    MARGIN,
    NAME_LINE,
    ROW,
    SWEEP_ROOM,
    TITLE,
    Layout,
    Point,
    lay_out,
    name_lines,
)
from aces_gym.envs.render.style import (
    BLUE,
    BOLD,
    INK,
    LINE,
    MONO,
    MUTED,
    PANEL,
    PLAIN,
    RED,
    WHITE,
    box,
    fitted,
    font,
    tag,
    title,
)
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.settings import Rules

# Sign, fill and ink. The sign and the word say all that the colour does.
_STATES = {
    "not watched": ("/", PANEL, MUTED),
    "clean": ("·", WHITE, MUTED),
    "cut off": ("ø", PANEL, MUTED),
    "found": ("○", "#fff6d9", INK),
    "unknown": ("?", "#e2dbf6", INK),
    "user": ("▲", "#ffc266", INK),
    "privileged": ("■", RED, WHITE),
}
_LEGEND = (
    "○ red knows the address     ▲ red has a user's access     ■ red is root or SYSTEM     ? unsure since a remove",
    "scan, exploit: activity in this step     stopped: the operational service is down     ◆ decoys",
)
_CUT_OFF = "     ø red can never reach it"


def draw(frame: Frame) -> NDArray[np.uint8]:
    layout, background = _background(frame.scenario, frame.settings.rules)
    image = background.copy()
    pen = ImageDraw.Draw(image)
    _draw_header(pen, frame, image.width - MARGIN)
    hosts = scene.host_scenes(frame)
    for panel in layout.panels:
        if scene.is_swept(frame, panel.subnet):
            pen.rounded_rectangle(box((panel.left, panel.top), panel.width, panel.height), 8, outline=RED, width=2)
            tag(pen, (panel.left + panel.width - GAP, panel.top + 7), "red sweep", RED, from_right=True)
        for name, (left, top) in panel.cards.items():
            host = hosts[name]
            image.paste(_state(host.seen, host.activity), (left + 1, top + layout.name_height))
            image.paste(_state(host.real, host.note), (left + 1, top + layout.name_height + ROW))
            if host.decoys:
                count = host.decoys if host.decoys < 100 else "99+"  # one decoy can be stacked without end
                pen.text((left + CARD_WIDTH - 6, top + 18), f"◆{count}", BLUE, font(BOLD, 12), "rs")
            _draw_moves(pen, host, (left, top), layout.name_height + 2 * ROW + 1)
    return np.array(image)


@lru_cache(maxsize=4)
def _background(scenario: Scenario, rules: Rules) -> tuple[Layout, Image.Image]:
    """What no step changes. Setting text is most of the cost of a picture."""
    rulebook = Rulebook(rules)
    layout = lay_out(scenario, rulebook)
    image = Image.new("RGB", layout.size, WHITE)
    pen = ImageDraw.Draw(image)
    for panel in layout.panels:
        pen.rounded_rectangle(box((panel.left, panel.top), panel.width, panel.height), 8, PANEL)
        room = panel.width - font(MONO, 14).getlength(panel.subnet.name) - SWEEP_ROOM
        firewall = fitted(scene.firewall(scenario, panel.subnet, rulebook), font(PLAIN, 12), room)
        title(pen, (panel.left + GAP, panel.top + TITLE - 10), panel.subnet.name, firewall)
        for top in {top for _, top in panel.cards.values()}:
            for row, label in enumerate(("blue sees", "true")):
                place = (panel.left + GAP, top + layout.name_height + row * ROW + 17)
                pen.text(place, label, MUTED, font(PLAIN, 12), "ls")
        for name, (left, top) in panel.cards.items():
            pen.rectangle(box((left, top), CARD_WIDTH, layout.name_height + 2 * ROW + 1), WHITE, LINE)
            for row, line in enumerate(name_lines(name)):
                pen.text((left + 8, top + 18 + row * NAME_LINE), line, INK, font(MONO, 13), "ls")
    legend = (_LEGEND[0], _LEGEND[1] + _CUT_OFF) if scene.cut_off(scenario, rules) else _LEGEND
    for row, line in enumerate(legend):
        pen.text((MARGIN, image.height - FOOTER + 14 + 20 * row), line, MUTED, font(PLAIN, 12), "ls")
    return layout, image


def _draw_header(pen: ImageDraw.ImageDraw, frame: Frame, right: int) -> None:
    pen.text((MARGIN, 32), scene.step_text(frame), INK, font(BOLD, 20), "ls")
    pen.text((right, 32), scene.score_text(frame), INK, font(BOLD, 20), "rs")
    pen.text((MARGIN, 51), scene.settings_text(frame), MUTED, font(PLAIN, 12), "ls")
    pen.text((right, 51), scene.losses_text(frame), MUTED, font(PLAIN, 12), "rs")
    changed = filter(None, (scene.costs_text(frame.settings.rulebook), scene.sensors_text(frame.settings.rulebook)))
    for baseline, text in zip((32, 17), changed, strict=False):
        pen.text(((MARGIN + right) // 2, baseline), text, MUTED, font(PLAIN, 12), "ms")
    pen.rectangle((MARGIN, 60, right, 62), LINE)
    if frame.step:
        pen.rectangle((MARGIN, 60, MARGIN + (right - MARGIN) * frame.step // frame.settings.steps, 62), INK)
    sides = zip((86, 108), ("Blue", "Red"), (BLUE, RED), scene.last_actions(frame), strict=True)
    for baseline, side, colour, action in sides:
        pen.text((MARGIN, baseline), side, colour, font(BOLD, 14), "ls")
        left, mono = MARGIN + 48, font(MONO, 14)
        pen.text((left, baseline), fitted(action, mono, right - left), colour, mono, "ls")


@cache
def _state(state: str, detail: str) -> Image.Image:
    sign, fill, ink = _STATES[state]
    image = Image.new("RGB", (CARD_WIDTH - 2, ROW), fill)
    pen = ImageDraw.Draw(image)
    pen.line((0, 0, image.width, 0), LINE)
    pen.text((11, 17), sign, ink, font(PLAIN, 12), "ms")
    pen.text((21, 17), state, ink, font(PLAIN, 12), "ls")
    if detail in ("foothold", "target"):  # no news, so no tag
        pen.text((image.width - 6, 17), detail, ink, font(BOLD, 11), "rs")
    elif detail:
        tag(pen, (image.width - 3, 4), detail, INK, from_right=True)
    return image


def _draw_moves(pen: ImageDraw.ImageDraw, host: scene.HostScene, corner: Point, height: int) -> None:
    """Blue's tag hangs at the left of a card and red's at the right. The header names a decoy in full."""
    left, top = corner
    if host.red_verb:
        grown = 4 if host.blue_verb else 2  # around blue's frame
        pen.rectangle(box((left - grown, top - grown), CARD_WIDTH + 2 * grown, height + 2 * grown), None, RED, 3)
        tag(pen, (left + CARD_WIDTH + 2, top + height), host.red_verb, RED, from_right=True)
    if host.blue_verb:
        pen.rectangle(box((left - 2, top - 2), CARD_WIDTH + 4, height + 4), None, BLUE, 3)
        tag(pen, (left - 2, top + height), host.blue_verb.partition("_")[0], BLUE)
