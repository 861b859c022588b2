"""The ``aces-gym`` command. Exit status: 0 on success, 1 if episodes or checks failed, 2 for bad input."""

import atexit
import gc
import io
import os
import re
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from aces_gym.commands.attack import attack_command
from aces_gym.commands.compile import compile_command
from aces_gym.commands.conformance import conformance_command
from aces_gym.commands.convert import convert_command
from aces_gym.commands.inspect import inspect_command
from aces_gym.commands.merge import merge_command
from aces_gym.commands.replay import replay_command
from aces_gym.commands.report import report_command
from aces_gym.commands.run import run_command
from aces_gym.commands.train import train_command
from aces_gym.commands.verify import verify_command
from aces_gym.errors import AcesGymError, InputError
from aces_gym.files.redaction import printable, without_secrets


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        """Expand the ~ of --out=~/results, which a shell leaves alone."""
        parts = (re.fullmatch(r"(--[\w-]+=)?(.*)", arg, re.DOTALL).groups("") for arg in args)  # type: ignore[union-attr]
        return super().parse_args(ctx, [option + os.path.expanduser(value) for option, value in parts])  # noqa: PTH111

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except AcesGymError as error:
            typer.echo(f"error: {printable(without_secrets(str(error)))}", err=True)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


# A pretty traceback could show local variables, and so secrets.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"aces-gym {version('aces-gym')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train and benchmark cyber-defence agents on CAGE Challenges 2 and 4."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a cluster's locale may have no "±"
    gc.set_threshold(50_000)  # importing and compiling make millions of objects that last; this saves two seconds
    atexit.register(gc.freeze)  # and Python would walk them all as it exits


app.command("train")(train_command)
app.command("attack")(attack_command)
app.command("run")(run_command)
app.command("verify")(verify_command)
app.command("report")(report_command)
app.command("replay")(replay_command)
app.command("merge")(merge_command)
app.command("inspect")(inspect_command)
app.command("compile")(compile_command)
app.command("convert")(convert_command)
app.command("conformance")(conformance_command)
