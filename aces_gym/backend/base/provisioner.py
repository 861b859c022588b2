"""The provisioner: a plan's resources become a simulator."""

from raes_contracts.diagnostics import Diagnostic
from raes_contracts.planning import ProvisioningPlan, RuntimeDomain
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot

from aces_gym.backend.base.resources import applied, diagnostic, planned_resources, refusal
from aces_gym.backend.base.shared import SharedSimulator
from aces_gym.errors import InputError

_DOMAIN = RuntimeDomain.PROVISIONING


class Provisioner:
    def __init__(self, shared: SharedSimulator, envelope: BackendRealizationEnvelopeModel) -> None:
        self.shared = shared
        self._envelope = envelope

    def validate(self, plan: ProvisioningPlan) -> list[Diagnostic]:
        """Build the simulator and drop it: a refusal here, unlike one in ``apply``, blocks no later plan."""
        try:
            self._check_envelope(plan)
            self.shared.build(planned_resources(plan))
        except InputError as error:
            return [diagnostic(_DOMAIN.value, str(error))]
        return []

    def apply(self, plan: ProvisioningPlan, snapshot: RuntimeSnapshot) -> ApplyResult:
        entries, changed = applied(plan, snapshot, _DOMAIN)
        after = snapshot.with_entries(entries, realization_envelope=self._envelope.identity)
        try:
            self._check_envelope(plan)
            self.shared.follow(after)
        except InputError as error:
            return refusal(snapshot, _DOMAIN.value, str(error))
        # No observation of a node's substrate goes with it: raes takes one only from a daemon or a guest.
        return ApplyResult(success=True, snapshot=after, changed_addresses=changed)

    def _check_envelope(self, plan: ProvisioningPlan) -> None:
        if plan.realization_envelope not in (None, self._envelope.identity):
            raise InputError("the plan was made for another backend's realization envelope")
