"""A challenge's target: the shared facades over our own env."""

from pathlib import Path
from typing import Any

from raes_backend_protocols.capabilities import BackendManifest
from raes_runtime import RuntimeTarget
from raes_runtime.registry import BackendRegistry, RuntimeTargetComponents

from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.game import Episodes, game_named
from aces_gym.backend.manifest import NAME
from aces_gym.challenge import CHALLENGES, DEFAULT
from aces_gym.scenario.settings import check_choice, check_count


def create_target(
    engine: str | None = None,
    seed: int = 0,
    episodes: Episodes | None = None,
    *,
    scenario: str | None = None,
    scenario_name: str | None = None,
) -> RuntimeTarget:
    """Make the ACES runtime target, which plays what its provisioning plan describes.

    Args:
        engine: For CAGE-2, ``"cyborg"`` by default, ``"fast"`` or ``"auto"``. CAGE-4 has only the fast one.
        seed: Its episodes are those of an env that is reset with this seed, and then without one.
        episodes: Pairs of an episode's id and its seed, to play instead.
        scenario: The game: ``"cage2"`` or ``"cage4"``. By default the one that ``scenario_name`` names, or else CAGE-2.
        scenario_name: The ``name`` in the target's SDL files, which raes needs in advance. By default the game's.
    """
    if scenario is None:
        scenario = scenario_name if scenario_name in CHALLENGES else DEFAULT
    game = game_named(scenario)
    chosen = game.engines[0] if engine is None else engine
    check_choice("engine", chosen, game.engines)
    seed = check_count("seed", seed, 0)
    listed = None if episodes is None else [(name, check_count("a seed", value, 0)) for name, value in episodes]
    return simulation_target(
        game.manifest(scenario_name or game.name), lambda resources: game.simulator(resources, chosen, seed, listed)
    )


def reference_scenario(scenario: str = DEFAULT) -> Path:
    """Return the path of the SDL file that describes a challenge.

    Args:
        scenario: ``"cage2"`` or ``"cage4"``.
    """
    return game_named(scenario).reference


def register(registry: BackendRegistry) -> None:
    """Add this backend to a registry, as "aces-gym".

    Args:
        registry: raes's registry. Its ``create`` then takes the keywords of ``create_target``.
    """

    def manifest(**keywords: Any) -> BackendManifest:
        return create_target(**keywords).manifest

    def components(manifest: BackendManifest, **keywords: Any) -> RuntimeTargetComponents:
        target = create_target(**keywords)
        return RuntimeTargetComponents(
            target.provisioner, target.orchestrator, target.evaluator, target.participant_runtime
        )

    registry.register(NAME, manifest, components)
