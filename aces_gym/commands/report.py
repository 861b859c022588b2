"""`aces-gym report`"""

import typer

from aces_gym.commands.options import Folder


def report_command(folder: Folder) -> None:
    """Write a folder's report, summary and tables again, from its rows."""
    from aces_gym.study.folder import REPORT, ResultFolder
    from aces_gym.study.proof import stored_proof
    from aces_gym.study.report import write_report
    from aces_gym.study.report.terminal import print_summary

    opened = ResultFolder(folder)
    summary, proof = write_report(opened), stored_proof(opened)
    print_summary(summary)
    if proof:
        typer.echo(str(proof))
    typer.echo(f"Report: {folder / REPORT}")
    if summary.failed or summary.missing or (proof and proof.differences):
        raise typer.Exit(1)
