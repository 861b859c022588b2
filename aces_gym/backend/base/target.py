"""Puts the four facades together."""

from collections.abc import Callable

from raes_backend_protocols.capabilities import BackendManifest
from raes_runtime import RuntimeTarget

from aces_gym.backend.base.evaluator import Evaluator
from aces_gym.backend.base.orchestrator import Orchestrator
from aces_gym.backend.base.participant import ParticipantRuntime
from aces_gym.backend.base.provisioner import Provisioner
from aces_gym.backend.base.resources import Resources
from aces_gym.backend.base.shared import SharedSimulator
from aces_gym.backend.base.simulator import Simulator


def simulation_target(manifest: BackendManifest, build: Callable[[Resources], Simulator]) -> RuntimeTarget:
    """Make a runtime target whose four facades share one simulator.

    Args:
        manifest: From ``simulation_manifest``.
        build: Makes the simulator from a provisioning plan's resources, or refuses them by raising InputError.
    """
    shared = SharedSimulator(build)
    evaluator = Evaluator(shared)
    return RuntimeTarget(
        name=manifest.name,
        manifest=manifest,
        provisioner=Provisioner(shared, manifest.realization_envelope),
        orchestrator=Orchestrator(shared, evaluator),
        evaluator=evaluator,
        participant_runtime=ParticipantRuntime(shared),
    )
