"""`aces-gym convert`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from aces_gym.backend.sdl.source import Source


def convert_command(
    scenario: Annotated[
        str,
        typer.Argument(help="A network, CybORG or SDL file, 'cage2', 'cage4', or a network such as 'suite:test/7'."),
    ],
    out: Annotated[Path | None, typer.Option(help="A new file. Without it, the text is printed.")] = None,
    to: Annotated[str, typer.Option(metavar="sdl|cyborg", help="The format to write.")] = "sdl",
    two_player: Annotated[bool, typer.Option("--two-player", help="In SDL, make red a participant too.")] = False,
) -> None:
    """Write a scenario as ACES SDL, or as a file that CybORG runs."""
    from aces_gym.backend.sources import read_source
    from aces_gym.challenge import CHALLENGES, challenge_named
    from aces_gym.envs.players import CALLER
    from aces_gym.scenario.settings import check_choice

    formats = {"sdl": _to_sdl, "cyborg": _to_cyborg}
    check_choice("--to", to, tuple(formats))
    if scenario in CHALLENGES and to == "sdl" and not two_player:
        _write(challenge_named(scenario).backend().sdl(), out)
        return
    source = read_source(scenario)
    formats[to](source._replace(settings=replace(source.settings, red=CALLER)) if two_player else source, out)


def _to_sdl(source: "Source", out: Path | None) -> None:
    from aces_gym.backend.sdl.files import write_sdl

    _write(write_sdl(source), out)


def _write(text: str, out: Path | None) -> None:
    from aces_gym.files.atomic import write_new_file

    if out is None:
        typer.echo(text, nl=False)
    else:
        write_new_file(out, text.encode())
        typer.echo(f"Wrote {out}")


def _to_cyborg(source: "Source", out: Path | None) -> None:
    from aces_gym.scenario.cyborg import images_that_cyborg_lacks, save_cyborg, settings_that_cyborg_lacks, write_cyborg

    if out is None:
        typer.echo(write_cyborg(source.scenario, source.settings), nl=False)
    else:
        added = save_cyborg(source.scenario, out, source.settings)
        typer.echo(f"Wrote {out}" + (f", and added images to {added[0].parent}" if added else ""))
        if added or images_that_cyborg_lacks(source.scenario):
            typer.echo("note: CybORG finds this network's images only if --out is in its Shared/Scenarios", err=True)
    left_out = [f"{name}: {value}" for name, value in settings_that_cyborg_lacks(source.settings).items()]
    if left_out := left_out + (["the objectives"] if "objectives" in source.goals else []):
        cause = "a CybORG file holds only the network and its agents"
        typer.echo(f"note: {cause}, so it leaves out {', '.join(left_out)}", err=True)
    if source.settings.rulebook.is_repaired:
        _say_what_red_loses(source)


def _say_what_red_loses(source: "Source") -> None:
    from aces_gym.scenario.diagnosis import listed
    from aces_gym.scenario.reach import reach

    scenario = source.scenario
    lost = reach(scenario, pivots=True).held - reach(scenario, pivots=False).held
    note = "without the repaired rules red doesn't pivot: all its traffic comes from its foothold's subnet"
    if names := [name for name in scenario.host_names if name in lost]:
        note += f". So in CybORG it can never reach {listed(names)}"
    typer.echo(f"note: {note}", err=True)
