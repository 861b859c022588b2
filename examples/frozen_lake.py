"""Gymnasium's FrozenLake as an ACES backend, on the same base as CAGE-2. Run it: python examples/frozen_lake.py"""

from pathlib import Path

import gymnasium as gym
from raes_runtime import RuntimeControlPlane

from aces_gym import InputError
from aces_gym.backend.base.client import Player, deploy, make_plan, succeed
from aces_gym.backend.base.manifest import simulation_envelope, simulation_manifest
from aces_gym.backend.base.simulator import Move, Simulator
from aces_gym.backend.base.target import simulation_target

MOVES = {Move(name): index for index, name in enumerate(["left", "down", "right", "up"])}


def build(resources):
    """The simulator for a provisioning plan's resources."""
    lake = resources.get("provision.node.lake")
    source = lake.payload["spec"]["node"]["source"] if lake else None
    if len(resources) != 1 or not source or source["name"] not in ("4x4", "8x8"):
        raise InputError("the only node must be the lake, with the source 4x4 or 8x8")
    return Simulator(gym.make("FrozenLake-v1", map_name=source["name"], is_slippery=False), MOVES, nodes=["lake"])


def create_target():
    envelope = simulation_envelope("frozen-lake", realized={"image": "named-map"})
    return simulation_target(simulation_manifest("frozen-lake", "1", envelope), build)


def main():
    target = create_target()
    plan = make_plan(target, Path(__file__).with_name("frozen_lake.sdl.yaml"))
    skater = Player(plan)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        begin = plane.initialize_participant_episode
        for route in ("right down", "down down right down right right"):
            succeed(plane, begin(skater.address))
            squares = [skater.act(plane, move)["observations"][0] for move in route.split()]
            succeed(plane, plane.terminate_participant_episode(skater.address))
            episode = plane.snapshot.participant_episode_results[skater.address]
            crossed = target.evaluator.results()["evaluation.objective.cross"]["passed"]
            print(f"episode {episode['sequence_number']}: squares {' '.join(squares)}, crossed: {crossed}")
            begin = plane.restart_participant_episode


if __name__ == "__main__":
    main()
