"""`aces-gym merge`"""

from pathlib import Path
from typing import Annotated

import typer

from aces_gym.commands.options import Check
from aces_gym.commands.run import finish


def merge_command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The result folders of one study's shards.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one of those.")],
    check: Check = None,
) -> None:
    """Join the folders that shards wrote, and write the report."""
    from aces_gym.study.merging import merge_folders

    result = merge_folders(folders, out, check=check)
    finish(result)
    if result.summary is None:
        raise typer.Exit(1)
