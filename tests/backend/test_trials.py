import json
import shutil
from unittest.mock import Mock

import pytest
from raes_contracts import contracts
from raes_processor.trial_realization import realize_admitted_trial_entry
from raes_runtime import RuntimeControlPlane

import aces_gym
from aces_gym import InputError
from aces_gym.backend.trials.factors import Crossing, entry_factors
from aces_gym.backend.trials.family import read_family
from aces_gym.backend.trials.realizing import realization_inputs
from aces_gym.backend.trials.record_check import check_record
from aces_gym.backend.trials.request import build_request
from aces_gym.backend.trials.running import RunningTrial, check_trial_size
from aces_gym.scenario import CAGE2, Settings
from aces_gym.study import ResultFolder, run_study
from aces_gym.study.compiling import plan_for
from aces_gym.study.planning import load_request
from aces_gym.study.run import playing
from aces_gym.study.run.agent_host import StartOver
from aces_gym.study.run.agent_process import AgentProcess
from tests.backend.driving import BLUE, Direct, message
from tests.backend.test_sdl import awkward_scenario

pytestmark = pytest.mark.slow

EXPERIMENT = """
name: routes
seed: 7
episodes: 3
block: 2
agent: agent.py:Moody
red: b_line
steps: 4
green: true
rules: leaderboard
"""
# Its actions depend on its own stream and on all that it sees, and it gives up in one of the three episodes.
AGENT = """
import os

class Moody:
    def __init__(self, game, rng):
        self.rng, self.quits = rng, (rng.random() < 0.3) != ("SWAP" in os.environ)

    def act(self, observation):
        if self.quits and observation.any():
            raise RuntimeError("no more")
        return int(self.rng.integers(145) + observation @ range(52)) % 145
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("routes")
    (root / "experiment.yaml").write_text(EXPERIMENT)
    (root / "agent.py").write_text(AGENT)
    for via in ("env", "aces"):
        run_study(root / "experiment.yaml", root / via, via=via, check=0)
    return ResultFolder(root / "env"), ResultFolder(root / "aces")


@pytest.fixture(scope="module")
def inputs(folders):
    path = folders[1].path
    return realization_inputs(load_request(path / "inputs" / "request.json"), (path / "plan.json").read_bytes())


def rows(folder):
    return [row for trial in folder.trials for row in folder.rows(trial).to_pylist()]


def test_both_routes_give_equal_rows(folders):
    by_env, by_aces = folders
    assert (by_env.path / "plan.json").read_bytes() == (by_aces.path / "plan.json").read_bytes()
    assert rows(by_env) == rows(by_aces)
    assert sorted(row["status"] for row in rows(by_env)) == ["completed", "completed", "failed"]
    assert not (by_env.path / "runs").exists()


def test_a_realized_entry_and_from_plan_play_the_trials_rows(folders, inputs):
    folder = folders[0]
    trial = folder.trials[0]
    recorded = folder.rows(trial).to_pylist()
    realized = realize_admitted_trial_entry(inputs=inputs, plan_entry_id=trial.entry_id)
    episodes = [(row["episode_id"], row["seed"]) for row in recorded]
    game, env = Direct(realized.execution_plan, engine="cyborg", episodes=episodes), aces_gym.from_plan(folder.path)
    for row, control in zip(recorded, ["initialize", "reset"], strict=True):
        env.reset()
        game.control(control)
        planned = env.unwrapped.episode
        assert game.episode["episode_id"] == planned.episode_id == row["episode_id"]
        assert (game.env.episode.seed, game.env.episode.settings) == (planned.seed, planned.settings)
        for action in row["actions"]:
            verb, _, host = env.unwrapped.game.actions[action].partition(" ")
            shown = game.act(f"{verb} net.{host}" if host else verb).action_result.observations[0]
            assert shown == env.unwrapped.project(env.step(action)[0]).text
        if row["status"] == "completed":
            assert game.target.evaluator.status()["score"]["score"] == env.unwrapped.score.total == row["score"]
    assert "all 2 episodes" in message(game.control("reset", BLUE))


def test_the_records_are_valid_and_report_the_rows(folders, inputs):
    folder, runs = folders[1], []
    for trial in folder.trials:
        assert check_record(inputs, folder.path, trial.entry_id) == []
        path = folder.path / "runs" / inputs.plan.entries[trial.entry_id].run_id
        run = contracts.ExperimentRunModel.model_validate_json((path / "run.json").read_bytes())
        receipt = contracts.TrialCleanupReceiptModel.model_validate_json((path / "cleanup.json").read_bytes())
        contracts.validate_admitted_trial_run(inputs.plan, run, [receipt])
        scores = folder.rows(trial)["score"].to_pylist()
        mean = None if None in scores else pytest.approx(sum(scores) / len(scores))
        assert (run.result_summaries["score"].value, receipt.cleanup_status) == (mean, "succeeded")
        runs.append(run)
    assert sorted(run.run_status for run in runs) == ["completed", "failed"]
    assert runs[0].scenario_snapshot_ref != runs[1].scenario_snapshot_ref


def test_a_retry_keeps_completed_episodes_and_renews_the_record(folders, inputs, tmp_path, monkeypatch):
    out, before = shutil.copytree(folders[1].path, tmp_path / "out"), rows(folders[1])
    monkeypatch.setenv("SWAP", "now the other episodes would fail")
    result = run_study(folders[1].path.with_name("experiment.yaml"), out, via="aces", check=0, retry_failed=True)
    assert (result.failed, len(result.unchecked)) == (0, 1)  # the check of its kept rows meets those failures
    folder = ResultFolder(out)
    assert [old == new for old, new in zip(before, rows(folder), strict=True)] == [
        row["status"] == "completed" for row in before
    ]
    assert [check_record(inputs, out, trial.entry_id) for trial in folder.trials] == [[], []]


def test_both_routes_treat_a_lost_agent_and_a_full_disk_alike(folders, tmp_path, monkeypatch):
    faults = []

    def call(self, method, *args, **keywords):
        if method == "play" or args[:1] == ("act",):
            raise faults.pop(0)
        return real_call(self, method, *args, **keywords)

    real_call = AgentProcess._call
    monkeypatch.setattr(AgentProcess, "_call", call)
    monkeypatch.setattr(playing, "LOSSES_IN_A_ROW", 1)
    for source in folders:
        file, via, trial = source.path.with_name("experiment.yaml"), source.header.via, source.trials[0]
        out = shutil.copytree(source.path, tmp_path / via, ignore=shutil.ignore_patterns("episodes", "runs"))
        faults[:] = [StartOver(), playing.AgentLost("twice"), InputError("the disk is full")]
        with pytest.raises(InputError, match="the disk is full"):
            run_study(file, out, via=via, check=0)
        errors = ResultFolder(out).rows(trial)["error"].to_pylist()
        assert errors == ["twice", "not played, since 1 episodes in a row failed: twice"]


def test_an_interrupt_as_an_episode_begins_leaves_no_control_plane_open(folders, inputs, monkeypatch):
    running, closed = RunningTrial(inputs, folders[1].trials[0].entry_id), []
    close = RuntimeControlPlane.close
    monkeypatch.setattr(RuntimeControlPlane, "close", lambda plane: closed.append(plane) or close(plane))
    monkeypatch.setattr(RuntimeControlPlane, "initialize_participant_episode", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        running.begin("one", 1)
    assert closed == [running._plane]


ZERO = "sha256:" + "0" * 64


def other_backend(run):
    context = run["apparatus_context"]
    context["selected_manifests"][0]["ref_digest"] = context["components"]["backend"]["manifest_ref"]["ref_digest"] = (
        ZERO
    )


def zero_digest(run):
    run["trial_provenance"]["processor_plan_refs"][0]["artifact_ref"]["ref_digest"] = ZERO


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: run["result_summaries"]["score"].update(value=1.0, value_status="reported"), "disagree"),
        (lambda run: run["evidence_artifacts"][1]["checksum"].update(value="0" * 64), "differs from its checksum"),
        (lambda run: run["evidence_artifacts"][1].update(uri="episodes/absent.parquet"), "no file in this folder"),
        (zero_digest, "other plans"),
        (other_backend, "other manifests"),
        (lambda run: run["result_summaries"]["objective.defend"].update(notes="All is well."), "don't follow"),
    ],
)
def test_a_damaged_record_is_noticed(folders, inputs, tmp_path, damage, cause):
    root, entry_id = shutil.copytree(folders[1].path, tmp_path / "copy"), folders[1].trials[0].entry_id
    path = root / "runs" / inputs.plan.entries[entry_id].run_id / "run.json"
    run = json.loads(path.read_text())
    damage(run)
    path.write_text(json.dumps(run))
    (problem,) = check_record(inputs, root, entry_id)
    assert cause in problem


def test_episodes_too_long_for_a_control_plane_are_refused_up_front():
    check_trial_size(CAGE2, Settings(steps=1000))
    with pytest.raises(InputError, match=r"at most 1,0\d0 steps.*65,536"):
        check_trial_size(CAGE2, Settings(steps=1100))
    with pytest.raises(InputError, match="a network of 64 hosts"):
        check_trial_size(CAGE2.model_copy(update={"hosts": CAGE2.hosts[:1] * 64}), Settings(steps=1))


def test_a_plan_gives_back_its_scenario_and_factors(tmp_path):
    scenario, agents = awkward_scenario(3), ("my ${agent} 100%25", "Zoë 🙂")
    request = build_request(
        scenario, Crossing("x", agents, {"red": ["sleep"], "steps": [7], "red_delay": [2]}, 2**53 - 1, 5, 3), {}
    )
    with (tmp_path / "plan.json").open("wb") as file:
        plan_for(request).write(file)
    factors = [entry_factors(entry) for entry in json.loads((tmp_path / "plan.json").read_bytes())["entries"].values()]
    assert {(one.agent, one.numbers) for one in factors} == {(a, n) for a in agents for n in (range(3), range(3, 5))}
    assert {(one.settings, one.seed) for one in factors} == {(Settings("sleep", 7, red_delay=2), 2**53 - 1)}
    assert read_family(request.family) == (scenario, {})
