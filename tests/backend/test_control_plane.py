import json
from contextlib import contextmanager
from dataclasses import replace

import pytest
from raes_contracts import contracts
from raes_runtime import RuntimeControlPlane, RuntimeManager
from raes_runtime.result_contracts import evaluation_result_contract_diagnostics, workflow_result_contract_diagnostics

from aces_gym import InputError
from aces_gym.backend import OperationError, Player, create_target, deploy, make_plan, reference_scenario, succeed
from aces_gym.backend.base.participant import has_room
from aces_gym.envs import Cage2Env
from tests.backend.driving import BLUE, OBJECTIVE, WORKFLOW, Direct, cage2_plan, document, message, plan_of

SEED, STEPS = 1, 15  # B_line stops the service in this episode's last step


@contextmanager
def episode(plan, engine="fast"):
    target = create_target(engine, seed=SEED)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        succeed(plane, plane.initialize_participant_episode(BLUE))
        yield target, plane, Player(plan)


def measures(target):
    return {one["metric_ref"]["ref_id"]: one.get("value") for one in target.evaluator.status()["derived_measures"]}


def assert_valid_live_values(target, snapshot):
    live = snapshot.with_entries(
        snapshot.entries,
        evaluation_results=target.evaluator.results(),
        evaluation_history=target.evaluator.history(),
        orchestration_results=target.orchestrator.results(),
        orchestration_history=target.orchestrator.history(),
    )
    assert not evaluation_result_contract_diagnostics(live) + workflow_result_contract_diagnostics(live)


@pytest.mark.slow
def test_a_sleeping_blue_fails_against_b_line():
    env = Cage2Env(steps=STEPS, engine="fast")
    env.reset(seed=SEED)
    with episode(cage2_plan(steps=STEPS), "cyborg") as (target, plane, blue):
        submitted = plane.snapshot
        for step in range(STEPS):
            workflow = target.orchestrator.results()[WORKFLOW]
            assert (workflow["workflow_status"], workflow["steps"]["play"]["attempts"]) == ("running", step)
            assert target.evaluator.results()[OBJECTIVE]["passed"] is None
            assert blue.act(plane, "sleep")["observations"][0] == env.project(env.step(0)[0]).text
        with pytest.raises(OperationError, match="last step"):
            blue.act(plane, "sleep")
        snapshot = plane.snapshot

    result, status = target.evaluator.results()[OBJECTIVE], target.evaluator.status()
    assert (result["status"], result["passed"], result["run_id"]) == ("ready", False, env.episode.episode_id)
    parts = measures(target)
    assert parts.pop("score") == env.score.total == pytest.approx(sum(parts.values()))
    assert parts["availability"] < 0 and parts["confidentiality"] < 0
    (evidence,) = map(contracts.ExperimentEvidenceRecordModel.model_validate, status["evidence_records"])
    assert result["evidence_refs"] == [evidence.evidence_record_id]
    assert json.loads(evidence.raw_content.payload_summary)["nodes"]["op_server0"]["service_stopped"]

    workflow = target.orchestrator.results()[WORKFLOW]
    assert (workflow["workflow_status"], target.orchestrator.status()["running"]) == ("succeeded", False)
    assert (workflow["steps"]["play"]["outcome"], workflow["steps"]["play"]["attempts"]) == ("exhausted", STEPS)
    events = [event["event_type"] for event in target.orchestrator.history()[WORKFLOW]]
    assert events == ["workflow_started", "step_started", "step_completed", "workflow_completed"]
    assert_valid_live_values(target, snapshot)
    assert snapshot.evaluation_results == submitted.evaluation_results
    assert snapshot.evaluation_results[OBJECTIVE]["passed"] is None
    assert snapshot.orchestration_results[WORKFLOW]["steps"]["play"]["outcome"] is None


@pytest.mark.slow
def test_a_sleeping_blue_passes_against_a_sleeping_red_and_stop_ends_the_next_workflow_early():
    with episode(cage2_plan(steps=2, red="sleep")) as (target, plane, blue):
        blue.act(plane, "sleep")
        blue.act(plane, "sleep")
        assert target.evaluator.results()[OBJECTIVE]["passed"] is True
        assert target.orchestrator.results()[WORKFLOW]["steps"]["play"]["outcome"] == "succeeded"
        succeed(plane, plane.reset_participant_episode(BLUE))
        blue.act(plane, "sleep")
        stopped = target.orchestrator.stop(plane.snapshot)
        blue.act(plane, "sleep")
        assert_valid_live_values(target, plane.snapshot)
    workflow = target.orchestrator.results()[WORKFLOW]
    assert (workflow["workflow_status"], workflow["steps"]["play"]["attempts"]) == ("cancelled", 1)
    assert WORKFLOW not in stopped.snapshot.entries and not target.orchestrator.status()["running"]


@pytest.mark.slow
def test_create_refuse_update_and_delete():
    def score(plane, blue):
        for _ in range(4):
            blue.act(plane, "sleep")
        return measures(target)["score"]

    def replan(sdl):
        plan = plan_of(sdl, plane.snapshot, steps=4)
        plane.register_planner_produced_plan(plan)
        return plan.provisioning

    sdl = document()
    with episode(cage2_plan(steps=4)) as (target, plane, blue):
        succeed(plane, plane.cancel_workflow(WORKFLOW))
        assert -1 < score(plane, blue) < 0
        assert target.orchestrator.results()[WORKFLOW]["workflow_status"] == "cancelled"

        before, simulator = plane.snapshot, target.provisioner.shared.simulator
        sdl["nodes"]["user0"]["asset_value"]["confidentiality"] = "critical"
        with pytest.raises(OperationError, match=r"user0\.asset_value"):
            succeed(plane, plane.submit_provisioning(replan(sdl)))
        assert plane.snapshot == before and target.provisioner.shared.simulator is simulator

        sdl["nodes"]["user0"]["asset_value"]["confidentiality"] = "high"
        update = replan(sdl)
        assert {operation.action.value for operation in update.operations} == {"update", "unchanged"}
        succeed(plane, plane.submit_provisioning(update))
        assert measures(target)["score"] is None  # the old episode is not scored by the new values
        succeed(plane, plane.reset_participant_episode(BLUE))
        assert -41 < score(plane, blue) < -40  # red holds user0 from the start, now at 10 a step
        snapshot = plane.snapshot

    with RuntimeManager(target, initial_snapshot=snapshot) as manager:
        destroyed = manager.destroy()
    assert destroyed.success and not destroyed.snapshot.entries and target.provisioner.shared.simulator is None


@pytest.mark.slow
def test_a_host_can_be_added_and_removed_again():
    game, sdl = Direct(cage2_plan(steps=6)), document()
    game.control("initialize")
    game.act("sleep")
    sdl["nodes"]["user5"], sdl["infrastructure"]["user5"] = sdl["nodes"]["user4"], {"links": ["user"]}
    sdl["action_contracts"]["restore"]["arguments"]["host"]["allowed_values"].append("nodes.user5")
    larger = plan_of(sdl, game.snapshot)
    game.deploy(larger)
    game.player = Player(larger)
    assert "another network" in message(game.act("sleep"))
    game.control("reset")
    assert "user5" in json.loads(game.act("restore user5").action_result.observations[1])
    assert (game.env.episode.sequence_number, game.env.action_space.n) == (1, 156)

    game.deploy(plan_of(document(), game.snapshot))
    game.control("reset")
    assert "no action 'restore user5'" in message(game.act("restore user5"))


@pytest.mark.slow
def test_a_full_snapshot_is_refused_before_the_step_and_can_still_be_terminated():
    game = Direct(cage2_plan(steps=2000))
    game.control("initialize")
    assert game.act("sleep", times=1300).success  # direct calls have no limit
    history, steps = game.snapshot.participant_behavior_history[BLUE], 1024
    for jump in (128, 64, 32, 16, 8, 4, 2, 1):
        longer = replace(game.snapshot, participant_behavior_history={BLUE: history[: 3 * (steps + jump)]})
        steps += jump * has_room(longer)
    full = replace(game.snapshot, participant_behavior_history={BLUE: history[: 3 * steps]})

    with RuntimeControlPlane(game.target, initial_snapshot=full) as plane:
        game.player.act(plane, "sleep")
        with pytest.raises(OperationError, match="limit of 65,536"):
            game.player.act(plane, "sleep")
        assert game.runtime.status()["steps"] == steps + 1
        succeed(plane, plane.terminate_participant_episode(BLUE))


@pytest.mark.slow
def test_a_target_takes_the_scenario_name_that_it_was_made_for(tmp_path):
    path = tmp_path / "mine.sdl.yaml"
    path.write_text(reference_scenario().read_text().replace("name: cage2", "name: mine"))
    with pytest.raises(InputError, match="scenario_name='mine'"):
        make_plan(create_target(), path)
    assert make_plan(create_target(scenario_name="mine"), path).is_valid
