"""The rules that the manual states, and the limit on steps."""

import numpy as np
import pytest

from aces_gym import cage4
from aces_gym.cage4.scenario import MAX_STEPS
from tests.cage4.support import AGENTS, named, play, started

SERVER = "restricted_zone_a_subnet_server_host_0"


@pytest.mark.parametrize(("verb", "steps"), [("analyse", 2), ("decoy", 2), ("remove", 3), ("restore", 5)])
def test_an_action_takes_its_steps_and_others_are_ignored_meanwhile(verb, steps):
    env = started(observation="hosts")
    block = "block restricted_zone_a_subnet from contractor_network_subnet"
    names = [f"{verb} {SERVER}", *[block] * steps]
    views = [env.project(env.step(named(env, a0=name))[0][AGENTS[0]], AGENTS[0]) for name in names]
    assert [view.status["busy_steps"] for view in views] == [*range(steps - 1, -1, -1), 0]
    assert [cage4.VERBS[view.hosts[SERVER]["pending"]] for view in views] == [verb] * (steps - 1) + ["sleep"] * 2
    blocked = [view.subnets["restricted_zone_a_subnet"].blocked for view in views]
    assert blocked == [()] * steps + [("contractor_network_subnet",)]


def test_a_restore_costs_whenever_it_is_given_unless_it_is_masked():
    env = started(red="sleep")
    masked = next(
        name
        for name, allowed in zip(env.action_names[AGENTS[0]], env.action_masks()[AGENTS[0]], strict=True)
        if name.startswith("restore") and not allowed
    )
    rewards = [env.step(named(env, a0=name))[1][AGENTS[4]] for name in [masked, *[f"restore {SERVER}"] * 3]]
    assert rewards == [0, -1, -1, -1]
    assert env.score == cage4.Score(-3, 0, 0, 0, -3, -3)
    assert env.score_parts()[0, cage4.ZONES.index("restricted_zone_a_subnet"), cage4.PARTS.index("restore")] == -3


def test_the_score_is_the_rewards_sum_and_the_challenges_leaves_out_the_last():
    env = started()
    steps = play(env, 499)
    rewards, score = [step[1][AGENTS[0]] for step in steps], env.score
    assert rewards[-1] < 0
    assert (score.total, score.challenge_total) == (sum(rewards), sum(rewards[:-1]))
    parts = [getattr(score, part) for part in cage4.PARTS]
    assert max(parts) < 0
    assert env.score_parts().sum(axis=(0, 1)).tolist() == parts
    assert env.score_parts().sum(axis=(1, 2)).tolist() == [sum(rewards[at : at + 167]) for at in (0, 167, 334)]
    assert [step[3][AGENTS[0]] for step in steps] == [False] * 498 + [True]
    assert steps[-1][4][AGENTS[2]]["score"] == score._asdict()


def test_each_part_of_the_score_has_its_own_cause():
    blocking, sleeping = started(red="sleep"), started()
    for _ in range(499):
        blocking.step(named(blocking, a0="block restricted_zone_a_subnet from contractor_network_subnet"))
        sleeping.step(named(sleeping))
    assert blocking.score.total == blocking.score.access < 0
    assert sleeping.score.access == sleeping.score.restore == 0
    assert sleeping.score.impact < 0 and sleeping.score.local_work < 0
    contractor = sleeping.score_parts()[:, cage4.ZONES.index("contractor_network_subnet")].sum(axis=0)
    assert contractor[cage4.PARTS.index("impact")] == contractor.sum() < 0


def test_a_message_reaches_the_others_for_one_step():
    env, bits = started(), (1, 0, 1, 1, 0, 0, 0, 1)
    first, second = env.step(named(env), {AGENTS[2]: bits})[0], env.step(named(env))[0]
    for agent in AGENTS:
        heard = {sender: told for sender, told in env.project(first[agent], agent).messages.items() if any(told)}
        assert heard == ({} if agent == AGENTS[2] else {AGENTS[2]: bits})
        assert not np.any(list(env.project(second[agent], agent).messages.values()))


@pytest.mark.parametrize("verbs", [("decoy",), ("decoy", "remove"), ("remove",), ("restore",), ("sleep",)], ids=str)
def test_the_longest_episode_fits_the_engine(verbs):
    envs, rng = cage4.parallel_batch(8, steps=MAX_STEPS), np.random.default_rng(0)
    envs.reset(seed=0)
    masks = envs.action_masks()
    options = {
        agent: [np.flatnonzero(mask & [name.startswith(verbs) for name in envs.action_names[agent]]) for mask in own]
        for agent, own in masks.items()
    }
    for step in range(MAX_STEPS - 1):
        if step % 25 == 0:
            actions = {agent: [rng.choice(own) for own in options[agent]] for agent in AGENTS}
        envs.step(actions)
    games = envs.engine.games
    attackers = games["attackers"]
    for records, name, used in [
        (games, "processes", "process_count"),
        (games, "suspects", "suspect_count"),
        (attackers, "sessions", "session_count"),
        (attackers, "session_ids", "session_id_count"),
        (attackers, "targets", "target_count"),
    ]:
        assert 0 < records[used].max() < records[name].shape[-1]
    if verbs == ("decoy",):  # a remove may stop one, but nothing else does
        assert envs.truths().decoys.sum(axis=1).tolist() == [5 * ((MAX_STEPS - 1) // 2)] * 8


def test_decoys_stack_on_one_host_for_the_longest_episode():
    env = started(steps=MAX_STEPS, red="discovery", observation="hosts")
    host = env.game.hosts[AGENTS[0]][0]
    while env.agents:
        observations, *_ = env.step(named(env, a0=f"decoy {host}"))
    assert env.truth().hosts[host].decoys == (MAX_STEPS - 1) // 2
    assert observations[AGENTS[0]]["hosts"][0, cage4.HOST_COLUMNS.index("vsftpd")] == 255
