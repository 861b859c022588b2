"""The texts and pictures tell the game that is played."""

import gymnasium as gym
import numpy as np
import pytest

from aces_gym import load_scenario
from aces_gym.envs import Game
from aces_gym.envs.episode import SlowRestore
from aces_gym.envs.render import draw_network, render
from aces_gym.envs.text import TextEnv, briefing
from aces_gym.scenario import CAGE2, Rulebook, Settings
from tests.support import ENV, ROOT, edited
from tests.views.test_render import LONG, SCENARIOS, loud, plain, quiet, rows

PLANT = load_scenario(ROOT / "examples/plant.yaml")
CHANGES = [
    {"miss_rate": 0.1},
    {"false_alarm_rate": 0.005},
    {"restore_steps": 3},
    {"restore_cost": 0.0},
    {"decoy_cost": 0.2},
]


def under(scenario, **settings):
    return quiet(scenario)._replace(settings=Settings(**settings))


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"rules": "repaired"}, "It can send from every subnet in which it has access to a host"),
        ({"rules": "repaired"}, "Subnet operational (closed to user):"),
        ({"rules": "repaired"}, "decoy_vsftpd <host>: start a decoy on port 21."),
        ({"miss_rate": 0.1}, "a 10% chance of not being shown"),
        ({"false_alarm_rate": 0.005}, "a 0.5% chance of a false alarm"),
        ({"restore_steps": 3}, "It takes 3 steps"),
        ({"restore_cost": 2.5}, "deletes its decoys; loses 2.5."),
        ({"decoy_cost": 0.2}, "on port 443; loses 0.2"),
    ],
)
def test_the_briefing_tells_each_rule_only_when_it_holds(change, told):
    assert told in briefing(Game(CAGE2, rulebook=Rulebook(**change)))
    assert told not in briefing(Game(CAGE2))


def test_the_briefing_has_a_files_values_and_ports():
    text = TextEnv(gym.make(ENV, scenario=PLANT)).briefing
    assert "loss 2.5" in text and "on ports 22, 80 to 443" in text and "It can send from every subnet" in text


def test_the_text_env_follows_each_episodes_rulebook():
    env, costs = TextEnv(gym.make(ENV, red="sleep", mixture={"restore_cost": [0.5, 2]})), set()
    for seed in range(8):
        env.reset(seed=seed)
        costs.add(cost := -env.step("restore user1")[1])
        assert f"deletes its decoys; loses {cost:g}." in env.briefing
    assert costs == {0.5, 2}


def test_a_model_is_told_which_actions_a_restore_swallows():
    env = TextEnv(gym.make(ENV, red="sleep", restore_steps=3))
    env.reset(seed=0)
    replies = ["restore user1", "restore user2", "gibberish", "restore user3"]
    prompts, rewards, *_ = zip(*map(env.step, replies), strict=True)
    assert rewards == (-1, 0, 0, -1)
    assert "The restore of user1 is under way, so your next 2 actions will be ignored" in prompts[0]
    assert "restore user2, was ignored" in prompts[1] and "your next action will" in prompts[1]
    assert "could not be read" in prompts[2] and "The restore of user1 is done" in prompts[2]
    assert prompts[3].startswith("You played: restore user3. The restore of user3 is under way")
    env.reset()
    assert env.step("sleep")[0].startswith("You played: sleep.\n")


def test_firewalls_show_as_they_act():
    def shown(scenario, rules):
        text = plain(under(scenario, rules=rules))
        return [" ".join(rows(text, subnet.name)[0][1]) for subnet in scenario.subnets]

    assert shown(PLANT, "repaired") == ["", "from office", "from servers: ports 22, 80-443"]
    assert shown(PLANT, "release") == ["", "", "closed"]
    assert shown(CAGE2, "repaired") == ["", "from enterprise", ""]
    filtered = edited(lambda draft, _: draft["subnets"][0].update(filters=[{"source": "user", "ranges": [[22, 22]]}]))
    assert shown(filtered, "release") == ["port 22", "guarded", ""]


def test_a_host_that_red_can_never_reach_is_marked():
    assert rows(plain(under(PLANT, rules="release")), "scada")[0][1] == ["cut", "off", "target"]
    assert rows(plain(under(PLANT, rules="repaired")), "scada")[0][1] == ["clean", "target"]
    assert "cut off" not in plain(quiet(CAGE2))


def test_each_setting_shows_in_every_form():
    frames = [under(CAGE2, **change) for change in ({}, {"rules": "repaired"}, *CHANGES)]
    assert len({render(frame, "rgb_array").tobytes() for frame in frames}) == len(frames)
    assert len({draw_network(CAGE2, frame.settings.rulebook).tobytes() for frame in frames}) == len(frames)
    for change in CHANGES:
        ((name, value),) = change.items()
        assert f"{name} {value:g}" in plain(under(CAGE2, **change))


def test_a_files_map_has_the_files_rules():
    assert np.array_equal(draw_network(PLANT), draw_network(PLANT, Rulebook("repaired")))


@pytest.mark.parametrize("engine", ["fast", "cyborg"])
def test_a_restore_under_way_takes_the_place_of_the_ignored_action(engine):
    env = gym.make(ENV, engine=engine, restore_steps=3, render_mode="ansi").unwrapped
    env.reset(seed=0)
    env.step(env.game.action_index("restore user1"))
    assert "restore user1 (1 of 3)" in env.render()
    env.step(env.game.action_index("analyse user2"))
    assert "restore user1 (2 of 3), analyse ignored" in env.render()
    env.step(env.game.action_index("remove user2"))
    assert "restore user1 (3 of 3), remove ignored" in env.render()
    env.step(env.game.action_index("analyse user2"))
    assert "restore user1" not in env.render()
    last = under(CAGE2, restore_steps=3)._replace(blue_action="analyse user2", restore=SlowRestore("user1", 3))
    assert [rows(plain(last), name)[0][2] for name in ("user1", "user2")] == [["<blue"], []]


def test_the_longest_texts_change_no_frames_size():
    draft = SCENARIOS["odd"].model_dump()
    draft["subnets"][0]["filters"] = [{"source": "both", "ranges": [(port, port) for port in range(22, 200, 2)]}]
    scenario = type(CAGE2).model_validate(draft)
    settings = Settings("meander", 16_000, True, "repaired", 16_000, 0.123456789, 0.123456789, 16_000, 999.9, 999.9)
    busy = loud(scenario)._replace(settings=settings, restore=SlowRestore(LONG + "1", 16_000))
    frames = under(scenario, rules="repaired"), busy
    assert len({(text.count("\n"), len(line)) for text in map(plain, frames) for line in text.splitlines()}) == 1
    pictures = [render(frame, "rgb_array") for frame in frames]
    assert pictures[0].shape == pictures[1].shape
    assert all((picture[:, -8:] == 255).all() for picture in (*pictures, draw_network(scenario, settings.rulebook)))
