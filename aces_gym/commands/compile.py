"""`aces-gym compile`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aces_gym.commands.options import parse_shard
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable

if TYPE_CHECKING:
    from raes_processor.trial_compiler import TrialCompilationRequest


def compile_command(
    file: Annotated[Path, typer.Argument(help="An experiment file (YAML) or a compile request (*.json).")],
    out: Annotated[Path, typer.Option(help="The plan file. Its parts wait in the folder OUT.parts.")],
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that admit scenarios.")] = 1,
    shard: Annotated[str | None, typer.Option(metavar="K/N", help="Compile only share K of N, from 1.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write the plan from its parts; none may be missing.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Write nothing: check that OUT is FILE's plan.")] = False,
) -> None:
    """Compile an ACES trial plan, resuming from any parts that exist."""
    from aces_compiler import PlanError

    try:
        typer.echo(_compile(file, out, workers, shard, merge, check))
    except PlanError as error:
        typer.echo(f"{out} failed the check: {printable(str(error))}", err=True)
        raise typer.Exit(1) from None


def _compile(file: Path, out: Path, workers: int, shard: str | None, merge: bool, check: bool) -> str:
    if (shard is not None) + merge + check > 1:
        raise InputError("give only one of --shard, --merge and --check")
    share = None if shard is None else parse_shard(shard)
    if out.is_dir():
        raise InputError(f"--out {out} is a folder: name the plan file, such as {out / 'plan.json'}")
    if not check:
        _check_is_free(out)

    from aces_compiler import Shard
    from aces_gym.study import planning
    from aces_gym.study.compiling import experiment_requests
    from aces_gym.study.experiment.inputs import numbered

    def compile_one(request: "TrialCompilationRequest", out: Path) -> str:
        if check:
            return f"{out} is the plan of {file}: {planning.check_plan_file(request, out).trial_count:,} trials"
        _check_is_free(out)
        if share:
            return f"Shard {shard}: {planning.compile_shard(request, out, Shard(*share), workers=workers):,} new trials"
        plan = (
            planning.merge_to_file(request, out) if merge else planning.write_plan_file(request, out, workers=workers)
        )
        return f"Wrote {out}: {len(plan):,} trials, {plan.size:,} bytes, {plan.plan_id}"

    requests = [planning.load_request(file)] if file.suffix.lower() == ".json" else experiment_requests(file)
    return "\n".join(compile_one(one, Path(numbered(str(out), index))) for index, one in enumerate(requests))


def _check_is_free(out: Path) -> None:
    if out.is_file() and out.stat().st_size and not _holds_a_plan(out):
        raise InputError(f"--out {out} exists and is no plan, so it is not overwritten: choose another name")


def _holds_a_plan(path: Path) -> bool:
    """Whether the file begins as every plan does, since a plan's keys are sorted."""
    with path.open("rb") as file:
        return file.read(64).startswith(b'{"admission":')
