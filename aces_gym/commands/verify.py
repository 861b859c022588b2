"""`aces-gym verify`"""

import typer

from aces_gym.commands.options import Check, Engine, Folder
from aces_gym.files.redaction import printable


def verify_command(folder: Folder, engine: Engine = "auto", check: Check = None) -> None:
    """Check a folder's plan, checksums, seeds and scores. This runs no agent's code."""
    from aces_gym.study.run.verifying import MAX_PROBLEMS, verify_folder

    verdict = verify_folder(folder, engine=engine, check=check)
    if verdict.problems:
        typer.echo(printable("\n".join(verdict.problems)))
        count = f"{len(verdict.problems)}{' or more' if len(verdict.problems) >= MAX_PROBLEMS else ''}"
        typer.echo(f"{folder} is NOT verified. Problems: {count}.")
        raise typer.Exit(1)
    if verdict.checked:
        typer.echo(str(verdict.checked))
    if verdict.trusts_pages:
        typer.echo(
            "Another release wrote the report. The figures in summary.json and the CSV files follow from the rows, and "
            "the other pages only match their checksums; `aces-gym report` writes them anew."
        )
    if verdict.failed:
        typer.echo(f"Episodes that are recorded as failed, with no score: {verdict.failed:,}.")
    typer.echo(f"{folder} is verified: its plan, checksums and seeds, and {verdict.replayed:,} scores by replay.")
