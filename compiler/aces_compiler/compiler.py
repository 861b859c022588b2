"""Compiling a plan, whole or in parts. raes takes seconds to import, so that waits for the first call."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from aces_compiler.diagnostics import Diagnostic, refusal, refusing
from aces_compiler.parts import Part, Shard
from aces_compiler.plan import Plan

if TYPE_CHECKING:
    from raes_processor.trial_compiler import TrialCompilationRequest

    from aces_compiler.draft import Draft


@dataclass(frozen=True)
class PlanResult:
    """Either a `plan` and no `diagnostics`, or `plan` None and at least one diagnostic."""

    plan: Plan | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class PartResult:
    """Either a `part` and no `diagnostics`, or `part` None and at least one diagnostic."""

    part: Part | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


def compile_plan(request: TrialCompilationRequest) -> PlanResult:
    """Compile a request to the plan that the reference compiler would give, or say why there is none.

    A bad request never raises, so an exception is a bug. Once there is a plan, all of it has been admitted and writing
    it cannot be refused.

    Args:
        request: raes's request, with the family, the experiment and the apparatus.
    """
    from aces_compiler.draft import Draft

    try:
        draft = Draft(request)
        draft.admit(range(len(draft.grid)))
        return PlanResult(draft.plan())
    except Exception as error:
        return PlanResult(diagnostics=_diagnose(error, request))


def compile_part(
    request: TrialCompilationRequest, trials: Shard | Iterable[int], *, done: Iterable[Part] = ()
) -> PartResult:
    """Compile some of a plan's trials.

    Args:
        request: The whole plan's request.
        trials: A shard, or the trials' indices in canonical order, from 0.
        done: To resume, the parts that exist. Their trials are left out.
    """
    from aces_compiler.draft import Draft

    try:
        draft = Draft(request)
        if isinstance(trials, Shard):
            chosen = _trials_of_shard(draft, trials)
        else:
            with refusing("input-invalid", "", "a part's trials must be a Shard or whole numbers"):
                chosen = sorted(map(operator.index, islice(trials, len(draft.grid) + 1)))
        if not _is_ascending_within(chosen, len(draft.grid)):
            message = f"a part's trials must be distinct numbers from 0 to {len(draft.grid) - 1}"
            raise refusal("coordinate-partitions-invalid", "/run_plan", message)
        covered = _coverage(draft, done)
        chosen = [trial for trial in chosen if not covered[trial]]
        draft.admit(chosen)
        return PartResult(Part(draft.plan_id, tuple(chosen), draft.seal(chosen)))
    except Exception as error:
        return PartResult(diagnostics=_diagnose(error, request))


def merge_parts(request: TrialCompilationRequest, parts: Iterable[Part]) -> PlanResult:
    """Join parts into the plan that `compile_plan` gives, without admitting their scenarios again.

    Args:
        request: The request that they were compiled from.
        parts: In any order. They must hold every trial once. A diagnostic about one has the address `/parts/<index>`.
    """
    from aces_compiler.draft import Draft

    parts = list(parts)
    try:
        draft = Draft(request)
        covered = _coverage(draft, parts)
        if missing := covered.count(0):
            message = f"no part holds {missing:,} of the trials, starting with {draft.grid[covered.index(0)]}"
            raise refusal("part-missing", "/parts", message)
        plan = draft.plan()
        for place, part in enumerate(parts):
            if draft.seal(part.trials) != part.digest:
                raise refusal("part-altered", f"/parts/{place}", "the part's digest is not that of its trials")
        return PlanResult(plan)
    except Exception as error:
        return PlanResult(diagnostics=_diagnose(error, request))


def _trials_of_shard(draft: Draft, shard: Shard) -> list[int]:
    total = len(draft.grid)
    by_selection = sorted(range(total), key=draft.trials.rows.__getitem__)
    return sorted(by_selection[total * (shard.number - 1) // shard.count : total * shard.number // shard.count])


def _is_ascending_within(trials: Iterable[int], total: int) -> bool:
    bounded = [-1, *trials, total]
    return all(map(operator.lt, bounded, bounded[1:]))


def _coverage(draft: Draft, parts: Iterable[Part]) -> bytearray:
    """Mark the trials that the parts hold."""
    covered = bytearray(len(draft.grid))
    for place, part in enumerate(parts):
        address = f"/parts/{place}"
        if part.plan_id != draft.plan_id:
            raise refusal("part-foreign", address, "the part was compiled from another request")
        if not _is_ascending_within(part.trials, len(draft.grid)):
            raise refusal("part-altered", address, "the part lists trials out of order or outside the plan")
        for trial in part.trials:
            if covered[trial]:
                raise refusal("part-repeated", address, f"trial {draft.grid[trial]} is also in an earlier part")
            covered[trial] = True
    return covered


def _diagnose(error: Exception, request: TrialCompilationRequest) -> tuple[Diagnostic, ...]:
    from aces_compiler.blame import refusal_for

    if (refused := refusal_for(error, request)) is None:
        raise error
    return refused.diagnostics
