"""What one action costs on the bare env, on a direct call to the participant runtime, and through a control plane.

python -m benchmarks.backend_overhead [--engine cyborg]

All in process CPU time, as medians. Exits 1 if the backend adds 1 ms or more to a direct call at step 1,000.
"""

import argparse
import random
import sys
from statistics import median
from time import process_time

from raes_contracts.participant_episode import ParticipantEpisodeInitializeRequest
from raes_runtime import RuntimeControlPlane

from aces_gym.backend import Player, create_target, deploy, make_plan, reference_scenario, succeed
from aces_gym.envs import Cage2Env

STEPS = (50, 1000)
WINDOW = 50  # the actions up to a step that are timed directly
PLANE_SAMPLES = 3


def milliseconds(call, *arguments):
    start = process_time()
    result = call(*arguments)
    return result, 1000 * (process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", default="fast")
    engine, length = parser.parse_args().engine, max(STEPS) + PLANE_SAMPLES

    target, env = create_target(engine), Cage2Env(steps=length, engine=engine)
    plan = make_plan(target, reference_scenario(), steps=length)
    blue, runtime, rng = Player(plan), target.participant_runtime, random.Random(0)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        snapshot = plane.snapshot
    snapshot = runtime.initialize(ParticipantEpisodeInitializeRequest(blue.address), snapshot).snapshot
    env.reset(seed=0)

    bare, direct, snapshots = [], [], {}
    for step in range(1, max(STEPS) + 1):
        action = rng.randrange(len(env.game.actions))
        verb, _, host = env.game.actions[action].partition(" ")
        request = blue.request(verb, **({"host": f"nodes.{host}"} if host else {}))
        (observation, *_), alone = milliseconds(env.step, action)
        result, through = milliseconds(runtime.admit_action, request, snapshot)
        assert result.action_result.observations[0] == env.project(observation).text
        snapshot = result.snapshot
        bare.append(alone)
        direct.append(through)
        if step in STEPS:
            snapshots[step] = snapshot

    print(f"ms per action on {engine}\n{'step':>6} {'env':>8} {'direct':>8} {'added':>8} {'control plane':>14}")
    for step in STEPS:
        with RuntimeControlPlane(target, initial_snapshot=snapshots[step]) as plane:
            costs = []
            for _ in range(PLANE_SAMPLES):
                receipt, cost = milliseconds(plane.admit_participant_action, blue.behavior, blue.request("monitor"))
                succeed(plane, receipt)
                costs.append(cost)
        window = slice(step - WINDOW, step)
        added = median(through - alone for through, alone in zip(direct[window], bare[window], strict=True))
        print(
            f"{step:6,} {median(bare[window]):8.3f} {median(direct[window]):8.3f} {added:8.3f} {median(costs):14,.0f}"
        )
    return 0 if added < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
