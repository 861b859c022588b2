"""All that a picture or a table shows, in words."""

from typing import NamedTuple

from aces_gym.cage4.core import Core
from aces_gym.cage4.episode import Activity, HostTruth
from aces_gym.cage4.scenario import HOSTS, MAX_SERVERS, MAX_USERS, PARTS, PHASES, SLOTS, ZONES

SLOT_NAMES = (*(f"s{index}" for index in range(MAX_SERVERS)), *(f"u{index}" for index in range(MAX_USERS)))
# By subnet. The names in full would fill the page.
_SHORT = ("rA", "oA", "rB", "oB", "adm", "off", "pub", "con", "int")


class Cell(NamedTuple):
    truth: HostTruth
    process_alert: bool
    connection_alert: bool

    @property
    def is_damaged(self) -> bool:
        return self.truth.service_stopped or self.truth.reliability < 1


class Row(NamedTuple):
    zone: str
    cells: list[Cell | None]  # by slot
    blocked: str


class Frame(NamedTuple):
    step: str
    score: str
    parts: str
    rows: list[Row]
    blue: list[str]
    red: list[str]


def frame_of(core: Core, game: int) -> Frame:
    truth, score, settings = core.truth(game), core.score(game), core.episode(game).settings
    record, rows = core.engine.games[game], []
    for zone, name in enumerate(ZONES):
        alerts = record["alerts"][zone].reshape(2, SLOTS).T.tolist()
        is_watched = not name.startswith("contractor")
        cells = [
            Cell(truth.hosts[host], is_watched and process, is_watched and connection) if host in truth.hosts else None
            for host, (process, connection) in zip(HOSTS[zone * SLOTS :], alerts, strict=False)
        ]
        blocked = " ".join(
            short for short, is_blocked in zip(_SHORT, record["blocked"][zone], strict=True) if is_blocked
        )
        rows.append(Row(f"{_shortened(name)} ({_SHORT[zone]})", cells, blocked))
    return Frame(
        step=f"Step {record['steps_taken']} of {settings.steps - 1}, {PHASES[record['phase']]}, red {settings.red}",
        score=f"Score {score.total:.0f}",
        parts=", ".join(f"{part.replace('_', ' ')} {getattr(score, part):.0f}" for part in PARTS),
        rows=rows,
        blue=_lines("Blue", core.blue_activities(game)),
        red=_lines("Red ", truth.red),
    )


def _lines(side: str, activities: dict[str, Activity]) -> list[str]:
    return [
        f"{side} {index}  {_shortened(action)}" + (f" (in {steps_left})" if steps_left else "")
        for index, (action, steps_left) in enumerate(activities.values())
    ]


def _shortened(text: str) -> str:
    for long, short in (
        ("_server_host_", " s"),
        ("_user_host_", " u"),
        ("_subnet", ""),
        ("_zone", ""),
        ("_network", ""),
    ):
        text = text.replace(long, short)
    return text
