"""A pure, deterministic compiler from an ACES scenario family and experiment to an admitted trial plan.

    result = compile_plan(request)          # a raes TrialCompilationRequest
    if result.plan is None:
        raise SystemExit("\\n".join(map(str, result.diagnostics)))
    with open("plan.json", "wb") as file:
        result.plan.write(file)

    with open("plan.json", "rb") as file:
        verify_plan(file, request)          # raises PlanError
    with open("plan.json", "rb") as file:
        trials = sorted(read_trials(file), key=lambda trial: trial.coordinate)

`compile_part` and `merge_parts` split the work. `RandomStream` is the published stream that plans draw from.
Only compiling imports raes: reading, verifying without a request and drawing do not.
"""

from aces_compiler.compiler import PartResult, PlanResult, compile_part, compile_plan, merge_parts
from aces_compiler.coordinates import Coordinate
from aces_compiler.diagnostics import Diagnostic, combine_diagnostics
from aces_compiler.parts import Part, Shard
from aces_compiler.plan import Plan
from aces_compiler.reader import PlanEntry, PlanSummary, read_trials, verify_plan
from aces_compiler.scanner import PlanError
from aces_compiler.stream import RandomStream, StreamAddress, StreamExhausted

__all__ = [
    "Coordinate",
    "Diagnostic",
    "Part",
    "PartResult",
    "Plan",
    "PlanEntry",
    "PlanError",
    "PlanResult",
    "PlanSummary",
    "RandomStream",
    "Shard",
    "StreamAddress",
    "StreamExhausted",
    "combine_diagnostics",
    "compile_part",
    "compile_plan",
    "merge_parts",
    "read_trials",
    "verify_plan",
]
