"""Where each subnet and host lies in a scenario's picture, in pixels."""

import math
from typing import NamedTuple

from aces_gym.envs.render.scene import firewall, subnets_in_order
from aces_gym.scenario import Rulebook, Scenario, Subnet

MARGIN, GAP = 16, 10
HEADER, FOOTER = 122, 50
CARD_WIDTH, ROW, NAME_LINE = 152, 24, 16
NAME_LETTERS = 12  # on one line of a card, beside the count of decoys
TAG = 20  # the room below a card for the tags of last actions
LABELS, TITLE = 74, 30  # a panel's left column and its top
_TITLE_LETTER, _FIREWALL_LETTER = 9, 7
SWEEP_ROOM = 110  # at the end of a title, for red's tag
_LEAST_FIREWALL = 70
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


def lay_out(scenario: Scenario, rulebook: Rulebook) -> Layout:
    """The page that has to shrink least to fit a screen."""
    subnets = {subnet: _title_width(scenario, subnet, rulebook) for subnet in subnets_in_order(scenario)}
    name_height = 10 + NAME_LINE * max(len(name_lines(name)) for name in scenario.host_names)
    pages = (_page(subnets, name_height, columns) for columns in _COLUMNS)
    return min(pages, key=lambda page: max(page.size[0], _ASPECT * page.size[1]))


def _title_width(scenario: Scenario, subnet: Subnet, rulebook: Rulebook) -> int:
    rule = max(_LEAST_FIREWALL, _FIREWALL_LETTER * len(firewall(scenario, subnet, rulebook)))
    return _TITLE_LETTER * len(subnet.name) + rule + SWEEP_ROOM


def _page(subnets: dict[Subnet, int], name_height: int, columns: int) -> Layout:
    """Subnets, each with the width of its title, fill shelves from left to right."""
    across, down = CARD_WIDTH + GAP, name_height + 2 * ROW + TAG
    page = LABELS + columns * across

    shelves: list[list[tuple[Subnet, int]]] = [[]]
    for subnet, title_width in subnets.items():
        width = max(LABELS + across * min(len(subnet.hosts), columns), min(title_width, page))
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
