"""A frame as a table in ASCII, with ANSI colours."""

from aces_gym.envs.episode import Frame
from aces_gym.envs.render import scene

_BOLD, _DIM, _RED, _BLUE = "1", "2", "1;31", "1;34"
_STYLES = {
    "not watched": _DIM,
    "clean": _DIM,
    "cut off": _DIM,
    "foothold": _DIM,
    "target": _DIM,
    "unknown": "35",
    "user": "33",
    "privileged": _RED,
    "scan": "36",
    "exploit": _RED,
    "stopped": "1;7;31",
}
_STATE, _DETAIL, _DECOYS = 11, 8, 7  # column widths
_LEAST_WIDTH = 79  # the header's longest line

Cell = tuple[str, str]  # text and style


def write(frame: Frame) -> str:
    hosts, subnets = scene.host_scenes(frame), scene.subnets_in_order(frame.scenario)
    names = max(*(len(name) + 2 for name in hosts), *(len(subnet.name) for subnet in subnets)) + 1
    rulebook, bar = frame.settings.rulebook, ("| ", _DIM)
    firewalls = [scene.firewall(frame.scenario, subnet, rulebook) for subnet in subnets]
    real_width = max(_STATE + _DETAIL + _DECOYS, *(len(text) + 1 for text in firewalls))

    def row(name: Cell, seen: list[Cell], real: list[Cell], moves: list[Cell]) -> list[Cell]:
        left, right = _padded(seen, _STATE + _DETAIL), _padded(real, real_width)
        return [*_padded([name], names), bar, *left, bar, *right, ("|", _DIM), *moves]

    blue, red = scene.last_actions(frame)
    lines: list[list[Cell]] = [
        [(scene.step_text(frame), _BOLD), (f"  {scene.settings_text(frame)}", _DIM)],
        [(scene.score_text(frame), _BOLD), ("  ", ""), (scene.costs_text(rulebook), _DIM)],
        [(f"      {scene.losses_text(frame)}", _DIM)],
        [("Blue  ", _BLUE), (blue, "")],
        [("Red   ", _RED), (red, "")],
        [(scene.sensors_text(rulebook), _DIM)],
        row(("", ""), [("BLUE SEES", _BOLD)], [("TRUE".ljust(_STATE + _DETAIL), _BOLD), ("decoys", _DIM)], []),
    ]
    for subnet, firewall in zip(subnets, firewalls, strict=True):
        lines.append(row((subnet.name, _BOLD), [], [(firewall, _DIM)], _moves(False, scene.is_swept(frame, subnet))))
        for name in subnet.hosts:
            host = hosts[name]
            seen = [*_word(host.seen, _STATE), *_word(host.activity, 0)]
            real = [*_word(host.real, _STATE), *_word(host.note, _DETAIL), (f"{host.decoys or '':>6}", _BLUE)]
            lines.append(row((f"  {name}", ""), seen, real, _moves(bool(host.blue_verb), bool(host.red_verb))))
    # Lines of one width let a player draw each frame over the last.
    width = max(_LEAST_WIDTH, _length(row(("", ""), [], [], _moves(True, True))))
    return "".join("".join(map(_styled, _padded(line, width))) + "\n" for line in lines)


def _word(word: str, width: int) -> list[Cell]:
    return _padded([(word, _STYLES.get(word, ""))], width)


def _moves(blue: bool, red: bool) -> list[Cell]:
    return [(" <blue" if blue else "", _BLUE), (" <red" if red else "", _RED)]


def _length(cells: list[Cell]) -> int:
    return sum(len(text) for text, _ in cells)


def _padded(cells: list[Cell], width: int) -> list[Cell]:
    return [*cells, (" " * (width - _length(cells)), "")]


def _styled(cell: Cell) -> str:
    text, style = cell
    return f"\x1b[{style}m{text}\x1b[0m" if text and style else text
