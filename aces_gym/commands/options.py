"""What several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from aces_gym.errors import InputError
from aces_gym.scenario.settings import MAX_STEPS


def _above_zero(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1e6:
        raise typer.BadParameter(f"give a number above 0, not {value:g}")
    return value


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")]
Engine = Annotated[str, typer.Option(metavar="auto|fast|cyborg", help="Both engines play the same game.")]
Check = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Episodes to replay on real CybORG.", show_default="up to 12")
]

# Those of training.
Scenarios = Annotated[
    list[str] | None,
    typer.Option("--scenario", metavar="NETWORK", help="A file or a suite; repeat it for more.", show_default="cage2"),
]
Rules = Annotated[
    str | None, typer.Option(metavar="release|leaderboard|repaired", help="The rule set.", show_default="release")
]
MissRate = Annotated[
    str | None, typer.Option(metavar="P", help="The chance that a host's activity is not shown.", show_default="0")
]
FalseAlarmRate = Annotated[
    str | None, typer.Option(metavar="P", help="The chance that a quiet host shows an exploit.", show_default="0")
]
RestoreSteps = Annotated[
    str | None, typer.Option(metavar="N", help="The steps that a restore takes.", show_default="1")
]
RestoreCost = Annotated[str | None, typer.Option(metavar="POINTS", help="The cost of a restore.", show_default="1")]
DecoyCost = Annotated[str | None, typer.Option(metavar="POINTS", help="The cost of a decoy.", show_default="0")]
Minutes = Annotated[float | None, typer.Option(callback=_above_zero, help="How long to train.", show_default="2")]
Steps = Annotated[str | None, typer.Option(metavar="N", help="Train for N steps instead, such as 5e7. This repeats.")]
EpisodeSteps = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_STEPS, metavar="N", help="An episode's length.", show_default="100; on cage4, 500"),
]
Seed = Annotated[int, typer.Option(min=0, max=2**40, metavar="N", help="For the first weights and the episodes.")]


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])
