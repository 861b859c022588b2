"""CAGE Challenge 2 as the backend reaches it. ``sdl/`` reads and writes its networks."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

from raes.scenario import ExpandedScenario, InstantiatedScenario

from aces_gym.backend.base.resources import Payload, Resources
from aces_gym.backend.cage2.readback import observed, planned_network
from aces_gym.backend.cage2.simulator import Cage2Simulator
from aces_gym.backend.game import Episodes, Facts, GameBackend, TaskWording
from aces_gym.backend.sdl.files import REFERENCE, document_world, write_sdl
from aces_gym.backend.sdl.goals import read_goals
from aces_gym.backend.sdl.reader import read_world
from aces_gym.backend.sdl.source import Goals, Source
from aces_gym.backend.sdl.terms import ROLES
from aces_gym.backend.sdl.variables import FIRST_RULES
from aces_gym.backend.sdl.writer import sdl_document
from aces_gym.scenario import CAGE2, Scenario


class Cage2Backend(GameBackend):
    name, reference = "cage2", REFERENCE
    engines, libraries = ("cyborg", "fast", "auto"), ("csle-cyborg",)
    roles, defenders = ROLES, ("blue",)
    realized: ClassVar = {
        "topology": "simulated-hosts",
        "network": "simulated-subnets",
        "image": "simulated-images",
        "service": "simulated-processes",
        "account-placement": "simulated-accounts",
        "acl": "simulated-subnet-rules",
        "content-placement": "game-configuration",
    }
    wording = TaskWording(
        description="Play blue against an attacker, by the rules of CAGE Challenge 2.",
        metrics={
            "score": "An episode's rewards, summed.",
            "confidentiality": "The part of the score lost to hosts on which red is privileged.",
            "availability": "The part of the score lost while the operational service is stopped.",
            "action_cost": "The part of the score that blue's own actions cost.",
        },
        population="Agents that act on blue's observations alone.",
        hidden="An agent is not told the seed, the attacker or the episode's length.",
        apparatus="Both engines of aces-gym play the same episodes.",
        turn_order="sequential",
        termination="After `steps` steps.",
    )

    def simulator(self, resources: Resources, engine: str, seed: int, episodes: Episodes | None) -> Cage2Simulator:
        return Cage2Simulator(read_world(resources), engine, seed, episodes)

    def planned_facts(self, resources: Resources) -> Facts:
        return observed(planned_network(resources))

    def sdl(self, source: Source | None = None) -> str:
        return write_sdl(source or CAGE2)

    def document(self, source: Source, namespace: str | None, variables: Collection[str]) -> Payload:
        return sdl_document(source, namespace, variables)

    def read_member(self, family: ExpandedScenario, member: InstantiatedScenario) -> tuple[Scenario, Goals]:
        world = document_world(member)
        return world.scenario, read_goals(family, member, world)

    def node_count(self, scenario: Scenario) -> int:
        return len(scenario.hosts)

    def allowed_values(self, levels: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        return {"rules": list(dict.fromkeys([*FIRST_RULES, *levels["rules"]]))}
