"""`aces-gym conformance`"""

from pathlib import Path
from typing import Annotated

import typer


def conformance_command(
    out: Annotated[Path, typer.Option(help="Where the report goes, as JSON.")] = Path("conformance.json"),
    engine: Annotated[
        str | None,
        typer.Option(help="The engine behind the target: cyborg, fast or auto.", show_default="cyborg for cage2"),
    ] = None,
    scenario: Annotated[str, typer.Option(metavar="cage2|cage4", help="The game.")] = "cage2",
) -> None:
    """Run the published ACES conformance suite on the live backend."""
    from aces_gym.backend.conformance import save_conformance, summary

    report = save_conformance(out, engine, scenario)
    typer.echo(f"{summary(report)}\nWrote {out}")
    raise typer.Exit(0 if report["passed"] else 1)
