"""`aces-gym run request.json --agent ...`"""

import json
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
import raes
from raes_contracts.admitted_trial_plan_ingress import parse_admitted_trial_plan_json
from raes_processor.trial_realization import instantiate_admitted_trial_entry

import aces_gym
from aces_gym import InputError
from aces_gym.backend.sdl.families import Family
from aces_gym.study import (
    ResultFolder,
    experiment_request,
    experiment_requests,
    family_request,
    run_study,
    verify_folder,
)
from aces_gym.study.planning import dump_request, load_request
from tests.study.support import command
from tests.support import ROOT

pytestmark = pytest.mark.slow

FAMILY = (ROOT / "examples" / "cage2-family.sdl.yaml").read_text().replace("default: 100}", "default: 6}")
FIXED = {"user2": "absent", "user4_image": "windows_user_host1", "enterprise1_value": "high", "op_host2_count": 1}
LUCK = {
    "control_id": "luck",
    "role": "randomization",
    "executable_binding": {
        "profile_ref": {"ref_kind": "profile", "ref_id": "blake3-xof-v1", "ref_version": "random-stream-profile/v1"},
        "namespace": "test",
        "root_entropy": {"kind": "public-seed", "encoding": "hex-fixed-width", "value": "01" * 32},
    },
}


def run_plan(count, **varying):
    fixed = {
        point: {"kind": "fixed", "output_bound": 1, "outcome": {"kind": "literal", "value": value}}
        for point, value in FIXED.items()
    }
    fixed["user2"]["outcome"] = {"kind": "member", "member_id": "absent"}
    policies = {
        point: policy | {"policy_id": point, "point_ref": point, "purpose": "nuisance-variation"}
        for point, policy in (fixed | varying).items()
    }
    return {"target_run_count": count, "selection_policies": policies}


def sampled(count, point="user2"):
    policy = {"kind": "sample", "algorithm_profile": "uniform-index-v1", "distribution": "uniform"}
    policy |= {"replacement": "with-replacement", "stochastic_control_ref": "luck"}
    policy |= {"sample_count": count, "output_bound": count}
    return run_plan(count, **{point: policy}) | {"stochastic_controls": [LUCK]}


def request_file(folder, plan, text=FAMILY):
    (folder / "family.yaml").write_text(text)
    dump_request(family_request(folder / "family.yaml", plan), folder / "request.json")
    return folder / "request.json"


def rows_of(folder, *dropped):
    table = pq.read_table(folder / "episodes").drop_columns(list(dropped))
    return table.sort_by([("scenario", "ascending"), ("red", "ascending"), ("episode", "ascending")]).to_pylist()


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Three trials draw from two networks, so that one network has two."""
    root = tmp_path_factory.mktemp("request")
    file = request_file(root, sampled(3))
    for via in ("env", "aces"):
        options = ("--agent", "random", "--episodes", 2, "--seed", 5, "--via", via, "--check", 0)
        assert command("run", file, "--out", root / via, *options).exit_code == 0
    return root


def test_both_routes_give_equal_rows_and_verify(played):
    rows = rows_of(played / "env")
    assert rows == rows_of(played / "aces")
    assert sorted(row["episode"] for row in rows) == [0, 0, 1, 1, 2, 3]
    assert verify_folder(played / "aces", check=1).problems == []


def test_a_record_is_of_the_scenario_that_raes_makes_from_the_entry(played):
    plan = parse_admitted_trial_plan_json((played / "aces" / "plan.json").read_bytes())
    run = json.loads(next((played / "aces" / "runs").glob("*/run.json")).read_bytes())
    family, entry = Family(load_request(played / "request.json").family), run["trial_provenance"]["plan_entry_id"]
    scenario = instantiate_admitted_trial_entry(plan=plan, plan_entry_id=entry, family=family.realizable)
    assert run["scenario_snapshot_ref"]["ref_digest"] == raes.canonical_instantiated_sdl_digest(scenario).value


def test_its_rows_are_those_of_an_experiment_on_the_same_networks(played):
    (played / "study.yaml").write_text("seed: 5\nepisodes: 4\nsteps: 6\nagent: random\nscenario: env/inputs/study.json")
    run_study(played / "study.yaml", played / "study", check=0)
    every = rows_of(played / "study", "plan_entry_id")
    assert all(row in every for row in rows_of(played / "env", "plan_entry_id"))


def test_its_networks_keep_their_settings_beside_others(played):
    (played / "more.yaml").write_text("agent: sleep\nscenario: [env/inputs/study.json, suite:test/0]")
    steps = [
        request.family.variation_points["steps"].domain.values for request in experiment_requests(played / "more.yaml")
    ]
    assert sorted(steps) == [[6], [100]]


def test_from_plan_walks_it(played):
    env, walked = aces_gym.from_plan(played / "env"), []
    while env.remaining:
        info = env.reset()[1]
        walked.append((info["aces"]["episode_id"], len(env.unwrapped.game.scenario.hosts)))
    folder = ResultFolder(played / "env")
    trials = sorted(folder.trials, key=lambda trial: trial.index)
    assert walked == [(id_, len(folder.scenario(t.scenario_digest).hosts)) for t in trials for id_ in t.episode_ids()]
    assert {hosts for _, hosts in walked} == {12, 13}


def test_cells_of_unequal_size_keep_their_means_in_the_total(tmp_path):
    point = "  red: {kind: parameter, target: {variable: red}, domain: {kind: enum, values: [b_line, meander]}}\n"
    text = FAMILY.replace("\nvariation_points:\n", f"\nvariation_points:\n{point}")
    summary = run_study(
        request_file(tmp_path, sampled(7, "red"), text), tmp_path / "out", agent="random", check=0
    ).summary
    cells = [cell.score for cell in summary.cells.values()]
    assert sorted(cell.n for cell in cells) in ([1, 6], [2, 5], [3, 4])
    assert summary.totals[0].score.mean == pytest.approx(sum(cell.mean for cell in cells))


def test_the_default_run_plan_has_every_combination():
    assert family_request(ROOT / "examples" / "cage2-family.sdl.yaml").experiment.run_plan.target_run_count == 24


def test_a_trial_that_cant_be_played_is_refused_with_its_point_and_value(tmp_path):
    text = FAMILY.replace(
        "values: [linux_user_host2, windows_user_host1, windows_user_host2]", "values: [gateway, vax]"
    )
    file = request_file(tmp_path, run_plan(2, user4_image={"kind": "enumerate", "output_bound": 2}), text)
    with pytest.raises(InputError, match=r"user4_image.*'vax'.* is no image"):
        run_study(file, tmp_path / "out", agent="sleep")
    assert not (tmp_path / "out").exists()


def test_a_request_for_another_apparatus_gets_no_run_records(played, tmp_path):
    request = load_request(played / "request.json")
    authority = request.execution_authority.model_copy(update={"attempt_timeout_seconds": 5000})
    dump_request(replace(request, execution_authority=authority), tmp_path / "request.json")
    with pytest.raises(InputError, match="needs the execution_authority of our backend"):
        run_study(tmp_path / "request.json", tmp_path / "out", agent="sleep", via="aces")


def test_a_studys_request_plays_as_that_study_and_only_with_its_agent(tmp_path):
    (tmp_path / "study.yaml").write_text("episodes: 3\nblock: 2\nsteps: 4\nagent: random\nred: [b_line, sleep]")
    dump_request(experiment_request(tmp_path / "study.yaml"), file := tmp_path / "request.json")
    with pytest.raises(InputError, match="is for random"):
        run_study(file, tmp_path / "out", agent="sleep")
    assert run_study(file, tmp_path / "out", agent="random", check=0).played == 4
    assert run_study(tmp_path / "study.yaml", tmp_path / "out", check=0).played == 0


def test_the_options_of_a_request_and_of_an_experiment_are_not_mixed_up(played, tmp_path):
    (tmp_path / "study.yaml").write_text("agent: sleep")
    for arguments, cause in [
        ([played / "request.json"], "give --agent"),
        ([played / "request.json", "--agent", "sleep", "--agent", "random"], "give --agent once"),
        ([tmp_path / "study.yaml", "--agent", "sleep"], "--agent is for a compile request"),
        ([tmp_path / "study.yaml", "--seed", 1], "are for a compile request"),
    ]:
        result = command("run", *arguments, "--out", tmp_path / "out")
        assert (result.exit_code, cause in result.output) == (2, True)
