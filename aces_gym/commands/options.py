"""What several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")]
Engine = Annotated[str, typer.Option(metavar="auto|fast|cyborg", help="Both engines play the same game.")]
Check = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Episodes to replay on real CybORG.", show_default="up to 12")
]
