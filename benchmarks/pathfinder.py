"""How often and how soon `pathfinder` stops the target's service against a sleeping defender, within 100 steps.

python -m benchmarks.pathfinder
"""

import numpy as np

import aces_gym
from testkit.attacks import steps_to_impact

if __name__ == "__main__":
    for name in ("cage2", "suite:test", "suite:large"):
        networks = [aces_gym.load_scenario()] if name == "cage2" else aces_gym.load_suite(name)
        steps = np.array([steps_to_impact("pathfinder", network, 100) for network in networks])
        stopped, worst = np.isfinite(steps).mean(), np.isfinite(steps).mean(axis=1).min()
        print(f"{name}: {stopped:.2%} of {steps.size:,} episodes ({worst:.0%} on the worst network)", end="")
        print(f", after {np.median(steps):.0f} steps in the median")
