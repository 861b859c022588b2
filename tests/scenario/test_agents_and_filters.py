"""What a CybORG file says of its agents and of single ports."""

import random

import pytest

from aces_gym import InputError, load_scenario
from aces_gym.backend.sources import read_source
from aces_gym.engines.cyborg.official import ChallengeWrapper, CybORG
from aces_gym.envs.render.scene import firewall
from aces_gym.envs.text.instructions import briefing
from aces_gym.scenario import PortFilter
from tests.scenario.test_reader import OWN_IMAGES, changed, with_images, write
from tests.scenario.test_writer import convert
from tests.study.support import command, rows_of
from tests.support import ENGINES, make, make_vec, plain_cyborg_episode, play, random_actions, small_document

ACTIONS = [0] * 15 + random_actions(15, choices=44)


def with_agents(document, red="RedMeanderAgent", green="GreenAgent"):
    document["Agents"]["Red"]["agent_type"], document["Agents"]["Green"]["agent_type"] = red, green
    return document


def filtered(*ranges, subnet="Servers", source="Office"):
    rules = [{"Type": "Custom TCP", "Protocol": "TCP", "PortRange": ports} for ports in ranges]
    return changed(f"Subnets/{subnet}/NACLs/{source}", {"in": rules, "out": "all"})


def episode(**keywords):
    env = make(**keywords)
    env.reset(seed=5)
    return play(env, ACTIONS)


@pytest.mark.parametrize(("red", "green"), [("RedMeanderAgent", "SleepAgent"), ("B_lineAgent", "GreenAgent")])
def test_the_agents_of_a_file_play_as_in_plain_cyborg(tmp_path, red, green):
    document = with_agents(small_document(), red, green)
    path = write(tmp_path, document, OWN_IMAGES)
    expected = plain_cyborg_episode(with_images(document), None, 5, ACTIONS)
    assert [episode(scenario=path, engine=engine) for engine in ENGINES] == [expected] * 2
    batch = make_vec(1, scenario=path)
    batch.reset(seed=5)
    assert [batch.step([action])[1][0] for action in ACTIONS] == [reward for _, reward in expected]
    assert episode(scenario=path, red="b_line", green=False) == episode(scenario=load_scenario(path)) != expected


def test_a_programs_own_cyborg_plays_the_agents_of_its_file(tmp_path):
    path = write(tmp_path, with_agents(small_document()), OWN_IMAGES)
    env = ChallengeWrapper("Blue", CybORG(path, "sim"))
    random.seed(5)
    env.reset()
    assert [env.step(action)[1] for action in ACTIONS] == [reward for _, reward in episode(scenario=path)]


def test_an_attacker_that_is_no_script_must_be_given(tmp_path):
    path = write(tmp_path, with_agents(small_document(), "guardian", "SleepAgent"))
    with pytest.raises(InputError, match="'guardian', and no built-in attacker; give an attacker as red"):
        make(scenario=path)
    assert episode(scenario=path, red="meander") == episode(scenario=load_scenario(path), red="meander")


@pytest.mark.parametrize(
    "document",
    [
        filtered([22, 23]),
        filtered([23, 81], [70, 140], [3390, 3391]),
        filtered([80, 3390], source="all"),
        filtered([21, 22], [25, 26], subnet="Office", source="all"),
    ],
)
def test_port_ranges_play_as_in_plain_cyborg_on_both_engines(tmp_path, document):
    path = write(tmp_path, document, OWN_IMAGES)
    expected = plain_cyborg_episode(with_images(document), "meander", 5, ACTIONS)
    assert expected != plain_cyborg_episode(with_images(small_document()), "meander", 5, ACTIONS)
    assert [episode(scenario=path, red="meander", engine=engine) for engine in ENGINES] == [expected] * 2


def test_a_filter_that_red_never_meets_plays_fast(tmp_path):
    document = filtered(22, [80, 90], [90, 91], subnet="Plant", source="Servers")
    scenario = load_scenario(write(tmp_path, document, OWN_IMAGES))
    assert scenario.subnets[2].filters == (PortFilter(source="servers", ranges=[(22, 22), (80, 90)]),)
    expected = plain_cyborg_episode(with_images(document), "meander", 5, ACTIONS)
    assert episode(scenario=scenario, red="meander", engine="fast") == expected


def test_an_empty_range_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"net\.yaml:\d+: .*in.0.PortRange: this opens no port"):
        assert load_scenario(write(tmp_path, filtered([22, 22]))).subnets[1].filters == (PortFilter(source="office"),)


def test_a_filter_is_shown_and_told(tmp_path):
    game = make(scenario=write(tmp_path, filtered([22, 23], [80, 444])), engine="cyborg").game
    assert [firewall(game.scenario, subnet, game.rulebook) for subnet in game.scenario.subnets] == [
        "",
        "ports 22, 80-443",
        "guarded",
    ]
    assert "Subnet servers (open to office only for sweeps and on ports 22, 80 to 443):" in briefing(game)


def test_both_formats_keep_agents_and_filters(tmp_path):
    path = write(tmp_path, with_agents(filtered([22, 23], [32768, 65536])))
    command("convert", path, "--out", tmp_path / "net.sdl.yaml")
    assert "leaves out red" not in convert(tmp_path / "net.sdl.yaml", "--out", tmp_path / "back.yaml").output
    sources = [read_source(tmp_path / name)[:2] for name in ("net.sdl.yaml", "back.yaml")]
    assert sources == [read_source(path)[:2]] * 2


def test_a_study_plays_and_records_the_agents_of_a_file(tmp_path):
    write(tmp_path, with_agents(filtered([22, 23])))
    (tmp_path / "study.yaml").write_text("{scenario: net.yaml, agent: sleep, episodes: 1, steps: 12}")
    assert command("run", tmp_path / "study.yaml", "--out", tmp_path / "out", "--workers", 1).exit_code == 0
    (row,) = rows_of(tmp_path / "out")
    assert (row["red"], row["green"]) == ("meander", True)
