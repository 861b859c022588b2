"""A network as pixels: a column of subnets for each stage of an attack, and an arrow for each route to the next."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from aces_gym.envs.render import scene
from aces_gym.envs.render.placement import GAP, MARGIN, TITLE, Point
from aces_gym.envs.render.style import INK, LINE, MONO, MUTED, PANEL, PLAIN, RED, WHITE, box, font, tag, title
from aces_gym.scenario import Host, Rulebook, Scenario, Subnet
from aces_gym.scenario.model import loss_tenths
from aces_gym.scenario.settings import RELEASE

_ROW, _CHANNEL, _TAG_ROOM, _FIREWALL_ROOM, _LEGEND_LINE = 22, 90, 68, 70, 20
_MOST_NAMED = 3  # of a host's other routes
_FIREWALL_LETTERS = 120
_FILLS = {loss_tenths("high"): "#ffc266", loss_tenths("medium"): "#fff6d9", 0: WHITE}  # from each loss upwards
_MOST_LOST = (0xF2, 0x8C, 0x7C)
_ROUTES = "→ red finds that host's address here; red arrows lead to the target"
_VALUES = "loss: in each step that red is root or SYSTEM     service: in each step that it is down"
_LOST = "lost: to red on that host, and by blue's own actions there"
_GUARDS = "guarded: shut until red is on an enterprise host     closed: always shut"
_PIVOTING = (
    "red sends from each subnet in which it holds a host     from: the subnets that may send; all, if none is named"
)
_CUT_OFF = "cut off: red can never reach it"


class _Column(NamedTuple):
    left: int
    width: int
    name_width: int
    tops: dict[Subnet, int]
    facts: dict[str, str]
    firewalls: dict[Subnet, str]

    @property
    def rows(self) -> list[tuple[str, int]]:
        """Each host, and the top of its row."""
        return [
            (host, top + TITLE + _ROW * row) for net, top in self.tops.items() for row, host in enumerate(net.hosts)
        ]


def draw(scenario: Scenario, rulebook: Rulebook, lost: Mapping[str, float] | None = None) -> NDArray[np.uint8]:
    """Given what was ``lost`` on each host, it shows that in place of their values."""
    hosts, cut_off = {host.name: host for host in scenario.hosts}, scene.cut_off(scenario, rulebook.rules)
    columns, legend = _columns(scenario, rulebook, cut_off, lost), _legend(rulebook, cut_off, lost is not None)
    fills = {name: _loss_fill(lost, name) if lost else _value_fill(host) for name, host in hosts.items()}
    bottom = max(top + _height(subnet) for column in columns for subnet, top in column.tops.items()) + GAP
    width = max(columns[-1].left + columns[-1].width, MARGIN + _width(legend, PLAIN, 12)) + MARGIN
    image = Image.new("RGB", (width, bottom + _LEGEND_LINE * len(legend) + GAP), WHITE)
    pen = ImageDraw.Draw(image)
    for column in columns:
        _draw_column(pen, scenario, fills, column, cut_off)
    _draw_routes(image, scenario, hosts, columns, cut_off)
    for row, line in enumerate(legend):
        pen.text((MARGIN, bottom + 14 + _LEGEND_LINE * row), line, MUTED, font(PLAIN, 12), "ls")
    return np.array(image)


def _value_fill(host: Host) -> str:
    return next(fill for least, fill in _FILLS.items() if loss_tenths(host.confidentiality) >= least)


def _loss_fill(lost: Mapping[str, float], name: str) -> str:
    """By the square root, so that a small loss still shows."""
    depth = (lost[name] / (max(lost.values()) or 1)) ** 0.5
    return "#" + bytes(round(255 - depth * (255 - darkest)) for darkest in _MOST_LOST).hex()


def _legend(rulebook: Rulebook, cut_off: frozenset[str], shows_losses: bool) -> list[str]:
    lines = [_ROUTES, _LOST if shows_losses else _VALUES, _PIVOTING if rulebook.is_repaired else _GUARDS]
    if cut_off:
        lines.append(_CUT_OFF)
    if rulebook != RELEASE:
        settings = f"{rulebook.rules} rules", scene.sensors_text(rulebook), scene.costs_text(rulebook)
        lines.append(", ".join(filter(None, settings)))
    return lines


def _columns(
    scenario: Scenario, rulebook: Rulebook, cut_off: frozenset[str], lost: Mapping[str, float] | None
) -> list[_Column]:
    hosts, tiers = {host.name: host for host in scenario.hosts}, scene.subnet_tiers(scenario)
    columns: list[_Column] = []
    left = MARGIN
    for tier, following in zip(tiers, [*tiers[1:], []], strict=True):
        drawn = {name for subnet in following for name in subnet.hosts}
        names = [name for subnet in tier for name in subnet.hosts]
        if lost:
            facts = {name: f"lost {lost[name]:,.1f}" if round(lost[name], 1) else "" for name in names}
        else:
            facts = {name: _facts(hosts[name], drawn, name in cut_off) for name in names}
        name_width = _width(facts, MONO, 13) + GAP
        tags = _TAG_ROOM * any(scene.part(scenario, name) for name in facts)
        firewalls = {subnet: scene.firewall(scenario, subnet, rulebook, _FIREWALL_LETTERS) for subnet in tier}
        titles = max(
            _width([subnet.name], MONO, 14) + max(_FIREWALL_ROOM, GAP + _width([firewall], PLAIN, 12))
            for subnet, firewall in firewalls.items()
        )
        width = max(name_width + _width(facts.values(), PLAIN, 12) + tags + 12, titles) + 2 * GAP
        # Subnets follow the order of the hosts that lead to them, so that few arrows cross.
        sources = [
            (reveal.host, top) for name, top in (columns[-1].rows if columns else ()) for reveal in hosts[name].reveals
        ]
        top, tops = MARGIN, {}
        for subnet in sorted(tier, key=lambda net: np.mean([at for host, at in sources if host in net.hosts] or [0])):
            tops[subnet] = top
            top += _height(subnet) + GAP
        columns.append(_Column(left, width, name_width, tops, facts, firewalls))
        left += width + _CHANNEL
    return columns


def _facts(host: Host, drawn: set[str], is_cut_off: bool) -> str:
    """Routes that get no arrow are named."""
    facts = [host.image.os, f"loss {loss_tenths(host.confidentiality) / 10:g}"]
    if host.image.service_pid is not None:
        facts.append(f"service {loss_tenths(host.availability) / 10:g}")
    if is_cut_off:
        facts.append("cut off")
    others = [reveal.host for reveal in host.reveals if reveal.host != host.name and reveal.host not in drawn]
    if len(others) > _MOST_NAMED:
        others[_MOST_NAMED - 1 :] = [f"{len(others) - _MOST_NAMED + 1} more"]
    return ", ".join(facts) + (f"  → {', '.join(others)}" if others else "")


def _draw_column(
    pen: ImageDraw.ImageDraw, scenario: Scenario, fills: dict[str, str], column: _Column, cut_off: frozenset[str]
) -> None:
    left, width = column.left + GAP, column.width - 2 * GAP
    for subnet, top in column.tops.items():
        pen.rounded_rectangle(box((column.left, top), column.width, _height(subnet)), 8, PANEL)
        title(pen, (left, top + TITLE - 10), subnet.name, column.firewalls[subnet])
    for name, top in column.rows:
        fill, ink = (PANEL, MUTED) if name in cut_off else (fills[name], INK)
        pen.rectangle(box((left, top), width, _ROW + 1), fill, LINE)
        pen.text((left + 6, top + 16), name, ink, font(MONO, 13), "ls")
        pen.text((left + 6 + column.name_width, top + 16), column.facts[name], MUTED, font(PLAIN, 12), "ls")
        if part := scene.part(scenario, name):
            tag(pen, (left + width - 3, top + 3), part, RED, from_right=True)


def _draw_routes(
    image: Image.Image, scenario: Scenario, hosts: dict[str, Host], columns: list[_Column], cut_off: frozenset[str]
) -> None:
    """From the last column back, so that each knows which of the next one's subnets are on the way to the target."""
    wanted = {scenario.red.target} - cut_off
    for column, following in reversed(list(pairwise(columns))):
        wanted |= {name for subnet in following.tops if wanted.intersection(subnet.hosts) for name in subnet.hosts}
        left, ends = column.left + column.width - GAP, dict(following.rows)
        routes = [(name, top, r.host) for name, top in column.rows for r in hosts[name].reveals if r.host in ends]
        leading = {(name, lead) for name, _, lead in routes if lead in wanted and name not in cut_off}
        for colour in (MUTED, RED):
            chosen = [(top, ends[lead]) for name, top, lead in routes if ((name, lead) in leading) == (colour == RED)]
            image.paste(colour, (left, 0), _arrows((_CHANNEL + 2 * GAP, image.height), chosen))
        wanted |= {name for name, _ in leading}


def _arrows(size: Point, rows: list[tuple[int, int]]) -> Image.Image:
    """A mask with a curve between each pair of rows. Pillow smooths no line, so it is drawn large and then shrunk."""
    scale, head = 3, 7
    mask = Image.new("L", (scale * size[0], scale * size[1]))
    pen, along, tip = ImageDraw.Draw(mask), np.linspace(0, 1, 33), size[0]
    for start, end in np.add(rows, _ROW // 2).reshape(-1, 2):
        curve = np.column_stack([along * (tip - head), start + (end - start) * along**2 * (3 - 2 * along)])
        pen.line((scale * curve).ravel().tolist(), 255, 4, "curve")
        pen.polygon([scale * int(at) for at in (tip, end, tip - head, end - 4, tip - head, end + 4)], 255)
    return mask.reduce(scale)


def _height(subnet: Subnet) -> int:
    return TITLE + _ROW * len(subnet.hosts) + GAP


def _width(texts: Iterable[str], face: str, size: int) -> int:
    return max((round(font(face, size).getlength(text)) for text in texts), default=0)
