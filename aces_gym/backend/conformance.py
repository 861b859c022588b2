"""The published conformance suite on our live target, and the harness that reads its evidence from the engine."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import raes
from raes.scenario import Scenario as SdlScenario
from raes_conformance.conformance import backend_conformance_report_payload, run_target_conformance
from raes_conformance.realization import (
    ExpectedRealizationObservation,
    RealizationProbeEvidence,
    RealizationProbeRequest,
)
from raes_contracts.planning import ProvisioningPlan
from raes_contracts.realization_envelope import ObservationStrength, RealizationConcern
from raes_contracts.realization_observation import RealizationObservation
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot
from raes_processor.models import ExecutionPlan
from raes_runtime import RuntimeManager, RuntimeTarget

from aces_gym.backend.base.client import make_plan
from aces_gym.backend.base.resources import Payload, planned_resources
from aces_gym.backend.game import Facts, game_named
from aces_gym.backend.target import create_target
from aces_gym.challenge import DEFAULT
from aces_gym.errors import InputError
from aces_gym.files.atomic import write_file


def run_conformance(engine: str | None = None, *, scenario: str = DEFAULT) -> Payload:
    """Run raes's conformance suite, and return its report as plain data.

    Args:
        engine: The target's engine. For CAGE-2, the harness always reads its evidence from CybORG.
        scenario: The game: ``"cage2"`` or ``"cage4"``.
    """
    report = run_target_conformance(
        create_target(engine, scenario=scenario),
        reference_scenario=raes.instantiate_scenario(raes.parse_sdl_file(game_named(scenario).reference)),
        realization_harness=Harness(scenario),
    )
    return backend_conformance_report_payload(report)


def save_conformance(path: Path, engine: str | None, scenario: str) -> Payload:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: the report needs the name of a file in a folder that exists")
    report = run_conformance(engine, scenario=scenario)
    write_file(path, json.dumps(report, indent=1).encode() + b"\n")
    return report


def summary(report: Payload) -> str:
    """The verdict, after a line for each case that did not pass."""
    failed = [case for case in report["cases"] if not case["passed"]]
    lines = [f"{case['name']}: {'; '.join(found['message'] for found in case['diagnostics'])}" for case in failed]
    verdict, count = "passed" if report["passed"] else "FAILED", len(report["cases"])
    return "\n".join([*lines, f"{report['profile']}: {verdict}, {count - len(failed)} of {count} cases"])


class Harness:
    """The harness for raes's realization probes. It reads its evidence from CybORG, or from CAGE-4's only engine.

    A probe holds only what the envelope fixes, which is a name, so by itself it would prove little. The harness
    therefore provisions the game's reference scenario too: after a positive probe, to compare that plan with the
    running simulator fact by fact, and before a negative one, so that there is something that the probe could damage.

    Args:
        scenario: The game: ``"cage2"`` or ``"cage4"``.
    """

    def __init__(self, scenario: str = DEFAULT) -> None:
        self._game = game_named(scenario)

    def execute(self, request: RealizationProbeRequest) -> RealizationProbeEvidence:
        """Run the probe in ``request`` on a new target, and return its evidence."""
        target = create_target(scenario=self._game.name)
        with RuntimeManager(target) as manager:
            evidence = (self._negative if request.negative else self._positive)(request, target, manager)
            destroyed = manager.destroy()
        residue = (*destroyed.snapshot.entries, *{address for address, _, _ in _read(target)})
        return RealizationProbeEvidence(
            **evidence, cleanup_verified=destroyed.success and not residue, residual_state=residue
        )

    @cached_property
    def _reference(self) -> ExecutionPlan:
        return make_plan(create_target(scenario=self._game.name), self._game.reference)

    def _positive(self, request: RealizationProbeRequest, target: RuntimeTarget, manager: RuntimeManager) -> Payload:
        before = _states("before", target, manager.snapshot)
        probe = _provision(target, request.provisioning_plan, manager.snapshot)
        network = manager.apply(self._reference)
        expected = self._game.planned_facts(planned_resources(self._reference.provisioning))
        simulated = _read(target)
        expected |= {key: None for key in simulated if key not in expected}  # these should be absent
        return {
            "accepted": probe.success and network.success,
            "accounted_operations": tuple(probe.snapshot.entries),
            "changed_addresses": tuple(probe.changed_addresses),
            "expected_observations": tuple(
                ExpectedRealizationObservation(address, field, RealizationConcern(concern), value)
                for (address, field, concern), value in expected.items()
            ),
            "observations": tuple(_observations(request, simulated, manager.snapshot)),
            "driver_invoked": target.provisioner.shared.simulator is not None,
            "native_mutated": bool(simulated),
            "evidence_refs": ("reference-scenario:read-from-simulator",),
            "diagnostics": (*probe.diagnostics, *network.diagnostics),
            **before,
            **_states("after", target, manager.snapshot),
        }

    def _negative(self, request: RealizationProbeRequest, target: RuntimeTarget, manager: RuntimeManager) -> Payload:
        network = manager.apply(self._reference)
        simulator, before = target.provisioner.shared.simulator, _states("before", target, manager.snapshot)
        try:
            accepted = manager.apply(manager.plan(SdlScenario.model_validate(request.payload))).success
        except (ValueError, raes.SDLError):
            accepted = False
        after = _states("after", target, manager.snapshot)
        return {
            "accepted": accepted,
            "driver_invoked": target.provisioner.shared.simulator is not simulator,
            "native_mutated": before["native_state_before"] != after["native_state_after"],
            "diagnostics": tuple(network.diagnostics),
            **before,
            **after,
        }


conformance_harness = Harness


def _provision(target: RuntimeTarget, plan: ProvisioningPlan, snapshot: RuntimeSnapshot) -> ApplyResult:
    if diagnostics := target.provisioner.validate(plan):
        return ApplyResult(success=False, snapshot=snapshot, diagnostics=diagnostics)
    return target.provisioner.apply(plan, snapshot)


def _read(target: RuntimeTarget) -> Facts:
    simulator = target.provisioner.shared.simulator
    return simulator.facts() if simulator else {}


def _states(when: str, target: RuntimeTarget, snapshot: RuntimeSnapshot) -> dict[str, str]:
    return {f"portable_state_{when}": _digest(snapshot), f"native_state_{when}": _digest(_read(target))}


def _digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(repr(value).encode()).hexdigest()


def _observations(
    request: RealizationProbeRequest, facts: Facts, snapshot: RuntimeSnapshot
) -> Iterator[RealizationObservation]:
    """Report the facts, as bound to the probe if their network is provisioned under the probe's envelope."""
    envelope = snapshot.realization_envelope
    digests = envelope and (envelope.digest, envelope.configuration_digest)
    for sequence, ((address, field, concern), value) in enumerate(facts.items(), 1):
        yield RealizationObservation(
            address=address,
            field_path=field,
            concern=RealizationConcern(concern),
            source=ObservationStrength.DRIVER_REPORTED,
            value=value,
            operation_id=address,
            probe_digest=request.probe_digest,
            envelope_digest=request.envelope_digest,
            configuration_digest=request.configuration_digest,
            observer_version=request.observer_version,
            sequence=sequence,
            binding_verified=digests == (request.envelope_digest, request.configuration_digest),
        )
