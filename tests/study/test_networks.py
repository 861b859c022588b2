"""Studies over several networks: files, suites and families."""

import base64
import csv
import html
import json
import re
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import rfc8785
from raes_contracts.admitted_trial_plan_ingress import parse_admitted_trial_plan_json
from raes_processor.trial_compiler import compile_admitted_trial_plan
from scipy import stats

import aces_gym
from aces_compiler import read_trials
from aces_gym import InputError
from aces_gym.agents import load_agent
from aces_gym.backend import write_sdl
from aces_gym.backend.sdl.source import Source
from aces_gym.envs import Cage2Env
from aces_gym.scenario import CAGE2, Settings
from aces_gym.study import ResultFolder, experiment_requests, merge_folders, read_experiment, run_study, verify_folder
from aces_gym.study.planning import load_request
from tests.study.support import command, write_experiment
from tests.support import ROOT

pytestmark = pytest.mark.slow

FAMILY = ROOT / "examples" / "cage2-family.sdl.yaml"
SAMPLED = (
    "seed: 2\nepisodes: 1\nsteps: 8\nagent: random\nred: [b_line, meander]\nscenario: {family: f.yaml, sample: 2}\n"
)
DICE = """\
class Dice:
    def __init__(self, game, rng):
        self.game, self.rng = game, rng

    def act(self, observation):
        return self.rng.integers(len(self.game.actions))
"""
MIXED = """\
episodes: 4
steps: 20
agent: [react-restore, dice.py:Dice]
red: [b_line, meander]
scenario: [cage2, suite:test/3, suite:test/4]
"""


def rows_of(folder, *dropped):
    table = pq.read_table(folder / "episodes").drop_columns(list(dropped))
    return table.sort_by([(name, "ascending") for name in ("agent", "scenario", "red", "episode")]).to_pylist()


def experiment(folder, text):
    shutil.copy(FAMILY, folder / "f.yaml")
    (folder / "dice.py").write_text(DICE)
    return write_experiment(folder, text)


def with_settings(path, scenario, **settings):
    path.write_text(write_sdl(Source(scenario, Settings(**settings))))


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    root = tmp_path_factory.mktemp("sampled")
    for via in ("env", "aces"):
        assert run_study(experiment(root, SAMPLED), root / via, via=via, check=0).ok
    return root


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    root = tmp_path_factory.mktemp("mixed")
    assert run_study(experiment(root, MIXED), root / "out", check=2).ok
    return root / "out"


def test_a_sampled_family_has_equal_rows_on_both_routes_and_verifies(sampled):
    rows = rows_of(sampled / "env")
    assert rows == rows_of(sampled / "aces")
    assert len({row["scenario"] for row in rows}) == 2
    assert len({(row["scenario"], row["red"]) for row in rows}) == len(rows) == 4
    assert verify_folder(sampled / "aces", check=1).problems == []
    runs = [json.loads(path.read_bytes()) for path in (sampled / "aces" / "runs").glob("*/run.json")]
    assert len({run["scenario_snapshot_ref"]["ref_digest"] for run in runs}) == 4


def test_a_familys_plan_has_each_choice_and_the_reference_compilers_bytes(sampled):
    content, request = (sampled / "env" / "plan.json").read_bytes(), load_request(sampled / "env/inputs/request.json")
    assert content == rfc8785.dumps(compile_admitted_trial_plan(request).plan.model_dump(mode="json"))
    assert len(parse_admitted_trial_plan_json(content).entries) == 4
    with (sampled / "env" / "plan.json").open("rb") as file:
        planned = {trial.entry_id: trial.values for trial in read_trials(file)}
    folder = ResultFolder(sampled / "env")
    for trial in folder.trials:
        values, hosts = planned[trial.entry_id], {one.name: one for one in folder.scenario(trial.scenario_digest).hosts}
        assert ("user2" in hosts) == (values["user2"] == "present")
        assert hosts["user4"].image.name == values["user4_image"]
        assert hosts["enterprise1"].confidentiality == values["enterprise1_value"]


@pytest.mark.parametrize(
    ("pattern", "old", "new", "problem"),
    [
        ("inputs/networks/*.json", '"high"', '"low"', "this is not the scenario that"),
        ("inputs/families/*.json", '"high"', '"low"', "differs from its checksum"),
        ("inputs/study.json", '"op_host2_count": ', '"op_host2_count": 1', "another choice"),
    ],
)
def test_an_edited_network_family_or_choice_is_noticed(sampled, tmp_path, pattern, old, new, problem):
    for path in shutil.copytree(sampled / "env", tmp_path / "copy").glob(pattern):
        path.write_text(path.read_text().replace(old, new))
    assert problem in verify_folder(tmp_path / "copy", check=0).problems[0]


def test_a_sample_is_unaffected_by_what_else_is_listed(sampled, tmp_path):
    text = SAMPLED.replace("{family: f.yaml, sample: 2}", "[suite:test/0, {family: f.yaml, sample: 3}]")
    chosen = set(read_experiment(experiment(tmp_path, text)).scenarios)
    assert len(chosen) == 4
    assert chosen > set(ResultFolder(sampled / "env").inputs.digests)


def test_a_network_has_the_rows_that_it_has_alone(mixed, tmp_path):
    alone = experiment(tmp_path, MIXED.replace("[cage2, suite:test/3, suite:test/4]", "suite:test/4"))
    run_study(alone, tmp_path / "out", check=0)
    expected = rows_of(tmp_path / "out", "plan_entry_id")
    assert [row for row in rows_of(mixed, "plan_entry_id") if row["scenario"] == expected[0]["scenario"]] == expected


def test_each_row_is_the_agents_own_play_on_its_network(mixed):
    networks = {"cage2": CAGE2} | {f"sha256:{one.digest}": one for one in aces_gym.load_suite("suite:test")[3:5]}
    rows = [row for row in rows_of(mixed) if row["agent"] == "react-restore"]
    assert {row["scenario"] for row in rows} == networks.keys()
    for row in rows:
        env = Cage2Env(networks[row["scenario"]], red=row["red"], steps=20)
        observation, _ = env.reset(seed=row["seed"])
        agent = load_agent("react-restore").build(env.game, [np.random.default_rng(0)])
        for _ in range(20):
            observation, *_ = env.step(agent.act_batch(observation[None])[0])
        assert env.score.total == row["score"]


def test_the_report_is_across_networks(mixed):
    summary, rows = json.loads((mixed / "summary.json").read_bytes()), rows_of(mixed)
    stakes = {row["scenario"]: float(row["stake"]) for row in csv.DictReader((mixed / "tables/networks.csv").open())}
    assert stakes["cage2"] == pytest.approx(20 * (4 * 1 + 8 * 0.1 + 10))
    totals = {}
    for total in summary["totals"]:
        own = [row for row in rows if row["agent"] == total["agent"]]
        sums = totals[total["agent"]] = [sum(r["score"] for r in own if r["scenario"] == name) / 4 for name in stakes]
        interval = stats.t.interval(0.95, 2, np.mean(sums), stats.sem(sums))
        assert [total["score"][key] for key in ("n", "ci_low", "ci_high")] == pytest.approx([3, *interval])
        assert sum(total["parts"].values()) == pytest.approx(np.mean(sums))
        shares = -100 * np.array(sums) / [2 * stake for stake in stakes.values()]
        assert summary["networks"]["percent_lost"][total["agent"]]["mean"] == pytest.approx(shares.mean())
        assert summary["networks"]["worst"][total["agent"]][0] == list(stakes)[shares.argmax()]
    pair = summary["paired"][0]
    assert pair["score"]["std"] == pytest.approx(np.subtract(totals[pair["agent"]], totals[pair["other"]]).std(ddof=1))
    pictures = re.findall('data:image/png;base64,([^"]+)', (mixed / "report.html").read_text())
    assert len({base64.b64decode(picture) for picture in pictures}) == 3 + 2  # the networks, and each agent's loss
    assert verify_folder(mixed, check=0).problems == []


def test_the_reports_experiment_gives_the_same_study(mixed):
    (text,) = re.findall("<pre>(name: .*?)</pre>", (mixed / "report.html").read_text(), re.DOTALL)
    again = mixed.with_name("again.yaml")
    again.write_text(html.unescape(text).replace("DIR", "out"))
    assert read_experiment(again).inputs == ResultFolder(mixed).inputs


def test_from_plan_walks_every_network_with_one_space(mixed):
    env, rows = aces_gym.from_plan(mixed), {row["episode_id"]: row for row in rows_of(mixed)}
    space, met = env.observation_space, []
    while env.remaining:
        observation, info = env.reset()
        assert observation in space
        met.append((rows[info["aces"]["episode_id"]], env.unwrapped.episode.scenario))
    assert len(met) == len(rows)
    assert all(row["scenario"] in ("cage2", f"sha256:{digest}") for row, digest in met)
    assert len({digest for _, digest in met}) == 3


def test_a_replay_shows_the_episodes_own_network(mixed):
    row = next(row for row in rows_of(mixed) if row["scenario"] != "cage2")
    network = ResultFolder(mixed).scenario(row["scenario"].removeprefix("sha256:"))
    shown = command("replay", mixed, row["episode_id"]).output
    assert all(name in shown for name in network.host_names)


def test_a_folder_of_other_networks_is_refused_by_their_names(mixed):
    other = mixed.with_name("other.yaml")
    other.write_text(MIXED.replace("suite:test/4", "suite:test/5"))
    with pytest.raises(InputError, match=r"suite:test/5 is new.*\n.*suite:test/4 is gone"):
        run_study(other, mixed)


def test_own_settings_apply_unless_given_and_equal_games_play_once(tmp_path):
    with_settings(tmp_path / "a.yaml", CAGE2, red="meander", steps=5)
    with_settings(tmp_path / "b.yaml", aces_gym.generate_scenario(1, 9), steps=7)
    listed = "episodes: 2\nagent: sleep\nscenario: [a.yaml, b.yaml, cage2]\n"

    def games(text):
        inputs = read_experiment(experiment(tmp_path, listed + text)).inputs
        return sorted(
            (one.digest == CAGE2.digest, g.red, g.steps) for one in inputs.networks for g in inputs.games_of(one)
        )

    assert games("steps: 9\nred: sleep") == [(False, "sleep", 9), (True, "sleep", 9)]
    assert games("") == [(False, "b_line", 7), (True, "b_line", 100), (True, "meander", 5)]
    summary = run_study(tmp_path / "experiment.yaml", tmp_path / "out", check=0).summary
    total, scores = summary.totals[0].score, [row["score"] for row in rows_of(tmp_path / "out")]
    assert (total.n, total.mean, total.ci_low) == (2, pytest.approx(sum(scores) / 2), None)
    (tmp_path / "again.yaml").write_text("episodes: 2\nagent: sleep\nscenario: out/inputs/study.json")
    assert read_experiment(tmp_path / "again.yaml").inputs == summary.inputs


def test_a_total_over_networks_with_different_games_is_the_sum_of_its_rows_and_clustered(tmp_path):
    games = [(0, "b_line"), (1, "b_line"), (2, "b_line"), (1, "meander"), (2, "meander"), (3, "meander")]
    for number, (seed, red) in enumerate(games):
        with_settings(tmp_path / f"{number}.yaml", aces_gym.generate_scenario(seed, 6), red=red, steps=20)
    text = f"episodes: 1\nagent: random\nscenario: {[f'{number}.yaml' for number in range(6)]}"
    total = run_study(experiment(tmp_path, text), tmp_path / "out", check=0).summary.totals[0].score
    rows = rows_of(tmp_path / "out")
    means = {red: np.mean([row["score"] for row in rows if row["red"] == red]) for red in ("b_line", "meander")}
    errors = [
        sum(row["score"] - means[row["red"]] for row in rows if row["scenario"] == name) / 3
        for name in {row["scenario"] for row in rows}
    ]
    margin = stats.t.ppf(0.975, 3) * np.sqrt(4 / 3 * np.square(errors).sum())
    assert [total.n, total.mean, total.margin] == pytest.approx([4, sum(means.values()), margin])
    assert total.iqm is None


def test_many_networks_take_several_plans_which_shards_and_merge_keep(tmp_path):
    listed = ", ".join(f"suite:test/{index}" for index in range(66))
    file = experiment(tmp_path, f"episodes: 1\nsteps: 3\nagent: sleep\nscenario: [{listed}]")
    assert run_study(file, tmp_path / "1", shard=(1, 2), check=0).played == 33
    shutil.copytree(tmp_path / "1", tmp_path / "2", ignore=shutil.ignore_patterns("episodes"))
    run_study(file, tmp_path / "2", shard=(2, 2), check=0)
    assert merge_folders([tmp_path / "1", tmp_path / "2"], tmp_path / "out", check=0).summary.missing == 0
    assert len({row["scenario"] for row in rows_of(tmp_path / "out")}) == 66
    assert command("compile", file, "--out", tmp_path / "out" / "plan.json", "--check").output.count("is the plan") == 2
    (tmp_path / "out" / "plan-2.json").write_bytes((tmp_path / "out" / "plan.json").read_bytes())
    assert "plan-2.json: this is the plan of another study" in verify_folder(tmp_path / "out").problems[0]


def test_a_family_with_more_points_than_a_level_can_bind_still_has_them_all_in_its_plans(tmp_path):
    names = [f"p{number}" for number in range(40)]
    points = "".join(
        f"  {name}: {{kind: parameter, target: {{variable: {name}}}, domain: {{kind: enum, values: [0, 1]}}}}\n"
        for name in [*names, "seed"]
    )
    variables = "".join(f"  {name}: {{type: integer}}\n" for name in [*names, "seed"])
    file = experiment(tmp_path, "agent: sleep\nscenario: {family: f.yaml, sample: 3}")
    text = FAMILY.read_text().replace("\nvariation_points:\n", f"\nvariation_points:\n{points}")
    (tmp_path / "f.yaml").write_text(text.replace("\nvariables:\n", f"\nvariables:\n{variables}"))
    requests = experiment_requests(file)
    assert len(requests) > 1
    assert all(request.family.variation_points.keys() > {*names, "family-seed", "user2"} for request in requests)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agent: guardian\nscenario: [cage2, suite:test/1]", "agent guardian: on suite:test/1: "),
        ("agent: sleep\nscenario: [cage2, suite:tset]", "suite:test"),
        ("agent: sleep\nscenario: {famly: f.yaml}", "did you mean .?family"),
        ("agent: sleep\nscenario: {sample: 3}", "the key 'family' is missing"),
        ("agent: sleep\nscenario: {family: f.yaml, sample: 25}", "24"),
        ("agent: sleep\nscenario: suite:test\nepisodes: 200000", "100 cells of 200,000 episodes are more than"),
        ("agent: sleep\nscenario: suite:test\nepisodes: 1000\nblock: 1", "a study has at most 30,000 trials; .* to 4"),
        (
            f"agent: sleep\nscenario: suite:test\nsteps: {list(range(1, 21))}\nred_delay: {list(range(20))}",
            "100 networks of 400 cells are more than the limit of 30,000 cells",
        ),
    ],
)
def test_what_cant_be_played_is_refused_before_anything_is_written(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        run_study(experiment(tmp_path, text), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_agent_of_the_challenge_is_told_each_networks_actions(tmp_path):
    (tmp_path / "last.py").write_text(
        "class Last:\n    def get_action(self, observation, action_space):\n        return action_space - 1\n"
    )
    file = experiment(tmp_path, "episodes: 2\nsteps: 2\nagent: last.py:Last\nscenario: [cage2, suite:test/3]")
    assert run_study(file, tmp_path / "out", check=0).ok
    other = len(Cage2Env(aces_gym.load_scenario("suite:test/3")).game.actions)
    assert [row["actions"] for row in rows_of(tmp_path / "out")] == [[144] * 2] * 2 + [[other - 1] * 2] * 2
