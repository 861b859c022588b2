"""Compiling a request to a plan file: at once, in worker processes or in shards, and checking one.

The parts of `plan.json` wait in the folder `plan.json.parts` until the plan is written.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import (
    Diagnostic,
    Part,
    PartResult,
    Plan,
    PlanResult,
    PlanSummary,
    Shard,
    combine_diagnostics,
    compile_part,
    compile_plan,
    merge_parts,
    verify_plan,
)
from aces_gym.agents.process.workers import Lost, Workers
from aces_gym.errors import AcesGymError, InputError
from aces_gym.files.atomic import atomic_writer

# Each piece is saved as it ends, so more pieces lose less to an interruption. Each also repeats the request's checks.
_PIECES_PER_WORKER = 3
_ADVICE = "Delete it, or its whole folder, and compile again"


def write_plan_file(request: TrialCompilationRequest, out: Path, *, workers: int = 1) -> Plan:
    """Compile a request and write its plan, starting from any parts that exist. Raises InputError if it is refused."""
    if workers == 1 and not _read_parts(out):
        return _write(_plan_of(compile_plan(request)), out)
    compile_shard(request, out, Shard(1, 1), workers=workers)
    return merge_to_file(request, out)


def compile_shard(request: TrialCompilationRequest, out: Path, shard: Shard, *, workers: int = 1) -> int:
    """Save one shard of the plan `out` as parts, and return how many of its trials were not there before."""
    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    done = _read_parts(out)
    saved: dict[Path, int] = {}
    faults: list[Diagnostic] = []
    for result in _compile_pieces(request, shard, list(done.values()), workers):
        faults += result.diagnostics
        if result.part is not None and result.part.trials:
            path = parts_folder(out) / f"shard-{shard.number}-of-{shard.count}-{result.part.digest[-16:]}.part"
            with atomic_writer(path) as file:
                file.write(result.part.to_bytes())
            saved[path] = len(result.part.trials)
    if faults:
        # The user will now edit the request, and would then be told that these parts are foreign.
        _remove_parts(out, saved)
        raise _refused(combine_diagnostics(faults, request.limits.max_diagnostics), list(done))
    return sum(saved.values())


def merge_to_file(request: TrialCompilationRequest, out: Path) -> Plan:
    """Write the plan from its parts, which must hold every trial once, and then remove them."""
    parts = _read_parts(out)
    if not parts:
        raise InputError(f"there are no parts in {parts_folder(out)}")
    plan = _write(_plan_of(merge_parts(request, parts.values()), list(parts)), out)
    _remove_parts(out, parts)
    return plan


def check_plan_file(request: TrialCompilationRequest, path: Path) -> PlanSummary:
    """Raise PlanError unless the file is this request's plan, and InputError if there is no file or no plan."""
    try:
        with path.open("rb") as file:
            return verify_plan(file, _plan_of(compile_plan(request)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def parts_folder(out: Path) -> Path:
    return out.parent / f"{out.name}.parts"


def _compile_pieces(
    request: TrialCompilationRequest, shard: Shard, done: list[Part], workers: int
) -> Iterator[PartResult]:
    if workers == 1:
        yield compile_part(request, shard, done=done)
        return
    count = workers * _PIECES_PER_WORKER
    pieces = [Shard((shard.number - 1) * count + piece + 1, shard.count * count) for piece in range(count)]
    with closing(Workers(partial(partial, compile_part, request, done=done), workers)) as pool:
        for _, result in pool.map("__call__", zip(pieces)):
            if isinstance(result, Lost):
                raise AcesGymError(f"a part was not compiled: {result.reason}. The same command goes on from here")
            yield result


def _read_parts(out: Path) -> dict[Path, Part]:
    parts = {}
    # Hidden files are not ours: macOS adds `._name` beside each file that it copies to a shared disk.
    for path in sorted(parts_folder(out).glob("[!.]*.part")):
        try:
            parts[path] = Part.from_bytes(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except ValueError as error:
            raise InputError(f"{path} is {error}. {_ADVICE}") from None
    return parts


def _remove_parts(out: Path, paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    with suppress(OSError):  # The folder stays if it holds anything else.
        parts_folder(out).rmdir()


def _write(plan: Plan, out: Path) -> Plan:
    with atomic_writer(out) as file:
        plan.write(file)
    return plan


def _plan_of(result: PlanResult, part_files: Sequence[Path] = ()) -> Plan:
    if result.plan is None:
        raise _refused(result.diagnostics, part_files)
    return result.plan


def _refused(diagnostics: Sequence[Diagnostic], part_files: Sequence[Path]) -> InputError:
    files = {f"/parts/{index}": str(path) for index, path in enumerate(part_files)}
    lines = [
        f"{replace(found, address=files[found.address])}. {_ADVICE}" if found.address in files else str(found)
        for found in diagnostics
    ]
    return InputError("\n".join(lines))
