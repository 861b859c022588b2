"""`aces-gym report`"""

import typer

from aces_gym.commands.options import Folder


def report_command(folder: Folder) -> None:
    """Write a folder's report, summary and tables again, from its rows."""
    from aces_gym.study.report.terminal import print_summary
    from aces_gym.study.report.writing import write_report
    from aces_gym.study.results.crosscheck import stored_check
    from aces_gym.study.results.folder import REPORT, ResultFolder

    opened = ResultFolder(folder)
    summary, checked = write_report(opened), stored_check(opened)
    print_summary(summary)
    if checked:
        typer.echo(str(checked))
    typer.echo(f"Report: {folder / REPORT}")
    if summary.failed or summary.missing or (checked and checked.differences):
        raise typer.Exit(1)
