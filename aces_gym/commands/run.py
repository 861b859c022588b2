"""`aces-gym run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aces_gym.agents.protocol import TIME_LIMIT
from aces_gym.commands.options import Check, Engine, parse_shard
from aces_gym.errors import InputError

if TYPE_CHECKING:
    from aces_gym.study.run.concluding import RunResult


def run_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An experiment file, or a compile request (*.json).")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The result folder. A run goes on from what it holds.")],
    agent: Annotated[list[str] | None, typer.Option("--agent", metavar="AGENT", help="Who plays a request.")] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="In each trial of a request.", show_default="1")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of a request's episodes.", show_default="0")] = None,
    engine: Engine = "auto",
    via: Annotated[str, typer.Option(metavar="env|aces", help="'aces' plays through the ACES control plane.")] = "env",
    workers: Annotated[int, typer.Option(min=1, max=512, metavar="N", help="Processes on this machine.")] = 1,
    shard: Annotated[str, typer.Option(metavar="K/N", help="Play only share K of N, from 1.")] = "1/1",
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to play on.")] = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="For each call of your agent.")] = TIME_LIMIT,
    check: Check = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Play the failed episodes again.")] = False,
    reuse: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="An earlier folder whose matching rows are taken.")
    ] = None,
) -> None:
    """Score agents: compile an experiment to a trial plan, play it, and write a report."""
    from aces_gym.study.run.runner import run_study

    if agent and len(agent) > 1:
        raise InputError("a request's trials have one agent; give --agent once, and a folder for each agent")
    share = parse_shard(shard)
    options: dict[str, Any] = {"engine": engine, "via": via, "workers": workers, "shard": share, "cluster": cluster}
    options |= {"agent": agent[0] if agent else None, "episodes": episodes, "seed": seed, "reuse": reuse or ()}
    try:
        result = run_study(file, out, time_limit=time_limit, check=check, retry_failed=retry_failed, **options)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished trials are kept, and the same command goes on from there.", err=True)
        raise typer.Exit(130) from None
    finish(result)


def finish(result: "RunResult") -> None:
    """Say how the folder stands, and exit with status 1 if anything failed."""
    folder = result.folder
    if result.summary:
        from aces_gym.study.report.terminal import print_summary

        print_summary(result.summary)
    if result.checked:
        typer.echo("\n".join([str(result.checked), *result.checked.differences]))
    if result.failed:
        typer.echo(f"Failed episodes: {result.failed:,}. They have no score; the column 'error' says why.")
    if result.summary:
        typer.echo(f"Report: {folder.path / 'report.html'}")
    else:
        finished = f"{sum(map(folder.has, folder.trials)):,} of {len(folder.trials):,} trials"
        advice = "Run the same command again." if result.lost else "The report follows the last shard, or the merge."
        typer.echo(f"{folder.path} has {finished}. {advice}")
    if not result.ok:
        raise typer.Exit(1)
