"""`aces-gym convert`"""

from pathlib import Path
from typing import Annotated

import typer


def convert_command(
    scenario: Annotated[str, typer.Argument(help="A CybORG scenario file, an SDL file, or 'cage2'.")],
    out: Annotated[Path | None, typer.Option(help="A new SDL file. Without it, the text is printed.")] = None,
) -> None:
    """Write a scenario as ACES SDL."""
    from aces_gym.backend.sdl.files import save_sdl, write_sdl
    from aces_gym.backend.sources import read_source

    if out is None:
        typer.echo(write_sdl(read_source(scenario)), nl=False)
    else:
        save_sdl(read_source(scenario), out)
        typer.echo(f"Wrote {out}")
