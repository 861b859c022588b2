import random
import re
from typing import get_args

import gymnasium as gym
import pytest
from typer.testing import CliRunner

from aces_gym import InputError, load_scenario
from aces_gym.backend import load_sdl, read_sdl, reference_scenario, write_sdl
from aces_gym.cli import app
from aces_gym.scenario import (
    CAGE2,
    CATALOGUE,
    Account,
    Blue,
    Green,
    Host,
    Image,
    Process,
    Red,
    Reveal,
    Scenario,
    Session,
    Settings,
    Subnet,
)
from aces_gym.scenario.model import ProcessKind, Value, Verb
from tests.backend.driving import NATIVE, document, edit_game, put, save

# Names that SDL uses itself, that YAML reads as something else, or that are too long for a node.
NAMES = ["blue", "game", "episode", "node-1", "no", "null", "007", "1_000", "a-b", "a_b", "h" * 64, "h" * 63, "type"]
TEXTS = ["root", "", " ", "${red}", "100%", "%24{", "HOST$", "Zoë 🙂", "a: b\n", "a-1", "A-1", "null", "%"]


def awkward_scenario(seed):
    rng = random.Random(seed)

    def some(items, least=0, most=3):
        return tuple(rng.sample(list(items), rng.randint(least, min(most, len(items)))))

    def image(name):
        processes = [
            Process(
                pid=rng.randint(0, 5),
                user=rng.choice(TEXTS),
                ports=rng.choices([0, 22, 80, 65535], k=2),
                kind=rng.choice(get_args(ProcessKind)),
                version=rng.choice([None, *TEXTS]),
                fixed_address=rng.choice([None, 0]),
            )
            for _ in range(rng.randint(0, 3))
        ]
        accounts = [Account(name=text, weak_password=rng.random() < 0.7) for text in rng.choices(TEXTS, k=6)]
        service = rng.choice([None, 9])
        return Image(name=name, os="linux", processes=processes, accounts=accounts, service_pid=service)

    def session():
        return Session(host=rng.choice(watched), user=rng.choice(TEXTS))

    names, subnets = some(NAMES, 4, 6), some(NAMES, 2, 4)
    images, watched = [image("gateway"), image("i" * 64), CATALOGUE["internal"]], names[1:]
    rules = {name: some(subnets) for name in subnets}
    return Scenario(
        hosts=[
            Host(
                name=name,
                image=rng.choice(images),
                confidentiality=rng.choice(get_args(Value)),
                availability=rng.choice(get_args(Value)),
                roles=some(["operational", "enterprise_like"]),
                reveals=[Reveal(host=other, subnet=rng.random() < 0.5) for other in some(names)],
                watched=name in watched,
            )
            for name in names
        ],
        subnets=[
            Subnet(
                name=name,
                hosts=some(names) if index else some(names, len(names), len(names)),
                address_bits=rng.randint(4, 8),
                guarded_from=rules[name][:1],
                closed_to=rules[name][1:],
            )
            for index, name in enumerate(subnets)
        ],
        blue=Blue(verbs=some(get_args(Verb), 1), server=session(), sensors=[session() for _ in range(seed * 2)]),
        green=rng.choice([None, Green(sessions=names[:1] * 2, targets=[None] * 8)]),
        red=Red(foothold=Session(host=names[0], user="${x}"), knows=[Reveal(host=names[0])], entry=None, target=None),
    )


def read(tmp_path, sdl):
    return read_sdl(save(tmp_path, sdl))


def host(scenario, name):
    return scenario.hosts[scenario.host_names.index(name)]


def test_the_shipped_file_is_cage2():
    text = reference_scenario().read_text()
    assert text == write_sdl(CAGE2), "run: aces-gym convert cage2 > aces_gym/backend/sdl/cage2.sdl.yaml"
    assert gym.make("aces_gym/Cage2-v0", scenario=str(reference_scenario())).unwrapped.game.scenario == CAGE2
    assert not re.search(NATIVE + r"|cidr|gateway:|pid", text)


@pytest.mark.parametrize("seed", range(10))
def test_any_scenario_comes_back_unchanged(tmp_path, seed):
    scenario, path = awkward_scenario(seed), tmp_path / "x.sdl.yaml"
    path.write_text(write_sdl(scenario), encoding="utf-8")
    assert load_scenario(path) == scenario


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    path = tmp_path / "x.sdl.yaml"
    path.write_text(write_sdl(CAGE2), encoding="utf-8-sig", newline="\r\n")
    assert load_scenario(path) == CAGE2


def test_edits_change_the_game(tmp_path):
    sdl = document()
    sdl["name"] = "my-network"
    sdl["nodes"]["archive"] = dict(sdl["nodes"]["op_host0"])
    sdl["infrastructure"]["archive"] = {"links": ["user"]}
    sdl["nodes"]["user4"]["services"] = [{"name": "web-80", "port": 80}, {"name": "ftp", "port": 21}]
    sdl["accounts"]["intern"] = {"node": "user1", "username": "intern", "password_strength": "weak"}
    sdl["accounts"]["user2-vagrant"]["password_strength"] = "strong"
    sdl["infrastructure"]["enterprise"] = {"acls": [{"from_net": "operational", "action": "deny"}]}
    with pytest.warns(UserWarning, match="archive is in no action's allowed_values"):
        scenario = read(tmp_path, sdl)

    assert scenario.host_names == (*CAGE2.host_names, "archive")
    assert scenario.subnets[2].hosts[-1] == scenario.blue.sensors[-1].host == "archive"
    assert [(p.ports, p.kind, p.file_inclusion) for p in host(scenario, "user4").image.processes] == [
        ((80,), "web", True),
        ((21,), "ftp", False),
    ]
    weak = {h.name: [a.name for a in h.image.accounts if a.weak_password] for h in scenario.hosts}
    assert (weak["user0"], weak["user1"], weak["user2"], weak["archive"]) == (
        ["vagrant"],
        ["vagrant", "intern"],
        [],
        [],
    )
    assert scenario.subnets[0].closed_to == ("operational",)
    assert host(scenario, "user0") == host(CAGE2, "user0")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (put("nodes", "user1", "source", "gatewey"), "user1.source.*did you mean 'gateway'"),
        (put("nodes", "user1", "asset_value", "availability", "critical"), "user1.asset_value.availability"),
        (put("nodes", "user1", "resources", {"ram": "1 GiB", "cpu": 1}), "user1.resources"),
        (put("nodes", "user1", "services", [{"name": "http", "port": 80}]), "port 80.*kind of service"),
        (put("nodes", "user1", "roles", "foothold", "SYSTEM"), "exactly one must have the role foothold"),
        (put("nodes", "user1", "os", "windows"), "user1"),
        (put("features", {"scanner": {"type": "service"}}), "features: the game can't play this"),
        (put("nodes", "user1", "colour", "red"), "colour"),
        (put("infrastructure", "user", "properties", {"cidr": "10.1.0.0/24", "gateway": "10.1.0.1"}), "addresses"),
        (put("infrastructure", "user", "acls", [{"from_net": "enterprise", "ports": [22]}]), "can only deny"),
        (put("infrastructure", "user1", "links", ["enterprise"]), "user1, which is no host linked to user"),
        (put("agents", "blue", "actions", ["sleep"]), "analyse must be in both"),
        (put("content", "game", "text", "red: 1\nred: 2"), r"game.yaml:2: the key 'red' is repeated"),
        (put("content", "settings", "text", "step: 5"), "did you mean 'steps'"),
        (put("nodes", "user1", "source", {"name": "gateway", "version": "2"}), "user1.source.version"),
        (put("nodes", "user1", "roles", "sensor", {"username": "a", "entities": ["defenders"]}), "sensor.entities"),
        (put("action_contracts", "restore", "arguments", {}), "restore.*allowed_values leaves out nodes.defender"),
        (put("objectives", "defend", "targets", ["nodes.user1"]), "objectives.defend.targets"),
        (put("propositions", "service-runs", "predicate", "property", "stopped"), "no property 'stopped'"),
        (put("workflows", "episode", "timeout", 5), "workflows.episode.timeout"),
        (lambda sdl: sdl["content"].pop("game"), "aces-gym convert"),
        (lambda sdl: edit_game(sdl, put("red", "entry", "nobody")), "nobody, which does not exist"),
    ],
)
def test_what_the_game_cannot_play_is_refused_by_name(tmp_path, change, cause):
    sdl = document()
    change(sdl)
    with pytest.raises(InputError, match=rf"(?s)edited\.sdl\.yaml.*{cause}"):
        read(tmp_path, sdl)


def test_a_file_states_its_settings_and_goals(tmp_path):
    assert load_sdl(reference_scenario()) == (CAGE2, Settings(), {})
    sdl = document() | {"name": "mine"}
    sdl["variables"]["red"]["default"] = "meander"
    sdl["content"]["settings"]["text"] = "red: ${red}\nsteps: 30\ngreen: true"
    assert load_sdl(save(tmp_path, sdl)) == (CAGE2, Settings("meander", 30, True), {"name": "mine"})


def test_a_file_without_objectives_or_agents_has_no_goals(tmp_path):
    kept = ("name", "variables", "nodes", "infrastructure", "accounts", "content")
    assert load_sdl(save(tmp_path, {key: document()[key] for key in kept})) == (CAGE2, Settings(), {})


def test_convert_prints_or_writes_but_never_overwrites(tmp_path):
    out, run = tmp_path / "x.sdl.yaml", CliRunner().invoke
    assert run(app, ["convert", "cage2"]).stdout == write_sdl(CAGE2)
    assert run(app, ["convert", "cage2", "--out", str(out)]).exit_code == 0
    assert out.read_text() == write_sdl(CAGE2)
    out.write_text("my edits")
    assert (run(app, ["convert", "cage2", "--out", str(out)]).exit_code, out.read_text()) == (2, "my edits")
    assert run(app, ["convert", str(tmp_path / "absent.yaml")]).exit_code == 2
