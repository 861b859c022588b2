"""`aces-gym merge`"""

from pathlib import Path
from typing import Annotated

import typer

from aces_gym.commands.options import Check
from aces_gym.commands.run import finish

_SHOWN = 20


def merge_command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The result folders of one study's shards.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one of those.")],
    check: Check = None,
) -> None:
    """Join the folders that shards wrote, and write the report."""
    from aces_gym.study.run.merging import merge_folders

    result = merge_folders(folders, out, check=check)
    finish(result)
    if result.summary is None:
        numbered = enumerate(result.folder.trials, 1)
        missing = [f"  {number}: {trial}" for number, trial in numbered if not result.folder.has(trial)]
        more = [f"  and {len(missing) - _SHOWN:,} more"] if len(missing) > _SHOWN else []
        heading = "Missing trials, by number (--shard K/N plays K, K + N and so on):"
        typer.echo("\n".join([heading, *missing[:_SHOWN], *more]))
        raise typer.Exit(1)
