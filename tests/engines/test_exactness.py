"""The engines against the official CybORG's recorded episodes and published scores, and against each other."""

import gzip
import itertools
import json
import random
import statistics
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from aces_gym import UnsupportedError
from aces_gym.engines import create_engine
from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.settings import SETTINGS
from testkit import differential
from testkit.differential import POLICIES, EnginesDiffer, compare_episode
from testkit.topologies import random_scenario, with_bound_addresses
from tests.support import edited, make, make_vec, play, random_actions

# Recorded on the challenge's own repository, at its last commit and at the leaderboard's.
TRACES = [
    json.loads(line)
    for line in gzip.decompress(Path(__file__).with_name("official_traces.jsonl.gz").read_bytes()).splitlines()
]


@pytest.mark.parametrize(("engine", "traces"), [("fast", TRACES), ("cyborg", TRACES[::4])])
@pytest.mark.slow
def test_recorded_episodes_replay(engine, traces):
    for trace in traces:
        env = make(engine=engine, **{key: trace[key] for key in ("red", "green", "rules")})
        env.reset(seed=trace["seed"])
        observations = [list(map(int, bits)) for bits in trace["observations"][1:]]
        assert play(env, trace["actions"]) == list(zip(observations, trace["rewards"], strict=True))


@pytest.mark.slow
def test_the_published_sleeper_row_to_the_last_digit():
    """The challenge's evaluation: one seed, and every reset on the same stream."""
    env, means = make(engine="fast", rules="leaderboard"), []
    for steps, red in itertools.product((30, 50, 100), ("b_line", "meander", "sleep")):
        options, scores = {"red": red, "steps": steps, "continue_stream": True}, []
        env.reset(options=options) if means else env.reset(seed=153)
        env.reset(options=options), env.reset(options=options)
        for _ in range(1000):
            scores.append(sum(env.step(0)[1] for _ in range(steps)))
            env.reset(options=options)
        means.append(statistics.mean(scores))
    assert np.round(means, 2).tolist() == [-218.65, -39.31, 0, -480.17, -267.60, 0, -1134.03, -972.43, 0]
    assert round(sum(means), 1) == -3112.2


@pytest.mark.slow
def test_a_slice_of_the_differential_run():
    *_, totals = differential.run(first_case=1000, steps=2500)
    assert totals["edited"] > 10 and totals["crashed"] > 0


def test_the_differential_run_notices_a_single_extra_draw(monkeypatch):
    from aces_gym.engines.cyborg.simulation import Simulation

    step = Simulation.step
    monkeypatch.setattr(
        Simulation, "step", lambda game, *args: (step(game, *args), game.context.stream.getrandbits(1))[0]
    )
    with pytest.raises(EnginesDiffer, match="random stream differs at step 1"):
        compare_episode(CAGE2, Settings(), 1, POLICIES["uniform"])


def test_a_network_of_64_hosts_and_more():
    scenario = random_scenario(random.Random(3), extra_hosts=55)
    assert len(scenario.hosts) >= 64
    assert compare_episode(scenario, Settings("meander", 80, green=True), 3, POLICIES["churn"]) == (80, False)


@pytest.mark.parametrize("seed", range(3))
def test_a_host_that_draws_the_address_to_which_a_process_is_bound(seed):
    scenario = with_bound_addresses(CAGE2, seed, random.Random(seed))
    compare_episode(scenario, Settings("meander", 25), seed, POLICIES["uniform"])


@pytest.mark.parametrize("decoys", [["decoy_haraka"], ["decoy_vsftpd"] * 20])
def test_remove_hits_a_decoy_that_has_come_by_a_suspect_pid(decoys):
    """The first of a kind comes back under a new pid; a later one is gone. The fast engine searches for such a seed."""
    scenario = edited(lambda _, hosts: hosts["user3"]["image"]["processes"].pop())  # frees the mail port
    before = ["decoy_haraka", "analyse", *["restore"] * 100, *decoys]
    after = ["remove", "decoy_vsftpd"] * 15
    settings, count = Settings(steps=len(before + after), rules="leaderboard"), 16_000 // len(decoys)
    envs = make_vec(count, scenario=scenario, **asdict(settings))
    actions = [envs.game.action_index(f"{verb} user3") for verb in before + after]
    envs.reset(seed=0)
    for action in actions[: len(before)]:
        envs.step(np.full(count, action))
    pids = envs.engine._games.processes["pid"]
    old_pids = pids.copy()
    envs.step(np.full(count, actions[len(before)]))
    if len(decoys) == 1:
        seeds = np.flatnonzero(((pids != old_pids) & (old_pids != 0)).any(axis=1)).tolist()
    else:
        seeds = [seed for seed in range(count) if envs.truth(seed).hosts["user3"].decoys < len(decoys)]
    assert seeds
    for seed in seeds[:2]:
        script = iter(actions)
        compare_episode(scenario, settings, seed, lambda *_, script=script: next(script))


def test_under_repaired_rules_remove_spares_such_a_decoy():
    scenario = edited(lambda _, hosts: hosts["user3"]["image"]["processes"].pop())
    verbs, count = ["sleep", "analyse", *["restore"] * 100, "decoy_haraka", "remove", "sleep"], 16_000
    settings = Settings(steps=len(verbs), rules="repaired")
    envs = make_vec(count, scenario=scenario, **asdict(settings))
    actions = [envs.game.action_index(verb if verb == "sleep" else f"{verb} user3") for verb in verbs]
    envs.reset(seed=0)
    for action in actions[:-2]:
        envs.step(np.full(count, action))
    games, host = envs.engine._games, scenario.host_names.index("user3")
    decoys = games.hosts["decoy_service_pids"][:, host].max(axis=1, keepdims=True)
    seeds = np.flatnonzero((games.suspects["pid"] == decoys).any(axis=1) & (decoys[:, 0] > 0)).tolist()
    before = games.processes["pid"][seeds].copy()
    envs.step(np.full(count, actions[-2]))
    assert seeds and (envs.truths().decoys[seeds, host] == 1).all()
    assert (games.processes["pid"][seeds] == before)[before != 0].all()
    script = iter(actions)
    compare_episode(scenario, settings, seeds[0], lambda *_: next(script))


def test_ten_thousand_steps_of_stacking_do_not_reach_the_neighbouring_game():
    envs, alone = make_vec(2, steps=10, red="meander"), make(steps=10_000, red="meander")
    envs.reset(seed=0)
    envs.reset(seed=[0, 1], options={"steps": 10_000})  # the tables grow
    alone.reset(seed=1)
    stack = envs.game.action_index("decoy_vsftpd user3")
    for action in random_actions(10_000):
        observations, rewards, _, truncated, _ = envs.step([stack, action])
        assert [(observations[1].tolist(), rewards[1])] == play(alone, [action])
    assert truncated.all() and envs.truth(0).hosts["user3"].decoys == 10_000


def two_subnets(draft, _):
    draft["subnets"][2]["hosts"].append("enterprise1")


def patched_mail(_, hosts):
    hosts["user3"]["image"]["processes"][3]["version"] = "haraka 2.8.9"


@pytest.mark.parametrize(
    ("edit", "lack"),
    [
        (lambda draft, _: draft["blue"]["verbs"].append("misinform"), "the action misinform"),
        (lambda draft, _: draft["red"]["foothold"].update(user="guest"), "neither root nor SYSTEM"),
        (two_subnets, r"a host in several subnets \(enterprise1\)"),
        (patched_mail, "a mail server other than"),
    ],
)
def test_what_the_fast_engine_lacks_is_refused_by_name_and_auto_takes_cyborg(edit, lack):
    scenario = edited(edit)
    with pytest.raises(UnsupportedError, match=lack):
        make(scenario=scenario, engine="fast")
    with pytest.warns(UserWarning, match=lack) as warnings:
        env = make(scenario=scenario)
    assert len(warnings) == 1 and env.engine_name == "cyborg"
    env.reset(seed=0)
    assert len(play(env, [0, 0])) == 2


def test_the_fast_engine_refuses_an_attacker_that_it_has_no_rules_for():
    engine = create_engine("fast", [CAGE2], 1)
    engine.reserve(1)
    engine.settings["steps"] = 1
    engine.seed([0], [0]), engine.start([0]), engine.step(np.zeros(1, np.int64))
    engine.settings["red"] = len(SETTINGS["red"].choices)
    for begin in (engine.restart, lambda: engine.start([0])):
        with pytest.raises(UnsupportedError, match="no rules for this attacker"):
            begin()
