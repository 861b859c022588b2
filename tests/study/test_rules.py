"""Studies of a network file, of the repaired rules and of the sensors' rates and the costs."""

import base64
import re

import gymnasium as gym
import pytest

import aces_gym
from aces_gym import InputError
from aces_gym.agents import Policy, load_agent
from aces_gym.scenario.settings import SETTINGS
from aces_gym.study import ResultFolder, experiment_request, read_experiment, run_study, verify_folder
from tests.study.support import command, rows_of
from tests.support import DEAD_END, ENV, ROOT

PLANT = (ROOT / "examples/plant.yaml").read_text().replace("network: plant", "network: Water <b>works")
PLANT = PLANT.replace("count: 8", "count: 2")  # raes is slow to plan hosts
TOLD = """
class Told:
    def __init__(self, game, rng):
        rules = game.rulebook
        self.counters = {"repaired": int(rules.is_repaired), "missed": round(rules.miss_rate * 1e5)}
        self.restore = game.action_index("restore erp")

    def act(self, observation):
        return self.restore if observation.any() else 0
"""
CHANGED = "false_alarm_rate: 0.1\nrestore_steps: 2\nrestore_cost: 2.5\ndecoy_cost: 1\n"
GAME = "scenario: plant.yaml\nepisodes: 1\nsteps: 8\n" + CHANGED


def written(folder, text, plant=PLANT):
    (folder / "plant.yaml").write_text(plant)
    (folder / "told.py").write_text(TOLD)
    (folder / "study.yaml").write_text(text)
    return folder / "study.yaml"


def comparable(rows):
    return sorted((row | {"plan_entry_id": None} for row in rows), key=lambda row: row["episode_id"])


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The folder of a study that names no attacker, and what the run printed."""
    folder = tmp_path_factory.mktemp("sweep")
    file = written(folder, GAME + "agent: [triage, 'told.py:Told']\nmiss_rate: [0, 0.00001, 50%]\n")
    result = command("run", file, "--out", folder / "out", "--check", 1)
    assert result.exit_code == 0
    return folder / "out", result.stdout


def test_rows_have_the_files_settings_and_equal_a_plain_loop(sweep):
    rows = [row for row in rows_of(sweep[0]) if row["agent"] == "triage"]
    assert {(row["red"], row["rules"], row["restore_cost"]) for row in rows} == {("pathfinder", "repaired", 2.5)}
    assert {row["miss_rate"] for row in rows} == {0, 0.00001, 0.5}
    for row in rows:
        env = gym.make(ENV, scenario=sweep[0].parent / "plant.yaml", **{name: row[name] for name in SETTINGS})
        observation, policy = env.reset(seed=row["seed"])[0], Policy(load_agent("triage"), env.unwrapped.game)
        policy.begin([0])
        for action in row["actions"]:
            assert policy.choose(observation) == action
            observation = env.step(action)[0]
        assert env.unwrapped.score.total == row["score"]


def test_a_users_agent_is_told_its_cells_rulebook(sweep):
    rows = (row for row in rows_of(sweep[0]) if row["agent"] != "triage")
    told = {row["miss_rate"]: dict(row["counters"]) for row in rows}
    assert told == {rate: {"repaired": 1, "missed": missed} for rate, missed in ((0, 0), (1e-5, 1), (0.5, 50_000))}


def test_from_plan_plays_each_cells_game(sweep):
    env, rows = aces_gym.from_plan(sweep[0]), {row["episode_id"]: row for row in rows_of(sweep[0])}
    while env.remaining:
        row = rows[env.reset()[1]["aces"]["episode_id"]]
        assert env.unwrapped.game.rulebook.miss_rate == row["miss_rate"]
        assert sum(env.step(action)[1] for action in row["actions"]) == pytest.approx(row["score"])


def test_the_report_names_the_game_and_draws_the_sweep(sweep):
    page = (sweep[0] / "report.html").read_text()
    warning = "This is not the game of CAGE Challenge 2: the study has the network Water {}works, the repaired rules, "
    assert sweep[1].startswith(warning.format("<b>") + "miss_rate 0 to 0.5, ")
    assert warning.format("&lt;b&gt;") in page.partition("<h2>")[0]
    assert "Water <b>" not in page
    assert "CardiffUni" not in page
    (chart,) = re.findall(r'score against (\w+)" src="data:image/svg\+xml;base64,([^"]*)', page)
    assert chart[0] == "miss_rate"
    assert ">triage</text>" in base64.b64decode(chart[1]).decode()
    assert verify_folder(sweep[0], check=0).problems == []


@pytest.mark.slow
def test_aces_gives_the_same_rows_on_a_network_file(sweep, tmp_path):
    file = written(tmp_path, GAME + "agent: 'told.py:Told'\nmiss_rate: 1e-5\n")
    assert run_study(file, tmp_path / "out", via="aces", check=0).ok
    direct = [row for row in rows_of(sweep[0]) if row["agent"] != "triage" and row["miss_rate"] == 1e-5]
    assert comparable(rows_of(tmp_path / "out")) == comparable(direct)


@pytest.mark.slow
def test_a_plan_that_holds_its_network_carries_whole_and_small_numbers(tmp_path):
    text = "agent: react-restore\nepisodes: 1\nsteps: 3\nscenario: plant.yaml\nred: meander\n"
    file = written(tmp_path, text + "miss_rate: 1e-5\ndecoy_cost: 1\nfalse_alarm_rate: 1\nrestore_cost: 2.5\n")
    for via in ("env", "aces"):
        assert run_study(file, tmp_path / via, via=via, check=0).ok
    assert rows_of(tmp_path / "aces") == rows_of(tmp_path / "env")
    assert rows_of(tmp_path / "aces")[0]["action_cost"] == -2.5 * 2
    assert verify_folder(tmp_path / "env", check=0).problems == []


def test_settings_at_their_defaults_leave_a_released_plan_as_it_was(tmp_path):
    text = "episodes: 4\nblock: 2\nsteps: 5\nagent: random\nmiss_rate: 0\nrestore_cost: 1.0\n"
    assert run_study(written(tmp_path, text), tmp_path / "out", check=0).ok
    released = ROOT / "tests/study/format-2-unfinished"
    assert (tmp_path / "out/plan.json").read_bytes() == (released / "plan.json").read_bytes()
    assert ResultFolder(tmp_path / "out").inputs == ResultFolder(released).inputs
    assert rows_of(released)[0] in rows_of(tmp_path / "out")
    assert "not the game" not in (tmp_path / "out/report.html").read_text()


def test_each_listed_file_keeps_its_attacker_and_a_shared_name_gets_its_path(tmp_path):
    (tmp_path / "other.yaml").write_text(PLANT.replace("count: 2", "count: 3") + "red: random\n")
    inputs = read_experiment(written(tmp_path, "agent: sleep\nscenario: [plant.yaml, other.yaml, cage2]")).inputs
    assert {one.title: (one.settings["red"], one.settings["rules"]) for one in inputs.networks} == {
        "Water <b>works (plant.yaml)": ("pathfinder", "repaired"),
        "Water <b>works (other.yaml)": ("random", "repaired"),
        "cage2": ("b_line", "release"),
    }


def test_a_network_file_never_names_code(tmp_path):
    with pytest.raises(InputError, match="there is no attacker"):
        read_experiment(written(tmp_path, "agent: sleep\nscenario: plant.yaml", PLANT + "red: told.py:Told\n"))


def test_a_plan_with_more_settings_has_room_for_fewer_cells(tmp_path):
    text = f"agent: sleep\nsteps: {list(range(1, 31))}\nred_delay: {list(range(30))}\n{CHANGED}"
    with pytest.raises(InputError, match="900 cells, and with these settings the limit is 714"):
        experiment_request(written(tmp_path, text))


def test_hosts_out_of_reach_are_named_before_play_and_in_the_report(tmp_path):
    file = written(tmp_path, "agent: sleep\nscenario: plant.yaml\nrules: release\nepisodes: 1\nsteps: 2")
    result = command("run", file, "--out", tmp_path / "out", "--check", 0)
    for text in (result.stderr, (tmp_path / "out/report.html").read_text()):
        assert "release rules: red can never reach scada (the target)" in text


def test_a_script_that_cannot_play_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/scenario.json").write_text(DEAD_END.model_dump_json())
    with pytest.raises(InputError, match=r"b_line can't play scenario\.json: it lacks the target among"):
        run_study(written(tmp_path, "agent: sleep\nscenario: inputs/scenario.json"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_an_attack_leaves_out_such_a_script_and_takes_the_settings(tmp_path):
    pytest.importorskip("torch")
    from aces_gym.study.attack import attack

    written(
        tmp_path, "", PLANT.replace("reveals: servers", "reveals: mail").replace("medium}", "medium, reveals: erp}")
    )
    budget = {"steps": 1, "attackers": 1, "episodes": 1, "episode_steps": 4, "check": 0}
    found = attack("sleep", tmp_path / "out", scenario=str(tmp_path / "plant.yaml"), miss_rate=0.25, **budget)
    assert any(line.startswith("b_line is left out: on Water <b>works it lacks") for line in found.findings)
    rows = rows_of(tmp_path / "out/study")
    others = {row["red"] for row in rows if not row["red"].startswith("siege-")}
    assert others == {"meander", "pathfinder", "attacker-1", "attacker-1-sampled"}
    assert "siege-scada" in {row["red"] for row in rows}
    assert {(row["rules"], row["miss_rate"]) for row in rows} == {("repaired", 0.25)}
