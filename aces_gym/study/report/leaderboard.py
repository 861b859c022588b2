"""A challenge's published results, as far as a study's can stand beside them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from aces_gym.scenario.settings import GameSettings


@dataclass(frozen=True)
class Entry:
    """A row of the leaderboard. ``means`` follows ``Leaderboard.games``."""

    name: str
    means: list[float | None]
    total: float | None
    margin: float | None
    unscored: int = 0


@dataclass(frozen=True)
class Leaderboard:
    """The ``games`` that a study shares with the challenge. If its total adds up ``totalled`` games, it has all."""

    note: str
    games: Sequence[GameSettings] = ()
    totalled: Sequence[GameSettings] = ()
    published: Sequence[Entry] = ()

    @property
    def has_totals(self) -> bool:
        return bool(self.totalled)

    def document(self) -> dict[str, Any]:
        games, published = list(map(asdict, self.games)), list(map(asdict, self.published))
        return {"note": self.note, "games": games, "has_totals": self.has_totals, "published": published}


def not_comparable(reasons: Sequence[str]) -> Leaderboard:
    return Leaderboard(f"These scores don't compare with the published leaderboard: {'; '.join(reasons)}.")
