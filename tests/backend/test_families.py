import itertools
import random
from collections import Counter
from contextlib import suppress

import gymnasium as gym
import pytest
import raes
import yaml
from raes.scenario import ExpandedScenario
from raes_contracts import contracts
from raes_runtime import RuntimeControlPlane

from aces_gym import InputError, load_scenario
from aces_gym.backend import Family, Player, create_target, deploy, load_family, load_sdl, make_plan, succeed
from aces_gym.backend.sdl.families import validated
from aces_gym.scenario import CAGE2, CATALOGUE
from tests.backend.driving import Direct, document, edit_game, from_yaml, plan_of, put, save
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "cage2-family.sdl.yaml"
OWN = {"user2": "present", "user4_image": "linux_user_host2", "enterprise1_value": "medium", "op_host2_count": 1}
ODD = {"user2": "absent", "user4_image": "windows_user_host2", "enterprise1_value": "high", "op_host2_count": 3}


@pytest.fixture(scope="module")
def family():
    return load_family(EXAMPLE)


def example():
    return from_yaml(EXAMPLE.read_text())


def parameter(variable, *values, **domain):
    return {
        "kind": "parameter",
        "target": {"variable": variable},
        "domain": domain or {"kind": "enum", "values": list(values)},
    }


def presence(node, present=None, absent=None):
    members = {"present": {"present": True, **(present or {})}, "absent": {"present": False, **(absent or {})}}
    return {
        "kind": "alternative",
        "target": {"kind": "structural", "owner": node, "slot": "nodes.presence"},
        "alternatives": {name: member | {"kind": "node-presence"} for name, member in members.items()},
    }


def bare_family(points, **sections):
    """Only the points matter. raes doesn't validate it, which would take long for many points."""
    return Family(ExpandedScenario(name="bare", variation_points=points, **sections))


def host(scenario, name):
    return scenario.hosts[scenario.host_names.index(name)]


@pytest.mark.slow
def test_the_example_holds_cage2_and_both_attackers_play_every_member(family):
    assert family.member(OWN) == load_sdl(ROOT / "aces_gym/backend/sdl/cage2.sdl.yaml")
    networks = {family.member(choice).scenario for choice in family.combinations()}
    assert len(networks) == 24
    for network, red in itertools.product(networks, ["b_line", "meander"]):
        envs = gym.make_vec("aces_gym/Cage2-v0", 16, scenario=network, red=red, green=True, steps=60, engine="fast")
        envs.reset(seed=0)
        assert min(envs.step([0] * 16)[1].min() for _ in range(59)) <= -10  # red has stopped the service


def test_a_member_has_what_was_chosen(family):
    network = family.member(ODD).scenario
    copies = ("op_host2", "op_host2-2", "op_host2-3")
    assert "user2" not in network.model_dump_json()
    assert network.green.targets[:4] == ("user0", "user1", None, "user3")
    assert host(network, "user4").image == CATALOGUE["windows_user_host2"]
    assert host(network, "enterprise1").confidentiality == "high"
    assert network.host_names[6:10] == (*copies, "op_server0")
    assert network.subnets[1].hosts[-3:] == network.green.sessions[-3:] == copies
    assert tuple(sensor.host for sensor in network.blue.sensors[-3:]) == copies
    assert [reveal.host for reveal in host(network, "op_host2-3").reveals] == ["op_host2-3"]


@pytest.mark.slow
def test_the_backend_plays_a_member(family):
    target = create_target("fast")
    plan = make_plan(target, family.instantiate(ODD))
    player = Player(plan)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        succeed(plane, plane.initialize_participant_episode(player.address))
        player.act(plane, "restore", host="nodes.op_host2-3")
        with pytest.raises(InputError, match="allowed_values"):
            player.request("restore", host="nodes.op_host2-4")
    env = target.provisioner.shared.simulator.env
    assert (env.game.scenario, env.score.action_cost) == (family.member(ODD).scenario, -1)


def test_a_family_is_never_taken_for_one_network():
    for use in (load_scenario, lambda path: make_plan(create_target(), path)):
        with pytest.raises(InputError, match="a family of networks, which varies in user2"):
            use(EXAMPLE)


def test_a_choice_gives_its_outcomes(family):
    outcomes = family.outcomes(ODD)
    assert {name: one.value if one.kind == "literal" else one.member_id for name, one in outcomes.items()} == ODD
    for choice, cause in [
        (ODD | {"user2": "absnt"}, "user2 can't be 'absnt'; did you mean 'absent'"),
        (ODD | {"op_host2_count": True}, "op_host2_count can't be True; choose from 1, 3"),
        (ODD | {"user3": "absent"}, "no point 'user3'; did you mean 'user2'"),
        ({"user2": "absent"}, "no value for the point enterprise1_value"),
    ]:
        with pytest.raises(InputError, match=cause):
            family.member(choice)


@pytest.mark.parametrize("seed", range(4))
def test_the_combinations_are_those_that_raes_selects(seed):
    rng, names, members = random.Random(seed), ["a", "b", "c", "d"], ["absent", "present"]
    family = None
    while family is None:

        def relation(name):
            other = rng.choice([other for other in names if other != name])
            return {rng.choice(["requires", "excludes"]): [{"point": other, "members": [rng.choice(members)]}]}

        points = {name: presence(name, relation(name)) for name in names}
        scenario = ExpandedScenario(
            name="x", nodes={name: {"type": "compute"} for name in names}, variation_points=points
        )
        with suppress(InputError):  # raes wants every member to be possible
            family = Family(validated(scenario, "x"))
    allowed = []
    for values in itertools.product(members, repeat=len(names)):
        choice = dict(zip(names, values, strict=True))
        outcomes = {
            k: contracts.ExperimentSelectionMemberOutcomeModel(kind="member", member_id=v) for k, v in choice.items()
        }
        try:
            raes.select_scenario_family(scenario, outcomes)
        except ValueError:
            with pytest.raises(InputError, match="forbid"):
                family.outcomes(choice)
        else:
            allowed.append(choice)
    assert len(allowed) < 16
    assert sorted(family.combinations(), key=repr) == sorted(family.sample(len(allowed), seed), key=repr) == allowed


def test_a_sample_is_uniform_under_constraints():
    points = {"a": presence("a", {"requires": [{"point": "b", "members": ["present"]}]}), "b": presence("b")}
    family = bare_family(points)
    counts = Counter(repr(family.sample(2, seed)) for seed in range(1200))
    assert len(counts) == 6 and all(160 < count < 240 for count in counts.values())
    with pytest.raises(InputError, match="can't sample 4 distinct combinations, since the family has 3"):
        family.sample(4, 0)


def test_a_sample_is_fixed_by_the_seed_and_the_points(family):
    reordered = bare_family(dict(reversed(example()["variation_points"].items())))
    assert family.sample(3, 7) == reordered.sample(20, 7)[:3] != family.sample(3, 8)
    assert [family.combinations().index(choice) for choice in family.sample(6, 0)] == [23, 12, 0, 3, 15, 16]


def test_huge_families_are_sampled_but_not_listed():
    names = [f"n{number:02}" for number in range(60)]
    free = bare_family({name: presence(name) for name in names})
    needs = {name: {"requires": [{"point": last, "members": ["present"]}]} for last, name in itertools.pairwise(names)}
    chain = bare_family({name: presence(name, needs.get(name)) for name in names})
    real = bare_family({"x": parameter("x", kind="numeric-interval", numeric_type="number", lower=1, upper=2)})
    assert len(set(map(repr, free.sample(100, 0)))) == 100
    assert sorted(list(choice.values()).count("present") for choice in chain.sample(61, 0)) == list(range(61))
    assert len({choice["x"] for choice in real.sample(50, 0) if 1 < choice["x"] < 2}) == 50
    for family in (free, real):
        with pytest.raises(InputError, match="use `sample`"):
            family.combinations()


@pytest.mark.parametrize(
    ("point", "values", "cause"),
    [
        ("user4_image", ["gatewey"], "user4_image = 'gatewey': nodes.user4.source"),
        ("enterprise1_value", ["huge"], "enterprise1_value = 'huge': .*confidentiality"),
        ("op_host2_count", [10**9, 600], "op_host2_count = 1000000000: .*limit is 512"),
        ("steps", [0, 5], "steps = 0: steps must be"),
        ("red", ["bline", "meander"], "red = 'bline': .*did you mean 'b_line'"),
    ],
)
def test_an_unplayable_member_names_only_the_point_at_fault(tmp_path, point, values, cause):
    sdl = {
        key: value
        for key, value in example().items()
        if key not in ("agents", "action_contracts", "objectives", "workflows")
    }
    del sdl["variables"]["red"]["allowed_values"]
    sdl["variation_points"] |= {"red_delay": parameter("red_delay", 0, 1), point: parameter(point, *values)}
    with pytest.raises(InputError, match=rf"(?s)edited.sdl.yaml: {cause}"):
        load_family(save(tmp_path, sdl)).member(OWN | {"red_delay": 0, point: values[0]})


def test_a_misspelt_host_is_an_error_even_beside_an_absent_one(tmp_path):
    sdl = example()
    edit_game(sdl, put("hosts", 10, "name", "usr2"))
    with pytest.raises(InputError, match=r"yaml: /aces-gym/game.yaml lists usr2, .*did you mean 'user2'"):
        load_family(save(tmp_path, sdl)).member(ODD)


def test_a_host_that_the_game_needs_cannot_be_absent(tmp_path):
    sdl = example()
    sdl["variation_points"]["entry"] = presence("user0")
    with pytest.raises(InputError, match=r"yaml: entry = 'absent': .*the role foothold"):
        load_family(save(tmp_path, sdl)).member(OWN | {"entry": "absent"})


def test_references_vary_and_other_points_are_refused(tmp_path):
    sdl = document()
    sdl["entities"]["board"] = {"role": "blue"}
    sdl["variation_points"] = {
        "where": {
            "kind": "governed-reference",
            "target": {"owner": "user3-pi", "slot": "accounts.node"},
            "domain": {"kind": "governed-reference", "authority": "us", "allowed_refs": ["user3", "defender"]},
        },
        "owner": {
            "kind": "alternative",
            "target": {"owner": "defend", "slot": "objectives.owner"},
            "alternatives": {"us": {"reference": "defenders"}, "them": {"reference": "board"}},
        },
    }
    network, _, goals = load_family(save(tmp_path, sdl)).member({"where": "defender", "owner": "them"})
    weak = [any(one.weak_password for one in host(network, name).image.accounts) for name in ("defender", "user3")]
    assert (weak, goals["objectives"]["defend"]["owner"]) == ([True, False], "board")
    for kind in ("subset", "order"):
        point = {"kind": kind, "target": {"owner": "defend", "slot": "objectives.targets"}}
        with pytest.raises(InputError, match=f"variation_points.x: this {kind} point varies objectives.targets"):
            bare_family({"x": point | {"members": {"a": {"reference": "nodes.user1"}}}})


def test_a_family_that_raes_alone_has_read_has_optional_hosts():
    sdl = example()
    del sdl["accounts"]
    family = Family(
        validated(
            ExpandedScenario.model_validate(raes.parse_sdl(yaml.safe_dump(sdl)).model_dump(exclude_unset=True)), "x"
        )
    )
    assert raes.canonical_sdl_digest(family.realizable) == raes.canonical_sdl_digest(family.scenario)
    game = Direct(make_plan(create_target(), family.instantiate(ODD)))
    assert game.env.game.scenario == family.member(ODD).scenario


@pytest.mark.slow
def test_a_counted_node_stands_for_all_its_hosts(tmp_path):
    sdl = document()
    for node in ("user0", "op_server0"):
        sdl["infrastructure"][node]["count"] = 2
    sdl["propositions"]["service-runs"]["quantifier"] = "any"
    network, _, goals = load_sdl(save(tmp_path, sdl))
    assert host(network, "op_server0-2").image == CATALOGUE["op_server"]
    assert [reveal.host for reveal in host(network, "enterprise2").reveals[1:]] == ["op_server0", "op_server0-2"]
    assert (network.red.foothold.host, network.red.target) == ("user0", "op_server0")
    assert goals["propositions"]["service-runs"]["subjects"] == ["nodes.op_server0", "nodes.op_server0-2"]

    sdl["infrastructure"]["user0"]["count"] = 1
    game = Direct(plan_of(sdl, steps=40))
    game.control("initialize")
    game.act("sleep", 40)
    assert game.env.truth().hosts["op_server0"].service_stopped and game.objective["passed"]

    sdl["nodes"]["op_server0-2"] = sdl["nodes"]["op_host0"]
    with pytest.raises(InputError, match="makes op_server0-2, which is another node's name"):
        load_sdl(save(tmp_path, sdl))


def test_an_images_services_and_accounts_are_had_only_on_request(tmp_path):
    sdl = document()
    del sdl["nodes"]["user1"]["services"], sdl["accounts"]["user3-pi"]
    sdl["nodes"]["user3"]["services"] = [{"name": "ftp", "port": 21}]
    sdl["accounts"]["user4-pi"]["password_strength"] = "strong"
    edit_game(sdl, lambda game: [one.update(services="image", accounts="image") for one in game["hosts"][-2:]])
    network = load_scenario(save(tmp_path, sdl))
    user1, user3, user4 = (host(network, f"user{number}").image for number in (1, 3, 4))
    assert user1.processes == ()
    assert [process.ports[0] for process in user3.processes] == [80, 3389, 443, 25, 21]
    assert user3.accounts == host(CAGE2, "user3").image.accounts
    assert not any(account.weak_password for account in user4.accounts)


def module(folder, name, sdl):
    exports = {section: list(names) for section, names in sdl.items() if section != "name"}
    content = sdl | {"name": name, "module": {"id": f"my/{name}", "version": "1.0.0", "exports": exports}}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))


@pytest.mark.slow
def test_imported_nodes_go_by_short_or_dotted_names(tmp_path):
    sdl = document()
    del sdl["name"]
    variables, content = sdl.pop("variables"), sdl.pop("content")
    module(tmp_path, "net", {key: value for key, value in sdl.items() if key != "workflows"})
    extra = {"nodes": {"user1": {"type": "compute", "source": "gateway"}, "lab": {"type": "switch"}}}
    module(tmp_path, "lab", extra | {"infrastructure": {"lab": 1, "user1": {"links": ["lab"]}}})
    root = {
        "name": "cage2",
        "imports": [{"source": f"local:{name}.yaml", "namespace": name} for name in ("net", "lab")],
        "variables": variables,
        "content": {name: item | {"target": "net.defender"} for name, item in content.items()},
        "variation_points": {"spare": presence("net.user3")},
    }
    game = root["content"]["game"]
    game["text"] = game["text"].replace("user1", "net.user1").replace("op_host0", "net.op_host0")
    edit_game(root, lambda game: game["hosts"].append({"name": "lab.user1", "watched": False}))
    family = load_family(save(tmp_path, root))

    assert host(family.member({"spare": "present"}).scenario, "user3") == host(CAGE2, "user3")
    network = family.member({"spare": "absent"}).scenario
    assert network.host_names[-4:] == ("net-user1", "user2", "user4", "lab-user1")
    game = Direct(make_plan(create_target(), family.instantiate({"spare": "absent"})))
    assert game.env.game.scenario == network
    assert game.control("initialize", game.player.address).success and game.act("restore net.user1").success
