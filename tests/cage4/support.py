import numpy as np

from aces_gym import cage4

AGENTS = cage4.AGENTS


def started(seed=1, **keywords):
    env = cage4.parallel_env(**keywords)
    env.reset(seed=seed)
    return env


def named(env, **names):
    """The actions in which each agent sleeps, unless `a0` to `a4` names another."""
    return {agent: env.game.action_index(agent, names.get(f"a{index}", "sleep")) for index, agent in enumerate(AGENTS)}


def random_actions(env, rng, games=None):
    return {agent: rng.integers(len(env.action_names[agent]), size=games) for agent in AGENTS}


def play(env, steps, seed=0):
    """What a single parallel env gives for random actions."""
    rng = np.random.default_rng(seed)
    return [env.step(random_actions(env, rng)) for _ in range(steps)]


def row(value, index):
    """One sub-env's part of an array, or of dicts of them."""
    return {name: row(part, index) for name, part in value.items()} if isinstance(value, dict) else value[index]
