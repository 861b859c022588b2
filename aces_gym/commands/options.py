"""What several commands take."""

from pathlib import Path
from typing import Annotated

import typer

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
Rules = Annotated[str | None, typer.Option(metavar="release|leaderboard", help="The rule set.", show_default="release")]
Minutes = Annotated[float | None, typer.Option(help="How long to train.", show_default="2")]
Steps = Annotated[str | None, typer.Option(metavar="N", help="Train for N steps instead, such as 5e7. This repeats.")]
EpisodeSteps = Annotated[int | None, typer.Option(metavar="N", help="An episode's length.", show_default="100")]
Seed = Annotated[int, typer.Option(min=0, max=2**40, metavar="N", help="For the first weights and the episodes.")]
