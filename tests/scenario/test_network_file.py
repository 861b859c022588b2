import gymnasium as gym
import pytest

from aces_gym import InputError, load_scenario
from aces_gym.scenario import PortFilter
from tests.support import ENV, ROOT

PLANT = (ROOT / "examples/plant.yaml").read_text()
FACTORY = ROOT / "examples/factory.yaml"
RULE = "from: {servers: [22, 80-443]}"


@pytest.fixture
def saved(tmp_path):
    def save(edits, encoding="utf-8"):
        text = PLANT
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "plant.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "plant.yaml"

    return save


def subnet(path, name):
    return next(one for one in load_scenario(path).subnets if one.name == name)


def stops_the_service(path, seed):
    env = gym.make(ENV, scenario=path).unwrapped
    env.reset(seed=seed)
    for _ in range(100):
        env.step(env.game.action_index("sleep"))
    return env.truth().hosts["scada"].service_stopped


def test_the_plant_is_what_its_file_says():
    plant = load_scenario(ROOT / "examples/plant.yaml")
    hosts = {host.name: host for host in plant.hosts}
    assert list(hosts) == ["laptop", *(f"desk{n}" for n in range(8)), "mail", "erp", "scada"]
    assert (plant.red.foothold.host, plant.red.target, hosts["erp"].confidentiality) == ("laptop", "scada", 2.5)
    assert [hosts[name].roles for name in ("desk0", "erp", "scada")] == [(), ("enterprise",), ("operational",)]
    assert [one.closed_to for one in plant.subnets] == [(), ("plant",), ("office",)]
    assert plant.subnets[2].filters == (PortFilter(source="servers", ranges=((22, 22), (80, 443))),)


SAME = {
    "crlf": {"\n": "\r\n"},
    "bom": {"# A plant": "\ufeff# A plant"},
    "document marks": {"network:": "---\nnetwork:", "high}\n": "high}\n...\n"},
    "capitals": {"  office:": "  Office:", "target: scada": "target: SCADA", "medium": "Medium", "erp:": "ERP:"},
    "quotes": {"[22, 80-443]": "['22', \"80-443\"]", "count: 8": "count: '8'", "2.5": "'2.5'"},
    "numbers for levels": {"medium": "1", "high": "10.0", "confidentiality: none": "confidentiality: 0"},
    "ports in pieces": {"[22, 80-443]": "[101 - 443, 22, 80\u2013100, 22]"},
    "one source": {"from: [office]": "from: office"},
    "all ports": {"from: [office]": "from: {office: all, servers: [0-65535]}"},
    "a list of rules": {RULE: "from:\n      - plant\n      - servers: [22, 80-443]"},
    "from all": {"  office:\n": "  office:\n    from: all\n"},
    "a merge": {"mail: {": "mail: &server {", "erp: {": "erp: {<<: *server, "},
    "a merge of hosts": {"      laptop:": "      <<: {laptop: {image: gateway}}\n      laptop:"},
    "an alias": {"target: scada": "target: &target scada", "reveals: scada": "reveals: [*target]"},
    "stated defaults": {"subnets:": "rules: Repaired\nred: pathfinder\ngreen: no\nsubnets:"},
}


@pytest.mark.parametrize("edits", SAME.values(), ids=SAME)
def test_another_way_to_type_it_gives_the_same_game(saved, edits):
    clean, typed = load_scenario(saved({})), load_scenario(saved(edits))
    assert (typed.digest, typed.wording.settings) == (clean.digest, clean.wording.settings)


def test_a_file_from_windows_in_utf_16(saved):
    assert load_scenario(saved({})) == load_scenario(saved({"\n": "\r\n"}, "utf-16"))


MISTAKES = [
    ({"network: plant\n": ""}, 2, "the key 'network' is missing"),
    ({"network:": "Network:"}, 2, "did you mean 'network'"),
    ({"target: scada\n": ""}, 2, "the key 'target' is missing"),
    ({"target: scada": "target: scda"}, 4, "did you mean 'scada'"),
    ({"target: scada": "target: plant"}, 4, "plant is a subnet, so name one of its hosts, such as scada"),
    ({"target: scada": "target: laptop"}, 4, "another host than the foothold"),
    ({"foothold: laptop": "foothold: desk"}, 3, "such as desk0"),
    ({"subnets:": "miss_rate: 10\nsubnets:"}, 5, "from 0 to 1"),
    ({"subnets:": "red: os:system\nsubnets:"}, 5, "there is no attacker"),
    ({"count: 8": "count: 0"}, 9, "from 1 to 512"),
    ({"count: 8": "count: 511"}, 13, "limit of 512 hosts"),
    ({"reveals: servers": "reveals: mail, erp"}, 9, r"write a list as \[a, b\]"),
    ({"reveals: servers": "reveal: servers"}, 9, "did you mean 'reveals'"),
    ({"from: [office]": "from:"}, 11, r"write \[\] or all"),
    ({"from: [office]": "from: none"}, 11, r"write \[\]"),
    ({"from: [office]": "from: [ofice]"}, 11, "did you mean 'office'"),
    ({"from: [office]": "from: [laptop]"}, 11, "laptop is a host"),
    ({"from: [office]": "from: office, plant"}, 11, "in brackets"),
    ({"from: [office]": "from: [office, {office: 22}]"}, 11, "given twice"),
    ({"  servers:": "  all:"}, 10, "another name"),
    ({"mail:": "Desk3:"}, 13, "a host named desk3 already"),
    ({"mail:": "mail server:"}, 13, "a name is"),
    ({"{image: Gateway, confidentiality: medium}": "Gateway"}, 13, "such as {image: gateway}"),
    ({"Gateway": "gatway"}, 13, "did you mean 'gateway'"),
    ({"erp:": "MAIL:"}, 14, "given twice"),
    ({"2.5": "2,5"}, 14, "2,5 as 2.5"),
    ({"2.5": "2.55"}, 14, "whole tenths"),
    ({"2.5": "-1"}, 14, "not negative"),
    ({"mail: {": "mail: &server {", "erp: {": "erp: {<<: *server, ", "2.5": "hihg"}, 14, "did you mean 'high'"),
    ({"80-443": "443-80"}, 16, "rising range"),
    ({"80-443": "http"}, 16, "expected a port"),
    ({"[22, 80-443]": ""}, 16, "the ports are missing"),
    ({"      scada:": "\tscada:"}, 18, "not tabs"),
]


@pytest.mark.parametrize(("edits", "line", "cause"), MISTAKES)
def test_a_mistake_gets_its_line_and_cause(saved, edits, line, cause):
    with pytest.raises(InputError, match=f"plant.yaml:{line}: .*{cause}"):
        load_scenario(saved(edits))


def test_an_empty_list_admits_only_the_subnet_itself(saved):
    assert subnet(saved({RULE: "from: []"}), "plant").closed_to == ("office", "servers")


def test_all_stands_for_the_other_subnets_that_are_not_named(saved):
    plant = subnet(saved({RULE: "from: {all: [22], servers: all}"}), "plant")
    assert (plant.closed_to, plant.filters) == ((), (PortFilter(source="office", ranges=((22, 22),)),))


@pytest.mark.parametrize("name", ["no", "010", "null", "1e3", "2024-01-02"])
def test_a_name_stays_as_it_was_typed(saved, name):
    plant = load_scenario(saved({"scada": name}))
    assert plant.red.target == plant.host_names[-1] == name


def test_the_target_runs_a_service_whatever_its_image(saved):
    assert stops_the_service(saved({"OP_Server": "gateway"}), seed=0)


def test_the_largest_network_loads(saved):
    assert len(load_scenario(saved({"count: 8": "count: 508"})).hosts) == 512


def test_the_files_settings_are_played(saved):
    env = gym.make(ENV, scenario=saved({"subnets:": "green: true\nred: sleep\nrestore_cost: 2.5\nsubnets:"})).unwrapped
    env.reset(seed=0)
    assert env.step(env.game.action_index("restore erp"))[1] == -2.5
    assert any(env.step(0)[0].any() for _ in range(30))  # only green can be seen


def test_the_factory_is_short_and_pathfinder_gets_through_it():
    text, factory = FACTORY.read_text(), load_scenario(FACTORY)
    assert len(text.splitlines()) < 50 and "count" not in text
    assert (len(factory.hosts), len(factory.subnets)) == (25, 4)
    assert all(stops_the_service(FACTORY, seed) for seed in range(3))
