"""What sentinel and its attackers do on suite:test, to show which of the game's quirks its score rests on.

python -m benchmarks.sentinel_habits
"""

from collections import Counter

import gymnasium as gym
import numpy as np

from aces_gym import load_suite
from aces_gym.agents import load_agent

EPISODES, STEPS = 10, 100
ATTACKERS = ("b_line", "meander", "pathfinder")


def play(network, red, seed, decoys=True):
    """The scores, and by episode and step: blue's and red's actions, and the hosts before and after."""
    envs = gym.make_vec("aces_gym/Cage2-v0", EPISODES, scenario=network, red=red, steps=STEPS)
    observations, _ = envs.reset(seed=seed)
    player, names, steps = load_agent("sentinel").build(envs.game, [None] * EPISODES), envs.game.actions, []
    dropped = np.array([not decoys and name.startswith("decoy") for name in names])
    truths = [envs.truth(index) for index in range(EPISODES)]
    for _ in range(STEPS):
        actions = player.act_batch(observations)
        observations, *_ = envs.step(np.where(dropped[actions], names.index("sleep"), actions))
        before, truths = truths, [envs.truth(index) for index in range(EPISODES)]
        steps.append(
            [(names[a], t.red_action, b.hosts, t.hosts) for a, b, t in zip(actions, before, truths, strict=True)]
        )
    return envs.scores[:, 0], list(zip(*steps, strict=True))


def habits(episode, network):
    counts, restored = Counter(), set()
    cheap = {host.name for host in network.hosts if host.confidentiality == "low"} - {network.red.target}
    for blue, red, before, after in episode:
        (blue_verb, _, defended), (red_verb, _, attacked) = blue.partition(" "), red.partition(" ")
        counts["decoys placed"] += sum(after[name].decoys > before[name].decoys for name in after)
        if blue_verb == "restore" and defended in cheap:
            restored.add(defended)
        if red_verb == "exploit":
            counts["exploits"] += 1
            counts["exploits that leave red without a shell"] += after[attacked].red_access == "none"
        if red_verb == "impact" and after[attacked].red_access == "privileged":
            counts["impacts that stop nothing"] += not after[attacked].service_stopped
    counts["low-value hosts restored"] = len(restored)
    counts["those that red holds at the end"] = sum(after[name].red_access != "none" for name in restored)
    return counts


if __name__ == "__main__":
    networks, columns = load_suite("suite:test"), []
    for red in ATTACKERS:
        counts = Counter()
        for number, network in enumerate(networks):
            scores, episodes = play(network, red, number * EPISODES)
            counts["score"] += scores.sum()
            counts["score if each decoy is a sleep"] += play(network, red, number * EPISODES, decoys=False)[0].sum()
            for episode in episodes:
                counts.update(habits(episode, network))
        columns.append(counts)
    print("| Mean of an episode |", *(f"{red} |" for red in ATTACKERS))
    for name in dict.fromkeys(name for counts in columns for name in counts):
        print(f"| {name.capitalize()} |", *(f"{counts[name] / EPISODES / len(networks):.2f} |" for counts in columns))
