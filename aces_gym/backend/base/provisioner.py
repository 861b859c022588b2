"""The provisioner: a plan's resources become a simulator."""

from raes_contracts.diagnostics import Diagnostic
from raes_contracts.planning import ProvisioningPlan, RuntimeDomain
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel, ObservationStrength, RealizationConcern
from raes_contracts.realization_observation import (
    RealizationObservation,
    bind_compute_substrate_observations,
    compute_substrate_readback_addresses,
)
from raes_contracts.realization_observation_demand import compute_substrate_collection_addresses
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot

from aces_gym.backend.base.manifest import SUBSTRATE
from aces_gym.backend.base.resources import NODE_ADDRESS, applied, diagnostic, planned_resources, refusal
from aces_gym.backend.base.session import Session
from aces_gym.errors import InputError

_DOMAIN = RuntimeDomain.PROVISIONING


class Provisioner:
    def __init__(self, session: Session, envelope: BackendRealizationEnvelopeModel) -> None:
        self.session = session
        self._envelope = envelope

    def validate(self, plan: ProvisioningPlan) -> list[Diagnostic]:
        """Build the simulator and drop it: a refusal here, unlike one in ``apply``, blocks no later plan."""
        try:
            self._check_envelope(plan)
            self.session.build(planned_resources(plan))
        except InputError as error:
            return [diagnostic(_DOMAIN.value, str(error))]
        return []

    def apply(self, plan: ProvisioningPlan, snapshot: RuntimeSnapshot) -> ApplyResult:
        entries, changed = applied(plan, snapshot, _DOMAIN)
        after = snapshot.with_entries(entries, realization_envelope=self._envelope.identity)
        try:
            self._check_envelope(plan)
            self.session.follow(after)
        except InputError as error:
            return refusal(snapshot, _DOMAIN.value, str(error))
        disclosures = bind_compute_substrate_observations(
            plan=plan,
            observations=self._substrates(plan),
            envelope=self._envelope,
            selected_addresses=set(compute_substrate_collection_addresses(plan=plan)),
        )
        return ApplyResult(
            success=True, snapshot=after, changed_addresses=changed, operational_realization_observations=disclosures
        )

    def _check_envelope(self, plan: ProvisioningPlan) -> None:
        if plan.realization_envelope not in (None, self._envelope.identity):
            raise InputError("the plan was made for another backend's realization envelope")

    def _substrates(self, plan: ProvisioningPlan) -> tuple[RealizationObservation, ...]:
        """Says of each node that the simulator has that it is simulated."""
        simulator = self.session.simulator
        present = {NODE_ADDRESS + node for node in (simulator.nodes if simulator else ())}
        present &= set(compute_substrate_readback_addresses(plan=plan, envelope=self._envelope))
        return tuple(
            RealizationObservation(
                address=constraint.address,
                field_path=constraint.field_path,
                concern=RealizationConcern.COMPUTE_SUBSTRATE,
                source=ObservationStrength.DRIVER_REPORTED,
                value=SUBSTRATE,
                envelope_digest=self._envelope.digest,
                configuration_digest=self._envelope.configuration.configuration_digest,
                observer_version="aces-gym/v1",
                sequence=number,
                binding_verified=True,
            )
            for number, constraint in enumerate(plan.realization_constraints)
            if constraint.concern == "compute-substrate" and constraint.address in present
        )
