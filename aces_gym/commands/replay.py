"""`aces-gym replay`"""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from aces_gym.commands.options import Engine, Folder
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable


def replay_command(
    folder: Folder,
    episode_id: Annotated[str, typer.Argument(metavar="EPISODE_ID", help="From the report. Its beginning will do.")],
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a GIF instead.")] = None,
    timeline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it as one picture instead: *.png, *.pdf or *.svg.")
    ] = None,
    fps: Annotated[float, typer.Option(min=0.1, max=50, help="Steps a second.")] = 4,
    engine: Engine = "auto",
) -> None:
    """Show a stored episode: what blue sees, beside what is true."""
    from aces_gym.agents.spec import title
    from aces_gym.study.report.marks import READS_TRUE_STATE, readers
    from aces_gym.study.results.folder import ResultFolder
    from aces_gym.study.results.replaying import MAX_GIF_STEPS, find_episode, frames, notes_at, write_gif

    if gif and gif.suffix.lower() != ".gif":
        raise InputError(f"--gif takes a name that ends in .gif, not {gif}")
    opened = ResultFolder(folder)
    trial, row = find_episode(opened, episode_id)
    if gif and len(row["actions"]) > MAX_GIF_STEPS:
        raise InputError(f"a GIF has at most {MAX_GIF_STEPS:,} steps, and this episode has {len(row['actions']):,}")
    if timeline:
        from aces_gym.study.report.timeline import write_timeline

        write_timeline(opened, trial, trial.numbers.index(row["episode"]), timeline, engine)
        typer.echo(f"Wrote {timeline}")
    if gif:
        write_gif(frames(opened, trial, row, "rgb_array", engine), gif, fps)
        typer.echo(f"Wrote {gif}")
    if not (gif or timeline):
        shown = enumerate(frames(opened, trial, row, "ansi", engine))
        _show(("\n".join([frame, *notes_at(row, step)]) for step, frame in shown), fps)
        for note in notes_at(row, len(row["actions"]) + 1):  # of the step in which it failed
            typer.echo(note)
    for key in readers(opened.inputs, trial.agent, trial.settings, dict(row["counters"])):
        typer.echo(printable(f"{title(key, capital=True)} {READS_TRUE_STATE}."))
    ending = f"failed: {row['error']}" if row["score"] is None else f"score {row['score']}"
    typer.echo(printable(f"{row['episode_id']} ({trial.cell}, episode {row['episode']}, seed {row['seed']}): {ending}"))


def _show(frames: Iterable[str], fps: float) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console()
    if console.is_terminal:
        with Live(console=console, auto_refresh=False) as live:
            for frame in frames:
                live.update(Text.from_ansi(frame), refresh=True)
                time.sleep(1 / fps)
    else:
        for frame in frames:
            console.print(Text.from_ansi(frame), "", sep="\n", soft_wrap=True)
