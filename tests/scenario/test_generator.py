import hashlib
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from aces_gym import InputError, generate_scenario, load_scenario, load_suite
from aces_gym.cli import app
from aces_gym.scenario import CAGE2, CATALOGUE
from aces_gym.scenario.generate import is_suite, named_networks
from testkit.attacks import RULES, count_crashes, steps_to_target
from testkit.differential import run_generated
from tests.support import DEAD_END

SUITES = {"suite:train": (1000, 8, 40), "suite:test": (100, 8, 40), "suite:large": (20, 60, 200)}
# Published numbers rest on these. If one differs, undo the change that caused it.
DIGESTS = {
    "suite:train": "c4e57baf50a00f7158bfea17a25abe0a622d85fe8f484091955bb7bd549777da",
    "suite:test": "938c894916f090eb58028b71d936ce88cf288999aa9c5fcf7f31a8c25d88c857",
    "suite:large": "3ef7761e8bcffcdef78a81c83199654bb4adb5924ca23cf9734e9b7f8679991d",
}
SEEDS_DIGEST = "28eb9b30bfa443f2f3571a89211f9c6db7e9135184bfe7194ea85b5f324271fc"


def digest(networks):
    return hashlib.sha256("".join(network.digest for network in networks).encode()).hexdigest()


def every_network():
    return [network for suite in SUITES for network in load_suite(suite)]


def subnet_of(network, host):
    return next(subnet for subnet in network.subnets if host in subnet.hosts)


def leads(network):
    return {host.name: [r.host for r in host.reveals if r.host != host.name] for host in network.hosts}


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_has_its_length_and_sizes(suite):
    sizes = [len(network.hosts) for network in load_suite(suite)]
    assert (len(sizes), min(sizes), max(sizes)) == SUITES[suite]


def test_the_networks_never_change():
    assert {suite: digest(load_suite(suite)) for suite in SUITES} == DIGESTS
    assert digest(generate_scenario(seed, hosts) for seed in (0, 2**70) for hosts in (6, 13, 256)) == SEEDS_DIGEST


def test_a_networks_name_loads_it_wherever_a_scenario_goes():
    networks = named_networks("suite:test")
    network = networks["suite:test/7"]
    assert list(networks.values()) == load_suite("suite:test")
    assert load_suite("suite:test/7") == [network] == [load_scenario("suite:test/7")]
    assert gym.make("aces_gym/Cage2-v0", scenario="suite:test/7").unwrapped.game.scenario == network
    assert [is_suite(source) for source in ("suite:test/7", "suite:typo", "cage2", CAGE2)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        (load_suite, ["suite:tests"], "choose from suite:train, suite:test, suite:large"),
        (load_suite, [None], "choose from suite:train"),
        (load_suite, ["suite:test/100"], "choose from suite:test/0 to suite:test/99"),
        (load_suite, ["suite:large/-1"], "suite:large/0 to suite:large/19"),
        (load_suite, ["suite:test/"], "suite:test/0 to"),
        (load_scenario, ["suite:test"], "100 networks, and one is needed here, such as suite:test/0"),
        (generate_scenario, [-1], "seed must be a whole number of at least 0"),
        (generate_scenario, [1.0], "seed must be"),
        (generate_scenario, [True], "seed must be"),
        (generate_scenario, [0, 5], "hosts must be a whole number from 6 to 256"),
        (generate_scenario, [0, 257], "hosts must be"),
    ],
)
def test_bad_input_is_refused_with_the_choices(call, arguments, message):
    with pytest.raises(InputError, match=message):
        call(*arguments)


def test_every_size_can_be_generated():
    sizes = [*range(6, 50), 99, 100, 255, 256]
    assert [len(generate_scenario(size, size).hosts) for size in sizes] == sizes
    assert generate_scenario(np.int64(3)) == generate_scenario(3, hosts=13) != generate_scenario(4)


def test_no_two_networks_are_alike_even_without_names_order_and_routes():
    def outline(network):
        facts = {host.name: (host.image.name, host.confidentiality, host.availability) for host in network.hosts}
        return tuple(sorted(tuple(sorted(map(facts.get, subnet.hosts))) for subnet in network.subnets))

    assert len({outline(network) for network in [*every_network(), CAGE2]}) == 1121


def test_b_lines_script_holds_on_every_network_and_no_firewall_cuts_it():
    for network in every_network():
        hosts, routes = {host.name: host for host in network.hosts}, leads(network)
        assert all(CATALOGUE[host.image.name] == host.image for host in network.hosts)
        for neighbour in set(subnet_of(network, network.red.entry).hosts) - {network.red.entry}:
            pivot = next(name for name in routes[neighbour] if "enterprise" in hosts[name].roles)
            subnet = subnet_of(network, pivot)
            assert (subnet.guarded_from, subnet.closed_to) == ((), ())
            assert network.red.target in routes[subnet.hosts[2]]
            assert network.blue.server.host not in (neighbour, pivot, subnet.hosts[2])


@pytest.mark.parametrize("rules", RULES)
def test_both_attackers_reach_the_target_and_neither_crashes(rules):
    for network in [*load_suite("suite:test")[::10], *load_suite("suite:large/0"), generate_scenario(0, 6)]:
        assert count_crashes(network, rules, each=2, seed=0) == {"episodes": 32}
        assert np.isfinite(steps_to_target(network, rules, seed=0)).all()


def test_a_crash_would_be_counted():
    assert count_crashes(DEAD_END, "release", each=2, seed=0)["attacker"] > 0


@pytest.mark.slow
def test_both_engines_agree_on_generated_networks_and_their_files():
    *_, totals = run_generated(first_case=2, networks=2)
    assert totals["steps"] == 400


def test_a_network_survives_sdl_under_its_name(tmp_path):
    out = tmp_path / "net.sdl.yaml"
    index = next(i for i, network in enumerate(load_suite("suite:test")) if any(s.closed_to for s in network.subnets))
    assert CliRunner().invoke(app, ["convert", f"suite:test/{index}", "--out", str(out)]).exit_code == 0
    assert load_scenario(out) == load_suite("suite:test")[index]
    assert f"name: suite-test-{index}\n" in out.read_text()


PARTS = {
    "foothold": lambda network: network.red.entry,
    "target": lambda network: network.red.target,
    "blue's server": lambda network: network.blue.server.host,
    "a host that green scans": lambda network: network.green.targets[5],
}


def assert_uniform(places):
    """``places`` are pairs of an index and a length."""
    index, length = np.array(places).T
    spread = (index + np.random.default_rng(0).random(len(index))) / length
    assert stats.kstest(spread, "uniform").pvalue > 0.001


@pytest.mark.parametrize("part", PARTS)
def test_neither_place_nor_name_tells_a_hosts_part(part):
    networks = load_suite("suite:train")
    found = [(network, PARTS[part](network)) for network in networks]
    assert_uniform([(network.host_names.index(host), len(network.hosts)) for network, host in found])
    assert_uniform([(network.subnets.index(subnet_of(network, host)), len(network.subnets)) for network, host in found])
    if part in ("foothold", "target"):  # the others are in subnets whose third host B_line fixes
        members = [(subnet_of(network, host).hosts, host) for network, host in found]
        assert_uniform([(hosts.index(host), len(hosts)) for hosts, host in members])


def test_names_and_lists_say_no_more_than_places():
    for network in load_suite("suite:test"):
        assert network.host_names == tuple(f"host{index}" for index in range(len(network.hosts)))
        assert [subnet.name for subnet in network.subnets] == [f"net{index}" for index in range(len(network.subnets))]
        assert tuple(sensor.host for sensor in network.blue.sensors) == network.host_names


def test_neighbours_in_the_order_share_a_subnet_only_by_chance():
    seen = expected = 0
    for network in load_suite("suite:train"):
        homes = [subnet_of(network, host).name for host in network.host_names]
        seen += sum(map(str.__eq__, homes, homes[1:]))
        expected += sum(count * (count - 1) for count in Counter(homes).values()) / len(homes)
    assert abs(seen - expected) < 3 * expected**0.5


def traits(network):
    hosts = {host.name: host for host in network.hosts}
    target = hosts[network.red.target]
    return {
        "subnets": len(network.subnets),
        "hosts in the entry subnet": len(subnet_of(network, network.red.entry).hosts),
        "hosts beside the target": len(subnet_of(network, target.name).hosts),
        "enterprise hosts": sum("enterprise" in host.roles for host in network.hosts),
        "guarded subnets": sum(bool(subnet.guarded_from) for subnet in network.subnets),
        "closed subnets": sum(bool(subnet.closed_to) for subnet in network.subnets),
        "hosts that lead to the target": sum(target.name in found for found in leads(network).values()),
        "hosts with a service": sum(host.image.service_pid is not None for host in network.hosts),
        "windows hosts": sum(host.image.os == "windows" for host in network.hosts),
        "the target's values": (target.confidentiality, target.availability),
        "the foothold's image": hosts[network.red.entry].image.name,
    }


def test_networks_differ_and_cage2_is_usual_among_those_of_its_size():
    suite = [traits(network) for network in load_suite("suite:train")]
    same_size = [traits(generate_scenario(seed)) for seed in range(200)]
    for trait, value in traits(CAGE2).items():
        assert max(Counter(network[trait] for network in suite).values()) < 850, trait
        assert sum(network[trait] == value for network in same_size) > 20, trait
