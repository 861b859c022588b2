import copy
import hashlib
import random

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from aces_gym import InputError, generate_scenario
from aces_gym.envs import GRAPH_COLUMNS, Link, Memory
from aces_gym.scenario import CAGE2
from testkit.topologies import random_scenario
from tests.support import ENGINES, HIDING, SMALL_SCENARIO, edited, make, make_vec, random_actions


def by_name(env, graph):
    rows = zip(env.game.scenario.host_names, graph["hosts"].tolist(), strict=False)
    return {name: dict(zip(GRAPH_COLUMNS, row, strict=True)) for name, row in rows}


@pytest.mark.parametrize("seed", range(12))
def test_reordering_hosts_only_permutes_the_graph_at_reset(seed):
    rng = random.Random(seed)
    scenario = random_scenario(rng) if seed % 2 else generate_scenario(seed, hosts=8 + 3 * seed)
    order = rng.sample(range(len(scenario.hosts)), len(scenario.hosts))
    subnets = [net.model_copy(update={"hosts": net.hosts[::-1]}) for net in scenario.subnets[::-1]]
    moved = scenario.model_copy(update={"hosts": tuple(scenario.hosts[at] for at in order), "subnets": tuple(subnets)})
    before, after = (make(scenario=one, observation="graph").reset(seed=seed)[0] for one in (scenario, moved))
    np.testing.assert_array_equal(after["hosts"], before["hosts"][order])
    np.testing.assert_array_equal(after["links"], before["links"][np.ix_(order, order)])
    assert not np.array_equal(after["hosts"], before["hosts"])


def test_the_fixed_facts_and_links_of_cage2():
    env = make(observation="graph", slots=15)
    graph, _ = env.reset(seed=0)
    facts = {host: {name: value for name, value in row.items() if value} for host, row in by_name(env, graph).items()}
    everywhere = dict.fromkeys(("start_recency", "session", "sensor", "weak_password", "port_22"), 1)
    assert facts["op_server0"] == pytest.approx(
        everywhere
        | dict.fromkeys(("service", "availability", "operational", "target", "guarded", "to_target"), 1)
        | {"confidentiality": 2 / 3, "subnet_share": 1 / 4, "from_foothold": 1 / 5}
    )
    assert facts["user0"] == pytest.approx(
        everywhere
        | dict.fromkeys(("windows", "port_21", "green_target", "foothold", "foothold_subnet", "from_foothold"), 1)
        | {"subnet_share": 1 / 5, "to_target": 1 / 5}
    )

    def link(source, destination):
        return graph["links"][CAGE2.host_names.index(source), CAGE2.host_names.index(destination)]

    assert link("user1", "user2") == Link.SUBNET | Link.REVEALS_SUBNET
    assert (link("user1", "enterprise1"), link("enterprise1", "user1"), link("user1", "enterprise0")) == (
        Link.REVEALS,
        0,
        0,
    )
    assert (link("user1", "op_host0"), link("op_host0", "user1")) == (Link.GUARDED, 0)
    assert graph["present"].tolist() == [1] * 13 + [0] * 2
    assert not (graph["hosts"][13:].any() or graph["links"][13:].any() or graph["links"][:, 13:].any())


def test_no_route_leads_into_a_closed_subnet():
    closed = edited(lambda draft, _: draft["subnets"][1].update(guarded_from=[], closed_to=["user"]))
    env = make(scenario=closed, observation="graph")
    graph, _ = env.reset(seed=0)
    hosts = by_name(env, graph)
    assert [hosts["op_server0"]["closed"], hosts["op_server0"]["from_foothold"], hosts["user0"]["to_target"]] == [
        1,
        0,
        0,
    ]
    assert graph["links"][8, 7] == Link.CLOSED


def test_the_history_columns_mean_what_the_docs_say():
    env, plain = make(scenario=HIDING, red="meander", observation="graph"), make(scenario=HIDING, red="meander")
    env.reset(seed=1), plain.reset(seed=1)
    events, varied = {name: [] for name in plain.game.hosts}, set()
    for step, action in enumerate(random_actions(100, choices=env.action_space.n), start=1):
        graph, views = env.step(action)[0], plain.project(plain.step(action)[0])
        assert env.project(graph) == views and graph in env.observation_space
        verb, _, acted_on = env.game.actions[action].partition(" ")
        events.get(acted_on, []).append((verb.partition("_")[0], step))
        for name, view in views.hosts.items():
            events[name].append((view.activity, step))
        latest_scan = max(dict(past).get("scan", 0) for past in events.values())
        for name, view in views.hosts.items():
            row, last = by_name(env, graph)[name], dict(events[name])
            scans = sum(what == "scan" and when >= last.get("restore", 0) for what, when in events[name])
            expected = {
                **{what: view.activity == what for what in ("scan", "exploit")},
                **{level: view.compromise == level for level in ("unknown", "user", "privileged")},
                **{"scanned": "scan" in last, "exploited": "exploit" in last, "restored": "restore" in last},
                **{"latest_scan": last.get("scan") == latest_scan, "scans": scans / (scans + 1)},
                "start_recency": 1 / (1 + step),
            }
            for what in ("scan", "exploit", "analyse", "remove", "restore", "decoy"):
                expected[f"{what}_recency"] = 1 / (1 + step - last[what]) if what in last else 0
            np.testing.assert_allclose([row[column] for column in expected], list(expected.values()), rtol=1e-6)
            placed = [value for column, value in row.items() if column.startswith("decoy_") and column not in expected]
            assert any(placed) == bool(env.truth().hosts[name].decoys)
            varied |= {column for column in expected if row[column]}
    assert varied == set(expected)


@pytest.mark.parametrize(("scenario", "slots"), [("cage2", None), (SMALL_SCENARIO, 9)])
def test_a_memory_of_blues_own_observations_gives_the_graph_of_both_engines(scenario, slots):
    keywords = {"scenario": scenario, "red": "meander", "green": True}
    envs = [make(engine=engine, observation="graph", actions="compact", slots=slots, **keywords) for engine in ENGINES]
    plain = make(**keywords)
    memory = Memory(plain.game, 1, "graph", "compact", slots)
    for env in (plain, *envs):
        env.reset(seed=3)
    for action in random_actions(30, choices=len(memory.action_names)):
        played = memory.translate([action])
        seen = plain.step(played[0])[0][None]
        memory.record(played, seen)
        for env in envs:
            np.testing.assert_equal(env.step(action)[0], {name: part[0] for name, part in memory.observe(seen).items()})
            np.testing.assert_array_equal(env.action_masks(), memory.masks()[0])


def test_a_memory_takes_the_game_of_a_padded_env():
    padded, env = (make(scenario=SMALL_SCENARIO, slots=9, observation=kind) for kind in ("challenge", "graph"))
    memory = Memory(padded.game, observation="graph")
    padded.reset(seed=0), env.reset(seed=0)
    for action in random_actions(40, choices=env.action_space.n):
        assert padded.game.actions[memory.translate([action])[0]] in (padded.game.actions[action], "sleep")
        seen = padded.step(action)[0][None]
        memory.record([action], seen)
        np.testing.assert_array_equal(memory.observe(seen)["hosts"][0], env.step(action)[0]["hosts"])


def test_a_memory_refuses_what_its_compiled_code_would_misread():
    memory, quiet = Memory(make().game, 2, "graph"), np.zeros((2, 52))
    for call in (
        lambda: memory.translate([0, 145]),
        lambda: memory.translate([0]),
        lambda: memory.record([0, -1], quiet),
        lambda: memory.record([0, 0], quiet[:, :48]),
        lambda: memory.observe(quiet[0]),
        lambda: memory.forget([True]),
    ):
        with pytest.raises(InputError):
            call()


def test_later_steps_change_no_array_that_was_returned_nor_heed_a_change_to_one():
    envs, twin = (make_vec(4, scenario="suite:test", observation="graph", steps=3) for _ in range(2))
    returned = [envs.reset(seed=0)[0]]
    scribbled, kept = twin.reset(seed=0)[0], copy.deepcopy(returned)
    for action in range(2, 12):
        for array in (*scribbled.values(), twin.action_masks()):
            array[:] = 0
        returned.append(envs.step([action] * 4)[0])
        kept.append(copy.deepcopy(scribbled := twin.step([action] * 4)[0]))
    np.testing.assert_equal(returned, kept)
    np.testing.assert_equal(envs.action_masks(), twin.action_masks())


def test_the_checker_passes():
    check_env(make(scenario="suite:test", observation="graph", actions="compact"), skip_render_check=True)


def test_the_layout_is_that_of_saved_models():
    """This is no check that it is right. It must never change, since users' models were trained on it."""
    envs, digest = make_vec(8, scenario="suite:test", observation="graph", red="meander"), hashlib.sha256()
    envs.reset(seed=0)
    for step in range(60):
        for array in envs.step((37 * step + 5 * np.arange(8)) % 442)[0].values():
            digest.update(array.tobytes())
    assert (len(GRAPH_COLUMNS), digest.hexdigest()[:16]) == (53, "89f1a0ed3ea0ed12")
