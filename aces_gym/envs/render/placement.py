"""Where each subnet and host lies in a scenario's picture, in pixels."""

import math
from typing import NamedTuple

from aces_gym.envs.render.scene import subnets_in_order
from aces_gym.scenario import Scenario, Subnet

MARGIN, GAP = 16, 10
HEADER, FOOTER = 122, 50
CARD_WIDTH, ROW, NAME_LINE = 152, 24, 16
NAME_LETTERS = 12  # on one line of a card, beside the count of decoys
TAG = 20  # the room below a card for the tags of last actions
LABELS, TITLE = 74, 30  # a panel's left column and its top
_TITLE_LETTER, _TITLE_TAGS = 9, 180
_COLUMNS = range(5, 50)
_ASPECT = 1.6

Point = tuple[int, int]


class Panel(NamedTuple):
    subnet: Subnet
    left: int
    top: int
    width: int
    height: int
    cards: dict[str, Point]


class Layout(NamedTuple):
    size: Point
    name_height: int
    panels: list[Panel]


def name_lines(name: str) -> list[str]:
    """Long names are wrapped, since two that are cut short may look alike."""
    return [name[start : start + NAME_LETTERS] for start in range(0, len(name), NAME_LETTERS)]


def lay_out(scenario: Scenario) -> Layout:
    """The page that has to shrink least to fit a screen."""
    subnets = subnets_in_order(scenario)
    name_height = 10 + NAME_LINE * max(len(name_lines(name)) for name in scenario.host_names)
    pages = (_page(subnets, name_height, columns) for columns in _COLUMNS)
    return min(pages, key=lambda page: max(page.size[0], _ASPECT * page.size[1]))


def _page(subnets: list[Subnet], name_height: int, columns: int) -> Layout:
    """Subnets fill shelves from left to right."""
    across, down = CARD_WIDTH + GAP, name_height + 2 * ROW + TAG
    page = LABELS + columns * across

    shelves: list[list[tuple[Subnet, int]]] = [[]]
    for subnet in subnets:
        width = max(LABELS + across * min(len(subnet.hosts), columns), _TITLE_LETTER * len(subnet.name) + _TITLE_TAGS)
        if sum(taken + GAP for _, taken in shelves[-1]) + width > page:
            shelves.append([])
        shelves[-1].append((subnet, width))

    panels, top = [], HEADER
    for shelf in shelves:
        left = MARGIN
        height = TITLE + down * max(math.ceil(len(subnet.hosts) / columns) for subnet, _ in shelf)
        for subnet, width in shelf:
            if subnet is shelf[-1][0]:
                width = MARGIN + page - left
            cards = {
                name: (left + LABELS + across * (place % columns), top + TITLE + down * (place // columns))
                for place, name in enumerate(subnet.hosts)
            }
            panels.append(Panel(subnet, left, top, width, height, cards))
            left += width + GAP
        top += height + GAP
    return Layout((page + 2 * MARGIN, top + FOOTER), name_height, panels)  # both even, as video encoders need
