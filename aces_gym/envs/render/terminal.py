"""A frame as a table in ASCII, with ANSI colours."""

from aces_gym.envs.episode import Frame
from aces_gym.envs.render import scene
from aces_gym.envs.render.ansi import BLUE, BOLD, DIM, RED, Cell, joined, length, padded

_STYLES = {
    "not watched": DIM,
    "clean": DIM,
    "cut off": DIM,
    "foothold": DIM,
    "target": DIM,
    "unknown": "35",
    "user": "33",
    "privileged": RED,
    "scan": "36",
    "exploit": RED,
    "stopped": "1;7;31",
}
_STATE, _DETAIL, _DECOYS = 11, 8, 7  # column widths
_LEAST_WIDTH = 79  # the header's longest line


def write(frame: Frame) -> str:
    hosts, subnets = scene.host_scenes(frame), scene.subnets_in_order(frame.scenario)
    names = max(*(len(name) + 2 for name in hosts), *(len(subnet.name) for subnet in subnets)) + 1
    rulebook, bar = frame.settings.rulebook, ("| ", DIM)
    firewalls = [scene.firewall(frame.scenario, subnet, rulebook) for subnet in subnets]
    real_width = max(_STATE + _DETAIL + _DECOYS, *(len(text) + 1 for text in firewalls))

    def row(name: Cell, seen: list[Cell], real: list[Cell], moves: list[Cell]) -> list[Cell]:
        left, right = padded(seen, _STATE + _DETAIL), padded(real, real_width)
        return [*padded([name], names), bar, *left, bar, *right, ("|", DIM), *moves]

    blue, red = scene.last_actions(frame)
    lines: list[list[Cell]] = [
        [(scene.step_text(frame), BOLD), (f"  {scene.settings_text(frame)}", DIM)],
        [(scene.score_text(frame), BOLD), ("  ", ""), (scene.costs_text(rulebook), DIM)],
        [(f"      {scene.losses_text(frame)}", DIM)],
        [("Blue  ", BLUE), (blue, "")],
        [("Red   ", RED), (red, "")],
        [(scene.sensors_text(rulebook), DIM)],
        row(("", ""), [("BLUE SEES", BOLD)], [("TRUE".ljust(_STATE + _DETAIL), BOLD), ("decoys", DIM)], []),
    ]
    for subnet, firewall in zip(subnets, firewalls, strict=True):
        lines.append(row((subnet.name, BOLD), [], [(firewall, DIM)], _moves(False, scene.is_swept(frame, subnet))))
        for name in subnet.hosts:
            host = hosts[name]
            seen = [*_word(host.seen, _STATE), *_word(host.activity, 0)]
            real = [*_word(host.real, _STATE), *_word(host.note, _DETAIL), (f"{host.decoys or '':>6}", BLUE)]
            lines.append(row((f"  {name}", ""), seen, real, _moves(bool(host.blue_verb), bool(host.red_verb))))
    width = max(_LEAST_WIDTH, length(row(("", ""), [], [], _moves(True, True))))
    return joined(lines, width)


def _word(word: str, width: int) -> list[Cell]:
    return padded([(word, _STYLES.get(word, ""))], width)


def _moves(blue: bool, red: bool) -> list[Cell]:
    return [(" <blue" if blue else "", BLUE), (" <red" if red else "", RED)]
