import copy
import functools
import operator
import warnings

import pytest
import yaml

from aces_gym import InputError, load_scenario
from aces_gym.errors import suggestion
from aces_gym.scenario.cyborg.names import EXPLOITS
from tests.support import ENGINES, SMALL_SCENARIO, make, plain_cyborg_episode, play, random_actions, small_document

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TEXT = SMALL_SCENARIO.read_text()
DELETE = object()


def process(name, pid, user, port=None, **more):
    connections = {"Connections": [{"local_address": "0.0.0.0", "local_port": port}]} if port else {}
    return {"Process Name": name, "PID": pid, "Username": user, **connections, **more}


def image(os, *processes, **more):
    system = {"OSType": os, "OSDistribution": "x", "OSVersion": "1", "Architecture": "x64"}
    users = [{"Username": "admin"}, {"Username": "guest", "Bruteforceable": True}]
    return {"System info": system, "Processes": list(processes), "User Info": users, **more}


SSH = process("sshd", 7, "root", 22)
OWN_IMAGES = {
    "Velociraptor_Server": image("Linux", process("cron", 3, "root")),
    "Gateway": image("linux", SSH, process("mysql", 8, "root", 3390), process("http", 9, "www", 80, Properties="rfi")),
    "Internal": image("Windows 10", SSH, process("x", 4, "SYSTEM", 139, **{"Process Type": "SMB"})),
    "OP_Server": image(
        "linux", SSH, process("OTService", 5, "root"), Services={"OTService": {"active": True, "PID": 5}}
    ),
    "windows_user_host1": image("windows", process("femitter", 6, "SYSTEM", 21)),
    "windows_user_host2": image("windows", process("rdp", 6, "svc", 3389), process("Web Server", 8, "svc", 443)),
    "linux_user_host2": image("linux", SSH, process("smtp", 8, "mail", 25, **{"Process Version": "Haraka 2.7.0"})),
}


def write(folder, document, images=None):
    if images:
        (folder / "images").mkdir()
        (folder / "images/images.yaml").write_text(yaml.dump({name: {"path": f"{name}_file"} for name in images}))
        for name, content in images.items():
            (folder / f"images/{name}_file.yaml").write_text(yaml.dump({"Test_Host": content}))
    (folder / "net.yaml").write_text(yaml.dump(document, sort_keys=False))
    return folder / "net.yaml"


def changed(path, value):
    document = small_document()
    *parents, key = [int(part) if part.isdigit() else part for part in path.split("/")]
    owner = functools.reduce(operator.getitem, parents, document)
    if value is DELETE:
        del owner[key]
    else:
        owner[key] = value
    return document


def with_images(document, images=OWN_IMAGES):
    native = copy.deepcopy(document)
    for host in native["Hosts"].values():
        host.update(copy.deepcopy(images[host.pop("image")]))
    return native


def with_unwatched_host():
    document = changed("Hosts/Entry Point", {"image": "Gateway", "info": {"Enterprise0": {"Interfaces": "All"}}})
    document["Subnets"]["Office"]["Hosts"].append("Entry Point")
    return document


@pytest.mark.parametrize(
    ("document", "red"),
    [
        (small_document(), "b_line"),
        (with_unwatched_host(), "meander"),
        (changed("Agents/Green/INT/Hosts/User2", {"Interfaces": "All"}), "b_line"),
        (changed("Subnets/Servers/Size", 40), "meander"),
        (changed("Hosts/User1/info/Gone", {"Interfaces": "All"}), "b_line"),
    ],
)
def test_a_file_with_its_own_images_plays_as_it_does_in_plain_cyborg(tmp_path, document, red):
    path = write(tmp_path, document, OWN_IMAGES)
    envs = [make(scenario=path, engine=engine, red=red, green=True) for engine in ENGINES]
    actions = random_actions(60, choices=envs[0].action_space.n)
    expected = plain_cyborg_episode(with_images(document), red, 5, actions, green=True)
    assert min(reward for _, reward in expected) < -1
    for env in envs:
        env.reset(seed=5)
        assert play(env, actions) == expected


def test_names_are_portable_and_roles_are_data():
    scenario = load_scenario(SMALL_SCENARIO)
    assert scenario.host_names == ("console", "enterprise0", "enterprise1", "op_server0", "user0", "user1", "user2")
    assert [host.roles for host in scenario.hosts[:4]] == [(), ("enterprise",), ("enterprise",), ("operational",)]
    assert (scenario.red.entry, scenario.red.target) == ("user0", "op_server0")
    assert scenario.green.targets == (None, "user1", "user2", None, None, "enterprise0", None, None)
    assert scenario.subnets[2].guarded_from == ("office",)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("---\n" + TEXT.replace("Value: Medium", "Value: medium  # é")).encode(),
        TEXT.replace("Size: 3", "Size: '3'").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_scenario(tmp_path, content):
    (tmp_path / "net.yaml").write_bytes(content)
    assert load_scenario(tmp_path / "net.yaml").digest == load_scenario(SMALL_SCENARIO).digest


def test_an_images_folder_of_pictures_is_no_image_folder(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/plot.png").touch()
    assert load_scenario(write(tmp_path, small_document())) == load_scenario(SMALL_SCENARIO)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("Hosts/User1/image", "Gatewy", "Hosts.User1.image: .* no image 'Gatewy'; did you mean 'gateway'"),
        ("Hosts/User1/image", DELETE, "Hosts.User1.image: this key is missing"),
        ("Hosts/User1/AvailabiltyValue", "High", "unknown key; did you mean 'AvailabilityValue'"),
        ("Hosts/User1/confidentiality", "High", "unknown key; did you mean 'ConfidentialityValue'"),
        ("Subnets/Office", {"hosts": ["User0"], "Size": 3}, "Office.hosts: unknown key; did you mean 'Hosts'"),
        ("Hosts/User1/Services", {}, "User1.Services: CybORG reads this key, but it is not supported"),
        ("Agents/Red/INT/Hosts/User0/Processes", "All", "Processes: CybORG reads this key"),
        ("Agents/Yellow", {"actions": []}, "Agents.Yellow: unknown key"),
        ("Agents/Red2", {"actions": []}, "Agents.Red2: .*a game has one attacker"),
        ("Hosts/User1/AvailabilityValue", "Huge", "Hosts.User1.AvailabilityValue: .*'none', 'low'"),
        ("Hosts/User2", DELETE, "Agents.Blue.starting_sessions.6.hostname: there is no host 'User2'"),
        ("Hosts/User9", {"image": "Gateway"}, "Hosts.User9: this host is in no subnet"),
        ("Hosts/user1", {"image": "Gateway"}, "differs from User1 only in case"),
        ("Subnets/Office/Hosts/1", "User0", "User0 is listed twice"),
        ("Subnets/Plant/NACLs/Ofice", {"in": "None"}, "no such subnet; did you mean 'Office'"),
        ("Subnets/Servers/NACLs/all/in", "None", "CybORG crashes when red meets"),
        ("Agents/Blue/INT/Hosts/User1", DELETE, "add User1 to Blue's INT"),
        ("Agents/Blue/actions/2", "Analyze", "did you mean 'Analyse'"),
        ("Agents/Blue/starting_sessions/0/artifacts", [], "collects NetworkConnections"),
        ("Agents/Green/agent_type", "Greenagent", "Green.agent_type: .*'GreenAgent'"),
        ("Agents/Red/agent_type", " ", "Red.agent_type: a name or label is one line"),
        ("Subnets/Servers/NACLs/all/in", [{"PortRange": 22}], r"in.0.PortRange: CybORG crashes .* write \[22, 23\]"),
        ("Subnets/Servers/NACLs/all/in", [{"PortRange": "22-80"}], r"all.in: a PortRange is .* not '22-80'"),
        ("Subnets/Servers/NACLs/all/in", [{"PortRange": [0, 10**9]}], "all.in: a PortRange is"),
        ("Subnets/Servers/NACLs/all/in", [22], "all.in: give all, None, or a list of rules"),
        ("Subnets/Servers/NACLs/all/in", None, "all.in: give all, None, or a list of rules"),
        ("Agents/Green/actions/1", "GreenPortscan", "Green.actions.1: .*'GreenPortScan'"),
        ("Hosts/User1/info/Op_server0", {"Interfaces": "All"}, "did you mean 'Op_Server0'"),
        ("Hosts/Op_Server0/info/Op_Server0/Services", ["OTservice"], "did you mean 'OTService'"),
        ("Agents/Red/AllowedSubnets", ["Office"], "the subnet Servers must be listed too"),
        ("Agents/Red/actions", ["Sleep"], "the attackers need DiscoverRemoteSystems"),
    ],
)
def test_a_broken_file_names_the_file_the_place_and_the_cause(tmp_path, path, value, message):
    with pytest.raises(InputError, match=rf"net\.yaml:\d+: .*{message}"):
        load_scenario(write(tmp_path, changed(path, value)))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("Hosts/User1/username", "cashier", "Hosts.User1.username: CybORG's simulation never reads this key"),
        ("Hosts/User1/image2", "Gateway", "image2: .*never reads"),
        ("Agents/Blue/starting_sessions/1/artfacts", [], "starting_sessions.1.artfacts: .*never reads"),
        ("Description", "mine", "Description: .*never reads"),
        ("Subnets/Plant/NACLs/all/note", "x", "all.note: .*never reads"),
        ("Agents/Blue/starting_sessions/1/comment", "x", "starting_sessions.1.comment: .*never reads"),
        ("Agents/Red/actions/0", "PickTheLock", "Red.actions.0: no attacker plays 'PickTheLock'.*CybORG won't start"),
    ],
)
def test_what_has_no_part_in_the_game_is_ignored_with_a_warning(tmp_path, path, value, message):
    with pytest.warns(UserWarning, match=rf"net\.yaml:\d+: .*{message}") as warned:
        assert load_scenario(write(tmp_path, changed(path, value))) == load_scenario(SMALL_SCENARIO)
    assert len(warned) == 1


def test_a_key_on_every_host_gets_one_warning(tmp_path):
    (tmp_path / "net.yaml").write_text(TEXT.replace("    image:", "    owner: me\n    image:"))
    with pytest.warns(UserWarning, match="Console.owner: .* here and in 6 more places") as warned:
        load_scenario(tmp_path / "net.yaml")
    assert len(warned) == 1


def test_red_may_list_cyborgs_own_exploits(tmp_path):
    document = small_document()
    document["Agents"]["Red"]["actions"] += EXPLOITS
    assert load_scenario(write(tmp_path, document)) == load_scenario(SMALL_SCENARIO)
    assert len(plain_cyborg_episode(with_images(document), "b_line", 0, [0])) == 1


def differs_from_cyborg(folder, document, images=OWN_IMAGES):
    """Whether plain CybORG plays another game, and the reader's warnings."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        scenario = load_scenario(write(folder, document, images))
    env, actions = make(scenario=scenario, red="meander", green=True), [0] * 20 + random_actions(10, choices=44)
    env.reset(seed=5)
    theirs = plain_cyborg_episode(with_images(document, images), "meander", 5, actions, green=True)
    return play(env, actions) != theirs, [str(warning.message) for warning in warned]


@pytest.mark.parametrize(
    ("first", "second", "harmful"),
    [
        (("Blue", "Console"), ("Green", "User2"), True),
        (("Blue", "Console"), ("Red", "User0"), True),
        (("Green", "User1"), ("Red", "User0"), True),
        (("Blue", "User1"), ("Green", "User1"), False),
        (("Green", "User2"), ("Red", "User0"), False),
    ],
)
def test_an_int_alias_gets_a_warning_where_cyborg_plays_another_game(tmp_path, first, second, harmful):
    document = small_document()
    known = {side: agent["INT"]["Hosts"] for side, agent in document["Agents"].items()}
    known[second[0]][second[1]] = known[first[0]][first[1]]
    differs, messages = differs_from_cyborg(tmp_path, document)
    assert differs == len(messages) == harmful
    assert all(f"{first[0]}.INT.Hosts.{first[1]}: {second[0]}'s INT has a YAML alias" in text for text in messages)


def test_a_port_in_quotes_gets_a_warning(tmp_path):
    images = OWN_IMAGES | {"linux_user_host2": image("linux", process("sshd", 7, "root", "22"))}
    differs, (message,) = differs_from_cyborg(tmp_path, small_document(), images)
    assert differs and "Processes.0.Connections: a port in quotes" in message


def test_an_image_may_not_set_what_belongs_to_its_host(tmp_path):
    images = OWN_IMAGES | {"Gateway": image("linux", SSH, ConfidentialityValue="High")}
    with pytest.raises(InputError, match=r"Gateway_file.yaml:\d+: .*ConfidentialityValue: CybORG reads this key"):
        load_scenario(write(tmp_path, small_document(), images))


def test_no_suggestion_repeats_the_refused_word():
    assert suggestion("user1", ["user1", "user2"]) == "did you mean 'user2'?"
    assert suggestion("name", ["name", "Hosts"]) == "choose from Hosts"
    assert suggestion("name", ["name"]) == "there is nothing else to choose from"
    assert suggestion("hosts", ["hosts", "Hosts"]) == "did you mean 'Hosts'?"


def test_an_error_has_the_right_line(tmp_path):
    (tmp_path / "net.yaml").write_text(TEXT.replace("image: Internal", "image: Infernal"))
    line = TEXT.splitlines().index("    image: Internal") + 1
    with pytest.raises(InputError, match=f"net.yaml:{line}: Hosts.Enterprise1.image"):
        load_scenario(tmp_path / "net.yaml")


def test_a_subnet_that_outgrows_its_size_is_told_the_size_that_it_needs(tmp_path):
    document = small_document()
    for number in range(12):
        document["Hosts"][f"Desk{number}"] = {"image": "Gateway"}
        document["Subnets"]["Office"]["Hosts"].append(f"Desk{number}")
    with pytest.raises(InputError, match="15 hosts need Size: 27"):
        load_scenario(write(tmp_path, document))
    document["Subnets"]["Office"]["Size"] = 27
    assert len(load_scenario(write(tmp_path, document)).hosts) == 19


def test_a_broken_image_names_its_own_file(tmp_path):
    images = OWN_IMAGES | {"Gateway": image("BSD", SSH)}
    with pytest.raises(InputError, match=r"Gateway_file.yaml:\d+: Test_Host.System info.OSType: .*Linux or Windows"):
        load_scenario(write(tmp_path, small_document(), images))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"- a list", "expected lines of the form 'key: value'"),
        (b"Hosts:\n\tUser0: x", r":2: not valid YAML.*not tabs"),
        (b"Hosts: {}\nHosts: {}", ":2: the key 'Hosts' is repeated from line 1"),
        (b"a: caf\xe9", "save the file as UTF-8"),
        (b"a: !!python/object:os.system x", "not valid YAML"),
        (b"a: !!bool x", "a value can't be read"),
        (b"a: 2026-13-45", "put it in quotes"),
        (b"[" * 40 + b"]" * 40, "nested deeper than the limit"),
        (b"[" * 100_000, "nest"),
        (BOMB.encode(), "with aliases written out"),
        (b"a: &a [*a]", "with aliases written out"),
        (b"#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_usable_yaml_is_refused(tmp_path, content, message):
    (tmp_path / "net.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_scenario(tmp_path / "net.yaml")


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"nowhere\.yaml: No such file"):
        load_scenario("nowhere.yaml")
