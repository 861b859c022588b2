import itertools
import re
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from aces_gym import InputError, load_scenario
from aces_gym.engines.protocol import HostTruth
from aces_gym.envs import HostView, PortableObservation, Score, Truth
from aces_gym.envs.render import RENDER_MODES, Frame, draw_network, render
from aces_gym.scenario import CAGE2, Settings
from tests.support import edited
from tests.views.networks import network

LONG = "a-very-long-name-" * 3 + "that-ends-in"
SCENARIOS = {
    "cage2": CAGE2,
    "generated": load_scenario("suite:large/10"),
    "one host": network({"net": ["pc"]}),
    "one wide subnet": network({"net": [f"pc{n}" for n in range(100)]}),
    "many subnets": network({f"net{n}": [f"pc{n}"] for n in range(64)}),
    "odd": network(
        {LONG + "0": [LONG + "1", LONG + "2", "both"], "empty": [], "both": ["both", "attic"]}, unwatched=["attic"]
    ),
}
UNEVEN = network({f"net{n}": [f"pc{n}_{i}" for i in range(size)] for n, size in enumerate([1, 2, 9, 1, 1, 3])})
CLEAN = HostTruth("none", False, False, 0)


def quiet(scenario):
    view = PortableObservation({host.name: HostView("none", "no") for host in scenario.hosts if host.watched})
    truth = Truth(dict.fromkeys(scenario.host_names, CLEAN), "sleep")
    return Frame(scenario, view, truth, 1, Settings(), "sleep", Score(0.0, 0.0, 0.0, 0.0))


def loud(scenario):
    """The longest of everything."""
    name = max(scenario.host_names, key=len)
    return Frame(
        scenario,
        PortableObservation(dict.fromkeys(quiet(scenario).view.hosts, HostView("exploit", "privileged"))),
        Truth(dict.fromkeys(scenario.host_names, HostTruth("privileged", True, True, 16_000)), f"escalate {name}"),
        16_000,
        Settings("meander", 16_000, True, "leaderboard", 16_000),
        f"decoy_femitter {name}",
        Score(-163_856_000.0, -81_920_000.0, -81_920_000.0, -16_000.0),
    )


def changed(frame, host, view=None, truth=None, red=None):
    return frame._replace(
        view=PortableObservation(frame.view.hosts | ({host: view} if view else {})),
        truth=Truth(frame.truth.hosts | ({host: truth} if truth else {}), red or frame.truth.red_action),
    )


def plain(frame):
    return re.sub(r"\x1b\[[\d;]*m", "", render(frame, "ansi"))


def rows(text, name):
    table = ([cell.split() for cell in line.split("|")] for line in text.splitlines() if "|" in line)
    return [cells[1:] for cells in table if cells[0] == [name]]


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_all_frames_of_a_scenario_have_one_size(scenario):
    frames = [quiet(scenario), quiet(scenario)._replace(step=0, blue_action=None), loud(scenario)]
    pictures = [render(frame, "rgb_array") for frame in frames]
    ((height, width, depth),) = {picture.shape for picture in pictures}
    assert (height % 2, width % 2, depth, pictures[0].dtype) == (0, 0, 3, np.uint8)
    for picture in pictures:  # nothing runs over an edge
        assert (picture[:, :8] == 255).all() and (picture[:, -8:] == 255).all() and (picture[-8:] == 255).all()
    assert len({(text.count("\n"), len(line)) for text in map(plain, frames) for line in text.splitlines()}) == 1


@pytest.mark.parametrize("scenario", [CAGE2, SCENARIOS["odd"], UNEVEN], ids=["cage2", "odd", "uneven"])
def test_each_host_has_a_place_of_its_own_in_the_picture(scenario):
    frame = quiet(scenario)
    base = render(frame, "rgb_array")[..., 2]
    taken = np.zeros(base.shape, bool)
    for host in scenario.host_names:
        marked = render(changed(frame, host, truth=CLEAN._replace(red_access="user")), "rgb_array")[..., 2] != base
        assert marked.sum() > 3000 * sum(host in subnet.hosts for subnet in scenario.subnets)
        assert not (marked & taken).any()
        taken |= marked


def test_every_fact_shows_without_colour():
    frame = quiet(CAGE2)
    views = itertools.product(("none", "scan", "exploit"), ("no", "unknown", "user", "privileged"))
    truths = [("none", True, False, 0), ("user", True, False, 0), ("privileged", True, False, 0)]
    truths += [("none", False, True, 0), ("none", False, False, 1), ("none", False, False, 2)]
    frames = [changed(frame, "user1", view=HostView(*view)) for view in views]
    frames += [changed(frame, "user1", truth=HostTruth(*truth)) for truth in truths]
    frames += [changed(frame, None, red=red) for red in ("sweep user", "scan user1", "exploit user1", "scan user2")]
    frames += [frame._replace(blue_action=action) for action in ("decoy_smss user1", "decoy_sshd user1")]
    frames += [frame._replace(step=2), frame._replace(score=Score(-1.0, 0.0, 0.0, -1.0))]
    in_black_and_white = {
        (np.array(Image.fromarray(render(f, "rgb_array")).convert("L")) > 150).tobytes() for f in frames
    }
    assert len(in_black_and_white) == len(set(map(plain, frames))) == len(frames)


def test_the_table_puts_what_blue_sees_beside_what_is_true():
    frame = changed(
        quiet(CAGE2), "user2", HostView("scan", "user"), HostTruth("privileged", True, True, 3), "scan user2"
    )
    text = plain(frame._replace(blue_action="remove user1", step=7, score=Score(-12.5, -1.5, -10.0, -1.0)))
    assert rows(text, "user2") == [[["user", "scan"], ["privileged", "stopped", "3"], ["<red"]]]
    assert rows(text, "user1") == [[["clean"], ["clean"], ["<blue"]]]
    assert all(part in text for part in ("Step 7 of 100", "Score -12.5", "remove user1", "scan user2"))
    assert text.isascii() and len(text.splitlines()[0]) < 80


def test_an_unwatched_host_and_one_in_two_subnets():
    text = plain(changed(quiet(SCENARIOS["odd"]), None, red="sweep both"))
    assert rows(text, "attic") == [[["not", "watched"], ["cut", "off"], []]]
    host, subnet = [["clean"], ["clean"], []], [[], [], ["<red"]]
    assert rows(text, "both") == [host, subnet, host]


def test_the_table_shows_the_way_of_an_attack_where_names_do_not():
    scenario = load_scenario("suite:test/2")
    text, red = plain(quiet(scenario)), scenario.red
    assert [rows(text, host)[0][1] for host in (red.entry, red.target)] == [["clean", "foothold"], ["clean", "target"]]
    for subnet in scenario.subnets:
        assert rows(text, subnet.name)[0][1] == ["closed"] * len(subnet.closed_to) + ["guarded"] * len(
            subnet.guarded_from
        )
    homes = {host: subnet.name for subnet in scenario.subnets for host in subnet.hosts}
    order = re.findall(r"^net\d+", text, re.MULTILINE)
    revealed = {homes[r.host] for host in scenario.hosts if homes[host.name] == order[0] for r in host.reveals}
    assert (order[0], set(order[: len(revealed)]), order[-1]) == (homes[red.entry], revealed, homes[red.target])


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_nothing_runs_over_the_edge_of_a_map(scenario):
    picture = draw_network(scenario)
    inside = picture[8:-8, 8:-8]
    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
    assert (picture != 255).sum() == (inside != 255).sum() > 0


def test_a_map_shows_routes_values_and_firewalls():
    edits = [
        lambda *_: None,
        lambda _, hosts: hosts["user1"]["reveals"][0].update(host="enterprise0"),
        lambda _, hosts: hosts["op_host0"]["reveals"].append({"host": "user1"}),
        lambda _, hosts: hosts["user1"].update(confidentiality="none"),
        lambda _, hosts: hosts["op_server0"].update(availability="low"),
        lambda draft, _: draft["subnets"][1].update(guarded_from=[]),
        lambda draft, _: draft["subnets"][1].update(guarded_from=[], closed_to=["user"]),
        lambda draft, _: draft["red"].update(target="op_host0"),
    ]
    assert len({draw_network(edited(edit)).tobytes() for edit in edits}) == len(edits)


def test_the_env_renders_its_current_step():
    envs = [gym.make("aces_gym/Cage2-v0", engine="cyborg", steps=4, render_mode=mode) for mode in RENDER_MODES]
    for env in envs:
        env.reset(seed=3)
        for name in ("sleep", "sleep", "sleep", "decoy_haraka enterprise0"):
            observation, *_ = env.step(env.unwrapped.game.action_index(name))
        core = env.unwrapped
        frame = Frame(CAGE2, core.project(observation), core.truth(), 4, Settings(steps=4), name, core.score)
        assert np.array_equal(env.render(), render(frame, env.render_mode))
    assert rows(plain(frame), "user4") == [[["user"], ["privileged"], ["<red"]]]


@pytest.mark.filterwarnings("error")
def test_the_human_mode_prints_each_frame(capsys):
    human, text = (gym.make("aces_gym/Cage2-v0", render_mode=mode) for mode in ("human", "ansi"))
    for call in (lambda env: env.reset(seed=3), lambda env: env.step(0)):
        call(human), call(text)
        assert capsys.readouterr().out == text.render() + "\n\n"
    assert human.render() is None and human.unwrapped.fork_batch(2).render_mode is None


def test_a_picture_belongs_to_its_caller():
    first = render(quiet(CAGE2), "rgb_array")
    expected = first.copy()
    first[:] = 0
    render(loud(CAGE2), "rgb_array")
    assert (render(quiet(CAGE2), "rgb_array") == expected).all()


def test_an_unknown_mode_is_refused():
    with pytest.raises(InputError, match=RENDER_MODES[1]):
        render(quiet(CAGE2), "rgb")


def test_drawing_libraries_load_late_and_pyplot_never():
    script = """
import sys, aces_gym.envs.render
assert not {"matplotlib", "PIL"} & sys.modules.keys()
from tests.views.test_render import CAGE2, quiet, render
render(quiet(CAGE2), "rgb_array")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
