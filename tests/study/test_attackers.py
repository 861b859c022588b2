"""Studies in which red is an agent."""

import html
import json
import re
import shutil

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aces_gym
from aces_gym import InputError
from aces_gym.study import ResultFolder, read_experiment, run_study, verify_folder
from tests.study.support import command, rows_of
from tests.support import ROOT

pytestmark = pytest.mark.slow

STUDY = """\
episodes: 4
steps: 16
agent: [random, react-restore]
red: [b_line, pathfinder, random, {agent: "attacker.py:Greedy", label: Greedy}]
"""
OWN = """\
import numpy as np

RNG, SHARED = np.random.default_rng(0), []


class Dice:
    def __init__(self, game, rng):
        self.game, self.counters = game, {"others": len(SHARED), "draw": int(rng.integers(1 << 60))}
        SHARED.append(self)

    def act(self, observation):
        return RNG.integers(56)


class Broken:
    def __init__(self, game, rngs):
        self.doomed = [rng.random() < 0.5 for rng in rngs]

    def act_batch(self, observations):
        return [56 * doomed for doomed in self.doomed]
"""


def experiment(folder, text):
    shutil.copy(ROOT / "examples" / "agents" / "attacker.py", folder)
    (folder / "own.py").write_text(OWN)
    (folder / "study.yaml").write_text(text)
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("attackers")
    assert run_study(experiment(root, STUDY), root / "out", check=8).ok
    return root / "out"


def test_each_row_is_the_envs_episode_against_that_attacker(out):
    agents = {"Greedy": f"{out.parent / 'attacker.py'}:Greedy"}
    for row in rows_of(out):
        env = gym.make("aces_gym/Cage2-v0", red=agents.get(row["red"], row["red"]), steps=16).unwrapped
        env.reset(seed=row["seed"])
        moves = [(env.step(action), env.truth().red_action)[1] for action in row["actions"]]
        assert env.score.total == row["score"]
        assert row["red_actions"] == (None if row["red"] == "b_line" else list(map(env.game.red_action_index, moves)))


def test_defenders_meet_the_same_episodes_and_an_attackers_file_does_not_change_them(out, tmp_path):
    seeds = {
        agent: [row["seed"] for row in rows_of(out) if row["agent"] == agent] for agent in ("random", "react-restore")
    }
    assert seeds["random"] == seeds["react-restore"]
    file = experiment(
        tmp_path, "episodes: 4\nsteps: 16\nagent: random\nred: {agent: 'attacker.py:Greedy', label: Greedy}"
    )
    with (tmp_path / "attacker.py").open("a") as source:
        source.write("# edited\n")
    run_study(file, tmp_path / "out", workers=2, check=0)
    ours, theirs = (
        [row | {"plan_entry_id": ""} for row in rows_of(one) if (row["agent"], row["red"]) == ("random", "Greedy")]
        for one in (out, tmp_path / "out")
    )
    assert ours == theirs
    with pytest.raises(InputError, match=r"attacker Greedy: the file attacker\.py is edited"):
        run_study(experiment(tmp_path, STUDY).parent / "study.yaml", tmp_path / "out")


def test_via_aces_red_is_a_participant_and_the_rows_are_the_same(tmp_path):
    red = "[meander, {agent: 'attacker.py:Greedy', label: '${x} 100%'}]"
    file = experiment(tmp_path, f"episodes: 1\nsteps: 6\nagent: random\nred: {red}\nscenario: suite:test/3")
    for via in ("env", "aces"):
        assert run_study(file, tmp_path / via, via=via, check=0).ok
    assert rows_of(tmp_path / "env") == rows_of(tmp_path / "aces")
    runs = [json.loads(path.read_bytes()) for path in (tmp_path / "aces" / "runs").glob("*/run.json")]
    counts = [len(run["participant_implementation_provenance"]["participant_implementations"]) for run in runs]
    assert sorted(counts) == [1, 2]
    assert verify_folder(tmp_path / "aces", check=0).problems == []


def test_verify_and_replay_need_no_code_and_notice_an_edited_red_action(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    assert verify_folder(copy, check=0).problems == []
    row = next(row for row in rows_of(copy) if row["red"] == "pathfinder" and row["confidentiality"])
    assert f"score {row['score']}" in command("replay", copy, row["episode_id"]).output
    path = copy / "episodes" / f"{row['plan_entry_id']}.parquet"
    table = pq.read_table(path)
    for moves, problem in [([0] * 16, "its seed and actions give"), ([56] * 16, "red's actions"), (None, "as many as")]:
        column = pa.array([moves] * len(table), table["red_actions"].type)
        pq.write_table(table.set_column(table.column_names.index("red_actions"), "red_actions", column), path)
        assert problem in verify_folder(copy, check=0).problems[0]


def test_the_report_has_the_matrix_and_each_defenders_worst_case(out):
    summary, rows = json.loads((out / "summary.json").read_bytes()), rows_of(out)
    for agent, against in summary["attackers"].items():
        means = {
            red: np.mean([row["score"] for row in rows if (row["agent"], row["red"]) == (agent, red)])
            for red in ("Greedy", "b_line", "pathfinder", "random")
        }
        assert {red: total["mean"] for red, total in against["totals"].items()} == pytest.approx(means)
        assert against["worst"] == min(means, key=means.get)
        assert (
            f"| {agent} | {against['worst']} | {min(means.values()):.2f} ±" in (out / "tables/results.md").read_text()
        )
    assert len(summary["attackers"]) == 2


def test_the_reports_experiment_gives_the_same_study(out):
    (text,) = re.findall("<pre>(name: .*?)</pre>", (out / "report.html").read_text(), re.DOTALL)
    out.with_name("again.yaml").write_text(html.unescape(text))
    assert list(read_experiment(out.with_name("again.yaml")).inputs.differences(ResultFolder(out).inputs)) == []


def test_from_plan_needs_the_attackers_that_are_not_built_in(out):
    with pytest.raises(InputError, match=r"attackers=\{'Greedy'"):
        aces_gym.from_plan(out)
    env = aces_gym.from_plan(out, attackers={"Greedy": f"{out.parent / 'attacker.py'}:Greedy"})
    rows = {row["episode_id"]: row for row in rows_of(out)}
    while env.remaining:
        row = rows.pop(env.reset()[1]["aces"]["episode_id"])
        assert sum(env.step(action)[1] for action in row["actions"]) == pytest.approx(row["score"])
    assert not rows


def test_an_attacker_has_draws_and_state_of_its_own_and_a_broken_one_is_named(tmp_path):
    file = experiment(tmp_path, "episodes: 6\nsteps: 5\nagent: own.py:Dice\nred: [own.py:Dice, own.py:Broken]")
    assert not run_study(file, tmp_path / "out", check=0).ok
    dice, broken = (
        [row for row in rows_of(tmp_path / "out") if row["red"] == f"own.py:{n}"] for n in ("Dice", "Broken")
    )
    drawn = np.random.default_rng(0).integers(56, size=(6, 5)).tolist()  # by each side's own copy of the module
    assert [row["actions"] for row in dice] == [row["red_actions"] for row in dice] == drawn
    counters = [dict(row["counters"]) for row in dice]
    assert [(one["others"], one["red.others"]) for one in counters] == [(number, number) for number in range(6)]
    assert len({one[name] for one in counters for name in ("draw", "red.draw")}) == 12
    assert {row["status"] for row in broken} == {"completed", "failed"}
    assert all(row["error"].startswith("attacker own.py:Broken: invalid action") for row in broken if row["error"])
    assert verify_folder(tmp_path / "out", check=0).problems == []


@pytest.mark.parametrize(
    ("red", "cause"),
    [
        ("pathfindr", "did you mean .?pathfinder"),
        ("guardian", "guardian does not play red"),
        ("[pathfinder, pathfinder]", "two agents are called 'pathfinder'"),
        ("{agent: pathfinder, label: meander}", "name the scripts"),
        ("nowhere.py:Mine", "there is no file"),
    ],
)
def test_a_mistake_under_red_is_refused_with_its_cause(tmp_path, red, cause):
    with pytest.raises(InputError, match=cause):
        run_study(experiment(tmp_path, f"agent: sleep\nred: {red}"), tmp_path / "out")
    assert not (tmp_path / "out").exists()
