"""A plan's operations, folded into a snapshot's entries."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

from raes_contracts.diagnostics import Diagnostic
from raes_contracts.planning import ChangeAction, EvaluationPlan, OrchestrationPlan, ProvisioningPlan, RuntimeDomain
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot, SnapshotEntry

NODE_ADDRESS = "provision.node."

Payload = dict[str, Any]
Entries = dict[str, SnapshotEntry]
Plan: TypeAlias = ProvisioningPlan | OrchestrationPlan | EvaluationPlan


class Resource(NamedTuple):
    kind: str
    payload: Payload


Resources = dict[str, Resource]  # by address


def short_name(address: str) -> str:
    """A name without the section, or the import's namespace, that comes before it."""
    return address.rpartition(".")[2]


def copy_names(name: str, count: int) -> tuple[str, ...]:
    """Name the ``count`` hosts that one node of a plan stands for. The first keeps the node's name."""
    return tuple(f"{name}-{number}" if number > 1 else name for number in range(1, count + 1))


def resources_of(entries: Mapping[str, SnapshotEntry], domain: RuntimeDomain) -> Resources:
    return {
        address: Resource(entry.resource_type, entry.payload)
        for address, entry in entries.items()
        if entry.domain == domain
    }


def planned_resources(plan: Plan) -> Resources:
    return {op.address: Resource(op.resource_type, op.payload) for op in plan.operations if op.action != "delete"}


def applied(plan: Plan, snapshot: RuntimeSnapshot, domain: RuntimeDomain) -> tuple[Entries, list[str]]:
    """The snapshot's entries after the plan, and the addresses that it changes."""
    entries = dict(snapshot.entries)
    changes = [operation for operation in plan.operations if operation.action != ChangeAction.UNCHANGED]
    for operation in changes:
        if operation.action == ChangeAction.DELETE:
            entries.pop(operation.address, None)
        else:
            entries[operation.address] = SnapshotEntry(
                address=operation.address,
                domain=domain,
                resource_type=operation.resource_type,
                payload=operation.payload,
                ordering_dependencies=operation.ordering_dependencies,
                refresh_dependencies=operation.refresh_dependencies,
                status="applied",
            )
    return entries, [operation.address for operation in changes]


def started(snapshot: RuntimeSnapshot, entries: Entries, changed: list[str], **carriers: Payload) -> ApplyResult:
    """Build the result of starting a domain. ``carriers`` are the snapshot's fields for its results and history.

    raes can't refresh them, so they say only that it began. An address that the plan leaves alone keeps what is
    recorded for it, as raes demands.
    """
    for name, begun in carriers.items():
        recorded = getattr(snapshot, name)
        carriers[name] = begun | {key: recorded[key] for key in begun if key in recorded and key not in changed}
    return ApplyResult(success=True, snapshot=snapshot.with_entries(entries, **carriers), changed_addresses=changed)


def stopped(snapshot: RuntimeSnapshot, domain: RuntimeDomain, **carriers: Any) -> ApplyResult:
    """The result of stopping a domain: its entries are gone, and ``carriers`` are replaced."""
    kept = {address: entry for address, entry in snapshot.entries.items() if entry.domain != domain}
    removed = [address for address in snapshot.entries if address not in kept]
    return ApplyResult(success=True, snapshot=snapshot.with_entries(kept, **carriers), changed_addresses=removed)


def diagnostic(domain: str, message: str) -> Diagnostic:
    return Diagnostic(code=f"aces-gym.{domain}.refused", domain=domain, address=f"runtime.{domain}", message=message)


def refusal(snapshot: RuntimeSnapshot, domain: str, message: str) -> ApplyResult:
    return ApplyResult(success=False, snapshot=snapshot, diagnostics=[diagnostic(domain, message)])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
