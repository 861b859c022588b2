"""CAGE-4 under ACES: its SDL file, its five participants, conformance, and studies through the control plane."""

import json
from copy import copy
from dataclasses import replace
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from raes_conformance.realization import ExecutionBasis, run_realization_conformance
from raes_runtime.registry import BackendRegistry
from typer.testing import CliRunner

from aces_gym import InputError, cage4
from aces_gym.backend import (
    Player,
    conformance_harness,
    create_target,
    load_family,
    make_plan,
    reference_scenario,
    register,
)
from aces_gym.backend.base import participant
from aces_gym.backend.base.events import latest_observations
from aces_gym.cage4 import AGENTS
from aces_gym.cage4.aces import simulator
from aces_gym.cli import app
from aces_gym.study import run_study
from aces_gym.study.results.folder import ResultFolder
from tests.backend.driving import Direct, document, message, put, save

FILE = reference_scenario("cage4")
SHOWN = [
    {},
    {"pad": True, "space": "box"},
    {"space": "masked"},
    {"pad": True, "space": "masked"},
    {"observation": "hosts"},
    {"observation": "hosts", "pad": True, "space": "box"},
]
EXPERIMENT = "{scenario: cage4, seed: 3, episodes: 2, steps: 3, red: discovery, agent: 'agent.py:Chatty'}"
# Its actions and messages depend on its own stream and on all that it sees.
AGENT = """
import numpy as np

class Chatty:
    def __init__(self, game, rng):
        self.game, self.rng = game, rng

    def act(self, observation):
        seen = int(observation @ np.arange(len(observation)))
        self.message = np.unpackbits(np.array([(seen + self.rng.integers(256)) % 256], np.uint8))
        return int(seen + self.rng.integers(100)) % len(self.game.actions)
"""


@cache
def cage4_plan(**variables):
    return make_plan(create_target(scenario="cage4"), FILE, **variables)


def node(name):
    """The reference to one of the env's subnets or hosts, as docs/sdl.md gives it."""
    group, _, number = name.partition("_host_")
    if not number:
        return f"nodes.{name}"
    return f"nodes.{group.replace('_subnet', '')}" + (f"-{int(number) + 1}" if int(number) else "")


class Team(Direct):
    def __init__(self, plan, **keywords):
        super().__init__(plan, agent=AGENTS[0], scenario="cage4", **keywords)
        self.players = {agent: Player(plan, agent) for agent in AGENTS}
        for player in self.players.values():
            assert self.control("initialize", player.address).success

    def play(self, agent, action, **arguments):
        verb, *targets = action.replace(" from ", " ").split()
        names = ["host"] if len(targets) == 1 else ["zone", "source"]
        nodes = {name: node(target) for name, target in zip(names, targets, strict=False)}
        return self.admit(self.players[agent].request(verb, **nodes, **arguments))

    def views(self):
        return {agent: latest_observations(self.snapshot, one.address) for agent, one in self.players.items()}


def test_five_participants_play_the_envs_episode_and_see_its_observations():
    team, rng = Team(cage4_plan(steps=60), seed=5), np.random.default_rng(0)
    envs = [cage4.parallel_env(steps=60, **shown) for shown in SHOWN]
    env, seen = envs[0], [one.reset(seed=5)[0] for one in envs]
    while True:
        for shown, observations in zip(SHOWN, seen, strict=True):
            rebuilt = team.runtime.shared.simulator.observations(team.views(), shown)
            assert data_equivalence(rebuilt["blue"], observations, exact=True), shown
        if not env.agents:
            break
        actions = {agent: rng.integers(env.action_space(agent).n) for agent in AGENTS}
        messages = {agent: rng.integers(2, size=8) for agent in AGENTS}
        for agent in rng.permutation(AGENTS):
            number = np.packbits(messages[agent])[0]
            assert team.play(agent, env.action_names[agent][actions[agent]], message=number).success
        seen = [one.step(actions, messages)[0] for one in envs]

    score = team.target.evaluator.status()["score"]
    assert list(score) == ["score", *cage4.PARTS]
    assert list(score.values()) == env.challenge_scores()[0].tolist()
    assert env.score.total < score["score"] == env.score.challenge_total < 0
    assert (team.objective["run_id"], team.workflow["workflow_status"]) == (env.episode.episode_id, "succeeded")
    assert team.env.truth() == env.truth()
    assert "last step" in message(team.play(AGENTS[0], "sleep"))


def test_a_participant_acts_and_sees_in_its_own_zones_only():
    team = Team(cage4_plan(steps=60))
    foreign = team.play(AGENTS[0], "restore admin_network_subnet_user_host_0")
    assert "no action 'restore admin_network_user' for blue_agent_0" in message(foreign)
    with pytest.raises(InputError, match="'message' violates maximum"):
        team.play(AGENTS[0], "sleep", message=256)
    request = team.players[AGENTS[0]].request("sleep")
    unchecked = replace(request.validated_selection, normalized_arguments=(("message", 256),))
    assert "from 0 to 255, not 256" in message(team.admit(replace(request, validated_selection=unchecked)))

    assert team.play(AGENTS[1], "restore operational_zone_a_subnet_user_host_1", message=129).action_result is None
    for agent in (AGENTS[0], *AGENTS[2:]):
        team.play(agent, "sleep")
    own, other = (json.loads(team.views()[agent][-1]) for agent in (AGENTS[1], AGENTS[0]))
    assert own["hosts"]["operational_zone_a_user-2"]["pending"] == cage4.VERBS.index("restore")
    assert other["messages"] == dict.fromkeys(AGENTS[2:], 0) | {AGENTS[1]: 129}
    assert "operational_zone_a_user" not in repr(team.snapshot.participant_behavior_history[team.player.address])
    assert team.runtime.status()["observations"] == []


def test_a_new_target_goes_on_from_a_snapshot_with_blocks_and_messages():
    first = Team(cage4_plan(steps=60), seed=2)
    block = "block restricted_zone_a_subnet from internet_subnet"
    for number, agent in enumerate([*AGENTS, *AGENTS[:4]], 1):
        first.play(agent, block if agent == AGENTS[0] else "monitor", message=number)
    second = Team(cage4_plan(steps=60), seed=2)
    second.snapshot = first.snapshot
    assert first.play(AGENTS[4], "sleep").success and second.play(AGENTS[4], "sleep").success
    assert second.views() == first.views()
    text, _ = second.views()[AGENTS[0]]
    assert "blocks internet_subnet" in text and "blue_agent_1 says 00000111" in text


@pytest.mark.slow
def test_objectives_can_ask_about_hosts_and_the_teams_score(tmp_path):
    sdl = document("cage4")
    usual = sdl["propositions"]["service-runs"]
    exists = {"kind": "boolean", "property": "exists", "expected": True}
    unit = {"unit": "points", "unit_semantic_ref": "urn:test:points"}
    free = {"kind": "number", "property": "restore", "operator": "equals", "expected": 0, **unit}
    asked = {"ten-users": ("nodes.admin_network_user", exists), "free": ("agents.blue_agent_3", free)}
    for name, (subject, predicate) in asked.items():
        predicate["semantic_ref"] = "urn:test:it"
        sdl["propositions"][name] = usual | {"subjects": [subject], "predicate": predicate}
        sdl["assertions"][f"is-{name}"] = {"proposition": name, "role": "postcondition"}
        sdl["objectives"][name] = {"owner": "defenders", "success": {"assertions": [f"is-{name}"]}}
    team = Team(make_plan(create_target(scenario="cage4"), save(tmp_path, sdl), steps=2))
    for agent in AGENTS:
        team.play(agent, "sleep")
    passed = {address.rpartition(".")[2]: one["passed"] for address, one in team.target.evaluator.results().items()}
    assert "admin_network_subnet_user_host_9" not in team.env.truth().hosts
    assert passed == {"defend": True, "free": True, "ten-users": False}


@pytest.mark.slow
def test_all_five_can_terminate_when_the_snapshot_is_full(monkeypatch):
    team = Team(cage4_plan(steps=60))
    monkeypatch.setattr(participant, "LIMITS", participant.LIMITS.model_copy(update={"max_nodes": 5000}))
    monkeypatch.setattr(participant, "_limits_before", participant._limits_before.__wrapped__)
    for agent in AGENTS * 59:
        team.snapshot = copy(team.snapshot)  # as a control plane passes it
        if not (result := team.play(agent, "sleep", message=255)).success:
            break
    assert "near raes's limit" in message(result) and team.runtime.status()["steps"] > 0
    for player in team.players.values():
        assert team.control("terminate", player.address).success
    assert participant.has_room(team.snapshot, calls=0)


def test_the_shipped_file_is_what_convert_writes():
    assert CliRunner().invoke(app, ["convert", "cage4"]).stdout == FILE.read_text(), (
        f"run: aces-gym convert cage4 > {FILE}"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (put("infrastructure", "admin_network_user", "count", 4), "admin_network_user.count: .* has 10 here, not 4"),
        (put("infrastructure", "admin_network_subnet", "links", ["internet_subnet"]), "admin_network_subnet.links"),
        (put("nodes", "printer", {"type": "compute"}), "nodes.printer: the game has no such node"),
        (put("nodes", "office_network_user", "source", "linux"), "nodes.office_network_user.source"),
        (put("content", "settings", "text", "green: false"), "a setting can't be 'green'"),
        (put("content", "settings", "text", "red: ${red}"), "variables.steps: it is 7"),
        (put("agents", "blue_agent_5", {"role": "blue"}), "agents.blue_agent_5: the game has no such agent"),
        (put("agents", "blue_agent_2", "actions", []), "agents.blue_agent_2: it needs actions"),
        (put("agents", "red", "actions", ["sleep"]), "agents.red.actions"),
        (
            put("observation_boundaries", "blue_agent_1-view", "observable_refs", ["nodes.operational_zone_a_subnet"]),
            "leaves out nodes.operational_zone_a_server",
        ),
    ],
)
@pytest.mark.slow
def test_what_the_game_would_ignore_is_refused_by_name(tmp_path, change, cause):
    sdl, target = document("cage4"), create_target(scenario="cage4")
    change(sdl)
    with pytest.raises(InputError, match=cause):
        plan = make_plan(target, save(tmp_path, sdl), steps=7)
        raise InputError(" ".join(found.message for found in target.provisioner.validate(plan.provisioning)))


def test_one_games_file_is_refused_where_the_others_is_expected():
    for read in (load_family, lambda path: gym.make("aces_gym/Cage2-v0", scenario=path)):
        with pytest.raises(InputError, match=r"cage4\.sdl\.yaml: this describes the game cage4"):
            read(FILE)
    with pytest.raises(InputError, match="cage4 is a game of its own"):
        gym.make("aces_gym/Cage2-v0", scenario="cage4")
    with pytest.raises(InputError, match="engine can't be 'cyborg'"):
        create_target("cyborg", scenario="cage4")


def test_the_registry_makes_the_target_by_either_keyword():
    register(registry := BackendRegistry())
    for keyword in ("scenario", "scenario_name"):
        target = registry.create("aces-gym", **{keyword: "cage4"})
        assert target.manifest.participant_runtime.supported_participant_roles == {"blue"}
        assert target.provisioner.validate(cage4_plan(steps=60).provisioning) == []


@pytest.mark.slow
def test_the_published_suite_passes(tmp_path):
    result = CliRunner().invoke(app, ["conformance", "--scenario", "cage4", "--out", str(tmp_path / "report.json")])
    report = json.loads((tmp_path / "report.json").read_text())
    assert (result.exit_code, report["passed"], report["profile"]) == (0, True, "full-remote-control-plane")
    assert {case["outcome"] for case in report["cases"]} == {"passed"}
    assert {"target-provisioning", "realization-positive-1"} <= {case["name"] for case in report["cases"]}


@pytest.mark.slow
def test_the_harness_notices_an_engine_that_plays_other_settings(monkeypatch):
    monkeypatch.setattr(simulator, "Cage4ParallelEnv", lambda **keywords: cage4.parallel_env(**keywords | {"steps": 9}))
    harness, basis = conformance_harness("cage4"), ExecutionBasis.HERMETIC_LIVE
    run = run_realization_conformance(create_target(scenario="cage4"), harness=harness, execution_basis=basis)
    assert {found.address for case in run.cases for found in case.diagnostics} == {"provision.content.settings"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("routes")
    (root / "experiment.yaml").write_text(EXPERIMENT)
    (root / "agent.py").write_text(AGENT)
    for via in ("env", "aces"):
        run_study(root / "experiment.yaml", root / via, via=via)
    return root


def rows(path):
    folder = ResultFolder(path)
    return [row for trial in folder.trials for row in folder.rows(trial).to_pylist()]


@pytest.mark.slow
def test_both_routes_give_equal_rows_and_the_record_verifies(root):
    played = rows(root / "aces")
    assert played == rows(root / "env")
    assert [row["status"] for row in played] == ["completed"] * 2 and np.any(played[0]["messages"])
    assert CliRunner().invoke(app, ["verify", str(root / "aces")]).exit_code == 0

    (record,) = (root / "aces" / "runs").iterdir()
    run = json.loads((record / "run.json").read_text())
    assert run["result_summaries"]["score"]["value"] == np.mean([row["score"] for row in played])
    agents = run["participant_implementation_provenance"]["participant_implementations"]
    assert [one["participant_address"].rpartition(".")[2] for one in agents if one["configuration_digest"]] == [*AGENTS]
    assert json.loads((record / "setup.json").read_text()).keys() == {"engine", "python", "aces-gym", "raes"}
    assert "CAGE Challenge 2" not in (root / "aces" / "inputs" / "request.json").read_text()


@pytest.mark.slow
def test_a_studys_request_runs_as_its_experiment_does(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    arguments = ["run", "env/inputs/request.json", "--agent", "agent.py:Chatty", "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    assert rows(tmp_path / "out") == rows(root / "env")


@pytest.mark.slow
def test_episodes_too_long_for_a_control_plane_are_refused_before_the_study_starts(tmp_path):
    (tmp_path / "experiment.yaml").write_text("{scenario: cage4, episodes: 1, agent: sleep}")
    with pytest.raises(InputError, match=r"at most 110 steps per episode here, not 500.*--via env"):
        run_study(tmp_path / "experiment.yaml", tmp_path / "out", via="aces")
    assert not (tmp_path / "out").exists()
