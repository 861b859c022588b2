"""`aces-gym conformance`"""

from pathlib import Path
from typing import Annotated

import typer


def conformance_command(
    out: Annotated[Path, typer.Option(help="Where the report goes, as JSON.")] = Path("conformance.json"),
    engine: Annotated[str, typer.Option(help="The engine behind the target: cyborg, fast or auto.")] = "cyborg",
) -> None:
    """Run the published ACES conformance suite on the live backend."""
    from aces_gym.backend.conformance.suite import save_conformance, summary

    report = save_conformance(out, engine)
    typer.echo(f"{summary(report)}\nWrote {out}")
    raise typer.Exit(0 if report["passed"] else 1)
