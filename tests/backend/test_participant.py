import copy
import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest
from raes_contracts.participant_episode import ParticipantEpisodeTerminalReason as Reason
from raes_contracts.participant_episode import iter_participant_episode_snapshot_violations
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.models import iter_participant_behavior_history_violations

from aces_gym import InputError
from aces_gym.backend import create_target
from aces_gym.backend.cage2.simulator import observation_bits
from aces_gym.envs import Cage2Env
from tests.backend.driving import BLUE, NATIVE, REQUESTS, Direct, cage2_plan, message

SECRET = "IPv4Address('10.0.3.7') on Op_Server0, PID 4242, session VeloServer"


def fail(*_, **__):
    raise KeyError(SECRET)


@pytest.mark.parametrize("engine", ["cyborg", "fast"])
def test_all_145_actions_give_the_envs_observations(engine):
    plan = cage2_plan(steps=145, red="meander", green=True)
    game, env = Direct(plan, engine=engine, seed=5), Cage2Env(steps=145, red="meander", green=True, engine="fast")
    first, _ = env.reset(seed=5)
    game.control("initialize")
    assert game.env.engine_name == engine
    assert np.array_equal(observation_bits(env.game, game.runtime.status()["observations"]), first)
    for index in random.Random(0).sample(range(145), 145):
        observation, *_ = env.step(index)
        shown = game.act(env.game.actions[index]).action_result.observations
        seen = env.project(observation)
        assert (shown[0], json.loads(shown[1])) == (seen.text, {h: v._asdict() for h, v in seen.hosts.items()})
        assert np.array_equal(observation_bits(env.game, shown), observation)
    assert game.env.score == env.score
    assert "last step" in message(game.act("sleep"))

    history = game.snapshot.participant_behavior_history[BLUE]
    model = {
        "action_contracts": plan.model.action_contracts,
        "observation_boundaries": plan.model.observation_boundaries,
    }
    assert not list(iter_participant_behavior_history_violations(history, **model))
    for_blue = repr([history, game.runtime.status(), game.runtime.results(), game.runtime.history()])
    assert not re.search(NATIVE + "|red_access|service_stopped|score|meander", for_blue)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 12))])
def test_random_calls_keep_the_record_and_the_env_together(seed):
    """Beside the backend runs a plain env, which gets only the calls that are legal and whose results are kept."""
    rng, steps = random.Random(seed), 6
    game = Direct(cage2_plan(steps=steps), engine="fast" if seed else "cyborg", seed=seed)
    env, state, ids, left = Cage2Env(steps=steps, engine="fast"), None, [], 0
    for _ in range(80):
        call = rng.choice([*REQUESTS, *["act"] * 7])
        legal = {
            "initialize": state is None,
            "restart": state == "terminated",
            "act": state == "running" and left > 0,
        }.get(call, state == "running")
        if rng.random() < 0.15:
            game.snapshot = copy.copy(game.snapshot)  # as a control plane would hand it over
        before, action, reason = game.snapshot, rng.randrange(145), rng.choice(list(Reason))
        name = rng.choice([None, f"named-{len(ids)}"])
        if call == "act":
            result = game.act(env.game.actions[action])
        else:
            result = game.control(
                call, **({"terminal_reason": reason} if call == "terminate" else {"episode_id": name})
            )
        assert result.success == legal
        if not legal:
            assert game.snapshot == before
            continue
        if rng.random() < 0.15:
            game.snapshot = before  # the result is discarded
            continue

        if call == "act":
            left -= 1
            assert result.action_result.observations[0] == env.project(env.step(action)[0]).text
        elif call == "terminate":
            state = "terminated"
            assert game.episode["terminal_reason"] == reason.value
            if left:
                env.terminate(reason.value)
        else:
            env.reset(seed=None if ids else seed, options={"episode_id": name})
            state, left = "running", steps
            ids.append(env.episode.episode_id)
            assert game.episode["last_control_action"] == call
        recorded = [game.episode[key] for key in ("episode_id", "sequence_number", "previous_episode_id", "status")]
        assert recorded == [ids[-1], len(ids) - 1, ids[-2] if ids[1:] else None, state]
        assert replace(game.env.episode, control=None) == replace(env.episode, control=None)
        assert (game.env.score, game.env.truth()) == (env.score, env.truth())
        assert game.runtime.results() == game.snapshot.participant_episode_results

    events = game.snapshot.participant_episode_history[BLUE]
    begun = [
        (event["sequence_number"], event["episode_id"]) for event in events if event["event_type"] == "episode_running"
    ]
    assert begun == list(enumerate(ids)) and len(set(ids)) == len(ids) > 1
    assert [event["details"]["previous_episode_id"] for event in events if "reason" in event["details"]] == ids[:-1]
    assert not list(iter_participant_episode_snapshot_violations(game.runtime.results(), game.runtime.history()))


def test_bad_actions_are_refused_before_the_simulator_moves():
    game = Direct(cage2_plan(steps=6))
    game.control("initialize")
    played, restore = game.request("sleep"), game.request("restore user1")
    game.admit(played)

    def with_arguments(**arguments):
        selection = replace(restore.validated_selection, normalized_arguments=tuple(arguments.items()))
        return replace(restore, validated_selection=selection)

    before = game.snapshot
    for request, cause in [
        (played, "has been played"),
        (with_arguments(host="nodes.user9"), "no action 'restore user9'"),
        (with_arguments(host="nodes.user"), "no action 'restore user'"),
        (with_arguments(force=True, host="nodes.user1"), "no argument 'force'"),
        (replace(restore, validated_selection=None), "no action 'restore'"),
        (replace(game.request("sleep"), action_contract_address="participant.action-contract.impact"), "no action"),
    ]:
        assert cause in message(game.admit(request))
        assert (game.snapshot, game.runtime.status()["steps"], game.env.score.action_cost) == (before, 1, 0)
    with pytest.raises(InputError, match="user9"):
        game.request("restore user9")
    game.control("reset")
    assert "has been played" in message(game.admit(played))


def test_only_one_participant_plays_and_never_a_scripted_red():
    game = Direct(cage2_plan(steps=6))
    assert "played by the simulator" in message(game.control("initialize", "participant.behavior.red"))
    assert game.control("initialize").success
    assert "one seat" in message(game.control("initialize", "participant.other"))
    assert "nothing is provisioned" in message(
        create_target().participant_runtime.initialize(REQUESTS["initialize"](BLUE), RuntimeSnapshot())
    )


def test_listed_episodes_replace_the_seeds_order():
    game = Direct(cage2_plan(steps=6), episodes=[("first", 11), ("second", 2**60)])
    game.control("initialize")
    assert "earlier episode" in message(game.control("reset", episode_id="first"))
    assert (game.env.episode.episode_id, game.env.episode.seed, game.env.episode.sequence_number) == ("first", 11, 0)
    game.control("reset")
    assert (game.episode["episode_id"], game.env.episode.seed) == ("second", 2**60)
    assert "all 2 episodes" in message(game.control("reset"))
    assert game.act("sleep").success


@pytest.mark.parametrize(("seed", "goes_on"), [(3, True), (4, False)])
def test_a_new_target_goes_on_from_a_stored_snapshot(seed, goes_on):
    game = Direct(cage2_plan(steps=145, red="meander", green=True), seed=3)
    game.control("initialize")
    game.control("reset")
    game.act("analyse user1", times=20)
    target, request = create_target("fast", seed=seed), game.request("restore user1")
    resumed = target.participant_runtime.admit_action(request, copy.deepcopy(game.snapshot))
    if goes_on:
        assert resumed.action_result == game.admit(request).action_result
        assert target.evaluator.status() == game.target.evaluator.status()
        assert target.orchestrator.status() == game.target.orchestrator.status()
    else:
        assert "another seed" in message(resumed)


@pytest.mark.parametrize("method", ["__init__", "reset", "step", "truth", "terminate"])
def test_a_failing_simulator_leaks_nothing(monkeypatch, method):
    plan = cage2_plan(steps=6)
    game = Direct(plan)
    game.control("initialize")
    game.act("sleep")
    with monkeypatch.context() as patch:
        patch.setattr(Cage2Env, method, fail)
        results = [game.act("sleep"), game.act("sleep"), game.control("terminate"), game.control("restart")]
        fresh = create_target("fast").provisioner
        results += [fresh.validate(plan.provisioning), fresh.apply(plan.provisioning, RuntimeSnapshot()).diagnostics]
        facades = (game.runtime, game.target.evaluator, game.target.orchestrator)
        out = repr([results, [(facade.status(), facade.results(), facade.history()) for facade in facades]])
    assert results[2].success
    assert method == "terminate" or "the simulator failed" in out
    assert not re.search(NATIVE + "|4242", out.replace("ERROR", ""))

    assert game.control("reset" if game.episode["status"] == "running" else "restart").success
    assert game.act("sleep").action_result.status == "succeeded"
    assert game.env.episode.sequence_number == game.episode["sequence_number"]


def test_a_crash_inside_cyborg_is_a_failed_action_and_no_result(monkeypatch):
    game = Direct(cage2_plan(steps=6), engine="cyborg")
    game.control("initialize")
    monkeypatch.setattr("csle_cyborg.shared.environment_controller.EnvironmentController.step", fail)
    result = game.act("sleep").action_result
    assert (result.status, result.failure_class, result.observations) == ("failed", "backend_error", [])
    assert "the simulator failed" in message(game.act("sleep"))
    assert (game.objective["status"], game.objective["passed"]) == ("failed", None)
    assert game.workflow["workflow_status"] == "failed"
    assert not re.search(NATIVE, repr([game.snapshot, game.target.evaluator.status(), game.workflow]))
