import numpy as np
import pytest

from aces_gym import InputError, cage4
from tests.cage4.support import AGENTS, row, started


def test_it_beats_the_leaderboards_fifth_place_with_allowed_actions_and_no_wasted_restore():
    games = 64
    envs = cage4.parallel_batch(games, observation="hosts")
    wardens = {agent: cage4.Warden(envs.game, agent) for agent in AGENTS}
    observations, infos = envs.reset(seed=0)
    for _ in range(499):
        actions = {agent: wardens[agent].act_batch(observations[agent]) for agent in AGENTS}
        for agent, chosen in actions.items():
            assert infos[agent]["action_mask"][np.arange(games), chosen].all()
            is_busy = observations[agent]["status"][:, cage4.STATUS_COLUMNS.index("busy_steps")] > 0
            assert (chosen[is_busy] == envs.game.action_index(agent, "sleep")).all()
        observations, *_, infos = envs.step(actions)
    assert infos[AGENTS[0]]["score"]["challenge_total"].mean() > -150


def test_it_plays_alike_alone_in_a_batch_and_with_padding():
    envs = cage4.parallel_batch(2, observation="hosts", steps=150)
    env = cage4.parallel_env(observation="hosts", steps=150, pad=True, space="box")
    in_batch, alone = ({agent: cage4.Warden(one.game, agent) for agent in AGENTS} for one in (envs, env))
    observations, own, verbs = envs.reset(seed=4)[0], env.reset(seed=5)[0], set()
    while env.agents:
        actions = {agent: in_batch[agent].act_batch(observations[agent]) for agent in AGENTS}
        chosen = {agent: alone[agent].act(own[agent]) for agent in AGENTS}
        assert row(actions, 1) == chosen
        verbs |= {env.action_names[agent][action].split()[0] for agent, action in chosen.items()}
        observations, own = envs.step(actions)[0], env.step(chosen)[0]
    assert verbs == {"sleep", "analyse", "remove", "restore", "decoy"}


def test_it_refuses_another_observation():
    warden, tables = cage4.Warden(cage4.Game(), AGENTS[0]), started(observation="hosts").reset()[0]
    with pytest.raises(InputError, match="observation='hosts'"):
        warden.act(started().reset()[0][AGENTS[0]])
    with pytest.raises(InputError, match=r"shape \(16, 20\), not \(48, 20\)"):
        warden.act(tables[AGENTS[4]])
    with pytest.raises(InputError, match="for each game"):
        warden.act_batch(tables[AGENTS[0]])
    with pytest.raises(InputError, match="agent can't be"):
        cage4.Warden(cage4.Game(), "blue_agent_5")
