"""A frame as a table in ASCII, with ANSI colours."""

from aces_gym.cage4.render.frame import SLOT_NAMES, Cell, Frame
from aces_gym.envs.render.ansi import BLUE, BOLD, DIM, RED, joined, padded

_ACCESS = {"none": (".", DIM), "user": ("u", "33"), "privileged": ("R", RED)}
_LEGEND = (
    "True: . clean, u red is a user, R red is root, x damaged service, d decoys",
    "Blue sees: p process alert, c connection alert, ! both",
)
_NAMES, _CELL, _WIDTH = 20, 5, 100


def write(frame: Frame) -> str:
    lines = [
        [(frame.step, BOLD)],
        [(frame.score, BOLD), (f"  {frame.parts}", DIM)],
        [(" " * _NAMES + "".join(name.ljust(_CELL) for name in SLOT_NAMES), DIM)],
    ]
    for row in frame.rows:
        lines.append([(row.zone.ljust(_NAMES), BOLD), *(sign for cell in row.cells for sign in _signs(cell))])
        lines.append([(f"  blocks {row.blocked}" if row.blocked else "", BLUE)])
    lines += [[(line, BLUE)] for line in frame.blue] + [[(line, RED)] for line in frame.red]
    lines += [[(line, DIM)] for line in _LEGEND]
    return joined(lines, _WIDTH)


def _signs(cell: Cell | None) -> list[tuple[str, str]]:
    if cell is None:
        return padded([], _CELL)
    damage, decoys = "x" if cell.is_damaged else "", "d" if cell.truth.decoys else ""
    alert = ("", "p", "c", "!")[cell.process_alert + 2 * cell.connection_alert]
    return padded([_ACCESS[cell.truth.red_access], (damage, RED), (decoys, BLUE), (alert, "36")], _CELL)
