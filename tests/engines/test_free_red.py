"""A free red against the official CybORG's recorded duels, and on one engine against the other."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from aces_gym import parallel_env
from aces_gym.engines.cyborg.free_red import FreeRed
from aces_gym.scenario import CAGE2, Settings
from testkit import differential
from tests.support import ENGINES, edited, make

DUELS = [
    json.loads(line)
    for line in gzip.decompress(Path(__file__).with_name("official_duels.jsonl.gz").read_bytes()).splitlines()
]


def step(env, blue, red):
    return env.step({"blue": env.game.action_index(blue), "red": env.game.red_action_index(red)})


@pytest.mark.parametrize(("engine", "duels"), [("fast", DUELS), ("cyborg", DUELS[1:2])])
def test_recorded_duels_replay(engine, duels):
    for duel in duels:
        env, valid = (
            parallel_env(engine=engine, rules=duel["rules"], green=duel["green"], steps=len(duel["red"])),
            set(),
        )
        observations, infos = env.reset(seed=duel["seed"])
        for at, (blue, red) in enumerate(zip(duel["blue"], duel["red"], strict=True)):
            valid.update(duel["red_may"][at])
            mask = env.game.red_mask(observations["red"])
            assert set(np.array(env.game.red_actions)[mask]) == valid and (mask == infos["red"]["action_mask"]).all()
            observations, rewards, *_, infos = step(env, env.game.actions[blue], red)
            assert "".join(map(str, observations["blue"])) == duel["observations"][at + 1]
            assert rewards == {"blue": duel["rewards"][at], "red": duel["red_rewards"][at]}
            assert infos["red"]["succeeded"] == duel["red_succeeded"][at]


def test_a_slice_of_the_differential_run():
    *_, totals = differential.run_duels(first_case=0, steps=300)
    assert totals["networks"] and totals["episodes"] > totals["networks"]


def test_the_differential_run_notices_a_wrong_bit_of_red_s(monkeypatch):
    monkeypatch.setattr(FreeRed, "_note_host", lambda *_: None)
    with pytest.raises(differential.EnginesDiffer, match="observation differs"):
        differential.compare_episode(CAGE2, Settings("pushing"), 0, lambda *_: 0)


@pytest.mark.parametrize("red", ["b_line", "meander"])
def test_a_script_s_moves_are_valid_for_a_free_red(red):
    """Against a sleeping blue, and with every exploit tried until it works, since the draws differ."""
    scripted, free = make(red=red), parallel_env(steps=400)
    scripted.reset(seed=1), free.reset(seed=1)
    for _ in range(60):
        scripted.step(0)
        action = scripted.truth().red_action
        for _ in range(5):
            observations, *_, infos = step(free, "sleep", action)
            assert free.project(observations["red"], "red").outcome != "invalid"
            if infos["red"]["succeeded"]:
                break
    assert free.truth().hosts["op_server0"].service_stopped


@pytest.mark.parametrize("engine", ENGINES)
def test_games_that_differ_in_what_red_cannot_know_look_the_same_to_it(engine):
    def with_real_ftp(_, hosts):
        hosts["user2"]["image"]["name"] = "with_ftp"
        hosts["user2"]["image"]["processes"].append({"pid": 9, "user": "root", "ports": [21], "kind": "ftp"})

    reds = ["sweep user", "scan user1", "exploit user1", "escalate user1", "scan user2", "sleep", "scan enterprise1"]
    blues = ["decoy_femitter user2", "analyse user1", "decoy_apache enterprise0", "monitor", "restore user1"]
    quiet, busy = parallel_env(edited(with_real_ftp), engine=engine), parallel_env(green=True, engine=engine)
    quiet.reset(seed=0), busy.reset(seed=1)
    for at, red in enumerate(reds):
        seen = step(quiet, "sleep", red)[0]["red"]
        assert np.array_equal(seen, step(busy, blues[min(at, 4)], red)[0]["red"])
    view = quiet.project(seen, "red")
    assert 21 in view.hosts["user2"].ports and view.hosts["user1"].access == "privileged"
    assert [env.truth().hosts["user1"].red_access for env in (quiet, busy)] == ["privileged", "none"]
    found_out = busy.project(step(busy, "sleep", "escalate user1")[0]["red"], "red")
    assert (found_out.outcome, found_out.hosts["user1"].access) == ("failed", "none")


def test_impact_without_privileges_draws_as_cyborg_does():
    moves = ["sweep user", "scan user3", *["exploit user3"] * 3, "impact user3"]
    for seed in range(200):
        env = parallel_env()
        env.reset(seed=seed)
        for move in moves:
            step(env, "sleep", move)
        if env.truth().hosts["user3"].red_access == "user":
            break
    script = iter(moves)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(differential.ATTACKERS, "script", lambda game, *_: game.red_action_index(next(script)))
        differential.compare_episode(CAGE2, Settings("script", len(moves)), seed, lambda *_: 0)
    assert seed < 199
