"""Red as a second participant."""

import copy
import json
import random
import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from raes_contracts.participant_episode import iter_participant_episode_snapshot_violations
from raes_processor.models import iter_participant_behavior_history_violations
from raes_runtime import RuntimeControlPlane
from typer.testing import CliRunner

from aces_gym import InputError, parallel_env
from aces_gym.backend import OperationError, Player, create_target, deploy, load_sdl, make_plan, succeed, write_sdl
from aces_gym.backend.base.events import latest_observations
from aces_gym.backend.cage2.simulator import observation_bits
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.trials import record
from aces_gym.backend.trials.factors import Crossing, variant
from aces_gym.backend.trials.realizing import realization_inputs
from aces_gym.backend.trials.record_check import check_record
from aces_gym.backend.trials.request import build_digest_request
from aces_gym.backend.trials.running import RunningTrial, check_trial_size
from aces_gym.cli import app
from aces_gym.envs.parallel import Cage2ParallelEnv
from aces_gym.scenario import CAGE2, Settings
from aces_gym.study import run_study
from aces_gym.study.compiling import plan_for
from tests.backend.driving import (
    BLUE,
    NATIVE,
    RED,
    Direct,
    duel_document,
    duel_plan,
    edit_game,
    from_yaml,
    message,
    put,
    save,
)

ADDRESSES = {"blue": BLUE, "red": RED}
SMALL = CAGE2.model_copy(update={"blue": CAGE2.blue.model_copy(update={"verbs": ("sleep", "restore")})})
LABEL = " ${steps}: 'a' \"b\" #100%25\u00a0é "


def arguments(action):
    verb, _, node = action.partition(" ")
    return verb, {"subnet" if verb == "sweep" else "host": f"nodes.{node}"} if node else {}


def choices(env, rng):
    """Red keeps to its valid actions, so that it gets somewhere."""
    return {
        "blue": rng.randrange(len(env.game.actions)),
        "red": rng.choice(np.flatnonzero(env.action_masks()["red"]).tolist()),
    }


class Duel(Direct):
    def __init__(self, begun=True, **keywords):
        self.plan = duel_plan(steps=4)
        super().__init__(self.plan, **keywords)
        self.players = {side: Player(self.plan, side) for side in ADDRESSES}
        assert not begun or all(self.control("initialize", address).success for address in (RED, BLUE))

    def ask(self, side, action="sleep"):
        verb, given = arguments(action)
        return self.players[side].request(verb, **given)

    def play(self, side, action="sleep"):
        return self.admit(self.ask(side, action))

    def history(self, side):
        return self.snapshot.participant_behavior_history.get(ADDRESSES[side], [])

    def violations(self):
        model, snapshot = self.plan.model, self.snapshot
        known = {"action_contracts": model.action_contracts, "observation_boundaries": model.observation_boundaries}
        return [
            *iter_participant_episode_snapshot_violations(self.runtime.results(), self.runtime.history()),
            *(
                found
                for history in snapshot.participant_behavior_history.values()
                for found in iter_participant_behavior_history_violations(history, **known)
            ),
        ]


@pytest.mark.slow
def test_an_episode_through_the_control_plane_is_the_parallel_envs():
    plan, target, env = duel_plan(steps=4), create_target("cyborg", seed=2), parallel_env(steps=4)
    players, rng = {side: Player(plan, side) for side in ADDRESSES}, random.Random(1)
    seen, _ = env.reset(seed=2)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        for side, player in players.items():
            succeed(plane, plane.initialize_participant_episode(player.address))
            assert np.array_equal(observation_bits(env.game, player.observations(plane), side), seen[side])
        for step, attack in enumerate(["sweep user", "scan user1", "exploit user1", "escalate user1"]):
            actions = {"blue": rng.randrange(132, 145), "red": env.game.red_action_index(attack)}
            first, second = sorted(players, reverse=step % 2)
            moves = {side: arguments(env.game.actions_of(side)[actions[side]]) for side in players}
            assert players[first].act(plane, moves[first][0], **moves[first][1]) is None
            if step == 0:
                with pytest.raises(OperationError, match="has acted in this step"):
                    players[first].act(plane, "sleep")
            results = {second: players[second].act(plane, moves[second][0], **moves[second][1])}
            results[first], seen = players[first].result(plane), env.step(actions)[0]
            for side, result in results.items():
                assert result["observations"][0] == env.project(seen[side], side).text
                assert np.array_equal(observation_bits(env.game, result["observations"], side), seen[side])
        for side, player in players.items():
            view = plane.get_participant_history_view(player.address, env.episode.episode_id)
            assert view.behavior_history[-1].action_result.observations == results[side]["observations"]
            succeed(plane, plane.terminate_participant_episode(player.address))
        assert target.evaluator.status()["score"]["score"] == env.score.total < 0
        assert target.orchestrator.status()["workflows"] == {"orchestration.workflow.episode": "succeeded"}

        succeed(plane, plane.restart_participant_episode(RED))
        players["red"].act(plane, "sleep")
        succeed(plane, plane.terminate_participant_episode(RED))
        assert plane.snapshot.participant_behavior_history[RED][-1]["observation_status"] == "orphaned_action"


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_of_both_keep_the_record_and_the_env_together(seed):
    rng, game, env = random.Random(seed), Duel(begun=False, seed=seed), parallel_env(steps=4)
    number, running, chosen, ids, played = dict.fromkeys(ADDRESSES, -1), set(), {}, [], 0
    for _ in range(200):
        side, before = rng.choice(list(ADDRESSES)), game.snapshot
        address, current = ADDRESSES[side], number[side] == len(ids) - 1
        start = "initialize" if number[side] < 0 else "reset" if side in running else "restart"
        busy = current and side in running and env.agents
        call = rng.choice([start, "terminate", *["act"] * (30 if busy else 1)])
        action = choices(env, rng)[side] if env.agents else 0
        result = game.play(side, env.game.actions_of(side)[action]) if call == "act" else game.control(call, address)
        assert result.success == {"act": bool(busy) and side not in chosen, "terminate": side in running}.get(
            call, True
        )
        if not result.success or rng.random() < 0.15:
            game.snapshot = before  # the result is discarded, so the next call replays the record
            continue
        if call == "act":
            chosen[side] = action
            if len(chosen) == 2:
                seen, chosen, played = env.step(chosen)[0], {}, played + 1
        elif call == "terminate":
            running.remove(side)
            if current and env.agents:
                env.terminate()
        else:
            running.add(side)
            number[side] += 1
            if current:
                seen, chosen = env.reset(seed=None if ids else seed)[0], {}
                ids.append(env.episode.episode_id)
        assert game.snapshot.participant_episode_results[address]["episode_id"] == ids[number[side]]
        assert (game.env.score, game.env.truth(), game.env.agents) == (env.score, env.truth(), env.agents)
        for one in (one for one in ADDRESSES if number[one] == len(ids) - 1):
            shown = latest_observations(game.snapshot, ADDRESSES[one])
            assert np.array_equal(observation_bits(env.game, shown, one), seen[one])
    assert played > 3
    assert all(game.control("terminate", ADDRESSES[side]).success for side in running)
    assert not game.violations()


def test_a_record_tells_nothing_of_the_other_side():
    def record_of(side, moves):
        game = Duel()
        for blue, red in moves:
            assert game.play("blue", blue).success and game.play("red", red).success
        text = json.dumps([game.history(side), game.runtime.history()[ADDRESSES[side]], game.runtime.status()])
        assert not re.search(NATIVE + "|red_access|service_stopped|score", text)
        return re.sub(r"action-\w{8}|\d{4}-[\d-]+T[\d:.]+Z", "", text)

    quiet, sweep = [("sleep", "sleep")] * 2, [("sleep", "sweep user"), ("sleep", "sleep")]
    assert record_of("red", sweep) == record_of("red", [("decoy_apache user3", "sweep user"), ("monitor", "sleep")])
    assert record_of("blue", sweep) == record_of("blue", quiet)
    assert record_of("red", sweep) != record_of("red", quiet)


def test_a_new_target_completes_a_step_that_a_stored_snapshot_began():
    game = Duel(seed=3)
    assert all(game.play(*move).success for move in [("red", "sweep user"), ("blue", "sleep"), ("red", "scan user1")])
    request = game.ask("blue", "monitor")
    resumed = create_target("fast", seed=3).participant_runtime.admit_action(request, copy.deepcopy(game.snapshot))
    assert resumed.action_result == game.admit(request).action_result
    result = resumed.snapshot.participant_behavior_history[RED][-1]["action_result"]
    assert result == game.history("red")[-1]["action_result"] and "scan user1: succeeded" in result["observations"][0]


def test_bad_calls_are_refused_before_the_simulator_moves():
    game = Duel(begun=False)
    game.control("initialize", RED)
    assert "has begun this episode" in message(game.control("initialize", episode_id="another"))
    game.control("initialize")
    assert "one seat for red" in message(game.control("initialize", "participant.behavior.lab.red"))
    game.play("blue")
    exploit, blues = game.ask("red", "exploit user1"), game.ask("blue", "restore user1")
    for request, cause in [
        (replace(exploit, target_addresses=()), "list that in target_addresses"),
        (
            replace(game.ask("red"), action_contract_address="participant.action-contract.monitor"),
            "no action 'monitor'",
        ),
        (
            replace(
                exploit,
                implementation_selection=blues.implementation_selection.model_copy(update={"participant_address": RED}),
            ),
            "leaves out nodes.enterprise,",
        ),
    ]:
        assert cause in message(game.admit(request))
    assert game.runtime.status()["steps"] == 0
    game.control("terminate")
    assert "ended by another participant" in message(game.admit(exploit))
    game.control("restart")
    assert "a later episode" in message(game.admit(exploit))


def test_a_crash_fails_both_actions(monkeypatch):
    game = Duel()
    game.play("red")
    monkeypatch.setattr(Cage2ParallelEnv, "step", lambda *_: 1 / 0)
    game.play("blue")
    assert [game.history(side)[-1]["action_result"]["status"] for side in ADDRESSES] == ["failed", "failed"]
    assert not game.violations()


def small():
    """With one action of blue's, which raes reads faster."""
    sdl = duel_document()
    edit_game(sdl, put("blue", "actions", ["sleep"]))
    sdl["agents"]["blue"]["actions"] = ["sleep"]
    sdl["action_contracts"] = {verb: sdl["action_contracts"][verb] for verb in sdl["agents"]["red"]["actions"]}
    return sdl


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            put("agents", "red", "observation_boundaries", ["blue-view"]),
            "blue-view.observable_refs leaves out nodes.ent",
        ),
        (put("observation_boundaries", "red-view", "hidden_refs", ["content.game"]), "red-view.hidden_refs"),
        (put("agents", "red", {"role": "red"}), "agents.red: it needs actions.*'player' is no script"),
        (put("agents", "rival", {"role": "red"}), "agents.rival.*must be named red"),
        (put("agents", "red", "actions", ["sleep"]), "escalate must be in both red's actions"),
        (put("variables", "red", "default", "meander"), "agents.red.actions"),
        (
            put("action_contracts", "sweep", "arguments", "subnet", "allowed_values", ["nodes.user"]),
            "subnet.allowed_values leaves out nodes.enterprise",
        ),
    ],
)
def test_a_file_that_says_otherwise_than_the_game_is_refused(tmp_path, change, cause):
    sdl = small()
    change(sdl)
    with pytest.raises(InputError, match=cause):
        load_sdl(save(tmp_path, sdl))


@pytest.mark.parametrize("label", [LABEL, "1e3"])
def test_a_label_stays_text(tmp_path, label):
    source, path = Source(SMALL, Settings(red=label)), tmp_path / "duel.sdl.yaml"
    path.write_text(write_sdl(source))
    assert load_sdl(path) == source


@pytest.mark.slow
def test_convert_writes_a_file_for_two_whose_label_loads_no_agent(tmp_path):
    path = tmp_path / "duel.sdl.yaml"
    assert CliRunner().invoke(app, ["convert", "cage2", "--two-player", "--out", str(path)]).exit_code == 0
    assert from_yaml(path.read_text()) == duel_document()
    with pytest.raises(InputError, match="red is a participant"):
        gym.make("aces_gym/Cage2-v0", scenario=path)
    (tmp_path / "experiment.yaml").write_text("name: x\nseed: 1\nepisodes: 1\nagent: sleep\nscenario: duel.sdl.yaml")
    with pytest.raises(InputError, match="red is a participant"):
        run_study(tmp_path / "experiment.yaml", tmp_path / "out")
    game = Direct(make_plan(create_target(), save(tmp_path, small()), red="no: #"))
    assert game.control("initialize").success and game.env.episode.settings.red == "no: #"


@pytest.mark.slow
def test_a_trial_with_an_attacker_has_a_record_of_both(tmp_path):
    source, rng = Source(SMALL, Settings(red=LABEL, steps=3)), random.Random(1)
    request = build_digest_request([variant("digest", {}, {})], Crossing("x", ("blue",), {}, 1, 1, 1), {}, {})
    inputs = realization_inputs(request, b"".join(plan_for(request).chunks()))
    (entry_id,) = inputs.plan.entries
    running, env = RunningTrial(inputs, entry_id, source=source), parallel_env(SMALL, steps=3)
    shown, seen, played = running.begin("one", 2), env.reset(seed=2)[0], []
    try:
        for _ in range(3):
            np.testing.assert_equal(shown, seen)
            played.append(choices(env, rng))
            (shown, error), seen = running.step(played[-1]), env.step(played[-1])[0]
    finally:
        result = running.end()
    assert (result.score, error) == (env.score, None)
    run = running.finish()
    assert [agent.participant_address for agent in run.agents] == [BLUE, RED]

    def problems(red_actions):
        row = {"episode_id": "one", "seed": 2, "status": "completed", "red_actions": red_actions}
        path = tmp_path / "rows.parquet"
        pq.write_table(pa.Table.from_pylist([row | {"actions": [step["blue"] for step in played]}]), path)
        for name, content in record.archive(run, [result], path.name, path.read_bytes()).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return check_record(inputs, tmp_path, entry_id, source)

    assert problems([step["red"] for step in played]) == []
    assert "an action of each side" in problems(None)[0]


@pytest.mark.slow
def test_two_participants_halve_the_steps_that_fit():
    check_trial_size(SMALL, Settings(red=LABEL, steps=400))
    with pytest.raises(InputError, match=r"at most [45]\d0 steps"):
        check_trial_size(SMALL, Settings(red=LABEL, steps=600))
