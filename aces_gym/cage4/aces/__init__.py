"""CAGE Challenge 4 as the ACES backend reaches it. This loads raes."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

from raes.scenario import ExpandedScenario, InstantiatedScenario

from aces_gym.backend.base.resources import Payload, Resources
from aces_gym.backend.game import Episodes, Facts, GameBackend, TaskWording
from aces_gym.backend.sdl.files import network_resources
from aces_gym.backend.sdl.yaml_style import dump_yaml
from aces_gym.cage4.aces.document import NAME, goal_sections, sdl_document
from aces_gym.cage4.aces.nodes import GROUPS
from aces_gym.cage4.aces.readback import planned_facts
from aces_gym.cage4.aces.reader import read_world
from aces_gym.cage4.aces.simulator import Cage4Simulator
from aces_gym.cage4.scenario import AGENTS, Settings
from aces_gym.challenge import DrawnNetwork
from aces_gym.errors import InputError

_HEADER = "# CAGE Challenge 4, in ACES SDL. What each part means: docs/sdl.md in aces-gym.\n"


class Cage4Backend(GameBackend):
    name, reference = NAME, Path(__file__).with_name("cage4.sdl.yaml")
    engines, libraries = ("fast", "auto"), ()
    roles, defenders = ("blue",), AGENTS
    realized: ClassVar = {
        "topology": "simulated-hosts",
        "network": "simulated-subnets",
        "content-placement": "game-configuration",
    }
    wording = TaskWording(
        description="Play the five defenders against six attackers, by the rules of CAGE Challenge 4.",
        metrics={
            "score": "The team's rewards in an episode, summed without its last step, as the challenge does.",
            "local_work": "The part of the score lost to users' failed work on their own hosts.",
            "access": "The part of the score lost to users' failed calls on servers.",
            "impact": "The part of the score lost to red's impacts.",
            "restore": "The part of the score that blue's restores cost.",
        },
        population="Teams in which each defender acts on its own observations, which hold the others' messages.",
        hidden="An agent is not told the seed or the attacker. It can tell the episode's length from the phases.",
        apparatus="aces-gym has one engine for this game, and replays none of a study's episodes on CybORG.",
        turn_order="simultaneous",
        termination="After one step fewer than `steps`.",
    )

    def simulator(self, resources: Resources, engine: str, seed: int, episodes: Episodes | None) -> Cage4Simulator:
        return Cage4Simulator(read_world(resources), seed, episodes)

    def planned_facts(self, resources: Resources) -> Facts:
        return planned_facts(resources)

    def sdl(self, source: Any = None) -> str:
        return _HEADER + dump_yaml(sdl_document(source.settings if source else Settings(), ""), spaced=True)

    def document(self, source: Any, namespace: str | None, variables: Collection[str]) -> Payload:
        return sdl_document(source.settings, f"{namespace}." if namespace else "")

    def read_member(self, family: ExpandedScenario, member: InstantiatedScenario) -> tuple[DrawnNetwork, Payload]:
        usual = {"name": NAME, **goal_sections(read_world(network_resources(member)).prefix)}
        if family.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(usual)) != usual:
            raise InputError(f"a study of {NAME} has the name and the objective of our own SDL file, and no others")
        return DrawnNetwork(challenge=NAME), {}

    def node_count(self, scenario: DrawnNetwork) -> int:
        return len(GROUPS)
