"""`observation="hosts"` tells an agent nothing that CybORG doesn't. `test_official` shows that it tells the same."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from aces_gym import cage4
from tests.cage4.support import AGENTS, named, play

# What the monitor and the agents' own actions have told them, and the public facts of the episode.
TOLD = {"sightings", "blocked", "defenders", "messages", "phase", "phase_end", "steps", "steps_taken"}


def observe(batch):
    return batch.restart_ended()[0]  # no episode has ended, so this only observes


@pytest.fixture
def batch():
    env = cage4.parallel_env(observation="hosts")
    env.reset(seed=3)
    play(env, 300)
    return env.fork_batch(1)


def test_it_stays_the_same_whatever_the_hidden_state(batch):
    before, games = observe(batch), batch.engine.games
    other = cage4.parallel_env(red="discovery")
    other.reset(seed=4)
    play(other, 100)
    truths = batch.truths()
    for name in set(games.dtype.names) - TOLD:
        games[name] = other.engine.games[name]
    assert not data_equivalence(batch.truths(), truths)
    assert data_equivalence(observe(batch), before)


@pytest.mark.parametrize("index", range(5))
def test_an_agent_is_shown_nothing_of_the_others_but_their_messages(batch, index):
    agent, before, game = AGENTS[index], observe(batch), batch.engine.games[0]
    game["sightings"].reshape(len(cage4.HOSTS), -1)[~np.isin(cage4.HOSTS, batch.game.hosts[agent])] = 77
    game["blocked"][~np.isin(cage4.ZONES, batch.game.subnets[agent])] ^= 1
    game["defenders"]["steps_left"][np.arange(5) != index] += 1
    after = observe(batch)
    assert [other for other in AGENTS if data_equivalence(after[other], before[other])] == [agent]


def test_a_phished_host_looks_like_a_clean_one_even_when_analysed():
    env = cage4.parallel_env(red="sleep", observation="hosts")
    env.reset(seed=1)
    agent, hosts = AGENTS[0], env.game.hosts[AGENTS[0]]
    while not (
        held := [name for name, host in env.truth().hosts.items() if name in hosts and host.red_access != "none"]
    ):
        env.step(named(env))
    for _ in range(2):
        observations = env.step(named(env, a0=f"analyse {held[0]}"))[0]
    row = env.project(observations[agent], agent).hosts[held[0]]
    assert row["analyse_age"] == 0
    assert row["exploit_file"] == row["escalation_file"] == row["visitor_subnet"] == 0
    assert row["shell_age"] == row["probe_age"] == row["source_age"] == 255


def test_its_alerts_are_the_challenges():
    tables, vectors = cage4.parallel_env(observation="hosts", pad=True), cage4.parallel_env(pad=True)
    tables.reset(seed=5), vectors.reset(seed=5)
    alerts = 0
    for (table, *_), (vector, *_) in zip(play(tables, 200), play(vectors, 200), strict=True):
        for agent in AGENTS:
            rich, plain = tables.project(table[agent], agent), vectors.project(vector[agent], agent)
            assert (rich.phase, rich.subnets) == (plain.phase, plain.subnets)
            for name, row in rich.hosts.items():
                shown = {f"{kind}_alert": row[f"{kind}_age"] == 0 for kind in ("process", "connection")}
                assert plain.hosts[name] == shown
                alerts += sum(shown.values())
    assert alerts > 100
