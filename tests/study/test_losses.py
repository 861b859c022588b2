"""The report's account of where the loss comes from, its timelines, and the figures for a paper."""

import base64
import html
import json
import re
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pyarrow.compute as pc
import pytest
from PIL import Image

from aces_gym import load_results
from aces_gym.study import run_study, verify_folder
from tests.study.support import command

pytestmark = [pytest.mark.slow, pytest.mark.figures]
ODD = "<i>$x_1$ & 50%"
EXPERIMENT = f"""\
episodes: 20
agent: [react-remove, {{agent: triage, label: "{ODD}"}}]
red: [b_line, meander]
steps: 40
"""
CHARTS = ("distributions", "loss_by_host", "loss_by_part", "loss_by_step", "ranking")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("losses")
    (folder / "study.yaml").write_text(EXPERIMENT)
    assert run_study(folder / "study.yaml", folder / "out", check=0).ok
    return folder / "out"


def account(out, agent):
    page = (out / "report.html").read_text().partition("Why each defender loses")[2]
    return html.unescape(page.partition(f"<h3>{html.escape(agent)}</h3>")[2].partition("</details>")[0])


def labels(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_report_names_the_causes_and_the_hosts(out):
    results, text = load_results(out), account(out, "react-remove")
    steps = results.steps(agent="react-remove")
    outage, loss = (-pc.sum(steps[name]).as_py() / 20 for name in ("availability", "reward"))
    assert f"{outage / loss:.0%} of its loss is the service being down: {outage:,.1f} on op_server0." in text
    enterprise1 = sum("enterprise1" in hosts.split() for hosts in steps["privileged"].to_pylist()) / 20
    assert f"{enterprise1:.1f} on enterprise1" in text and "It never restores a host" in text

    steps = results.steps(agent=ODD).to_pylist()
    restores = Counter(step["blue_result"] for step in steps if step["blue_action"].startswith("restore"))
    clean = restores["host was clean"] / restores.total()
    assert 0.1 < clean < 0.5
    said = f"It restores {restores.total() / 40:.1f} times an episode. Of its restores, {clean:.0%} hit a clean host."
    assert said in account(out, ODD)


def test_the_report_counts_break_ins_and_how_they_end(out):
    break_ins = ended = 0
    for step in load_results(out).steps(agent="react-remove").to_pylist():
        if step["step"] == 1:
            held = {"user0"}
        if step["blue_result"] == "evicted red":
            held, ended = held - {step["blue_action"].split()[1]}, ended + 1
        break_ins, held = break_ins + len(set(step["held"].split()) - held), set(step["held"].split())
    said = f"{break_ins / 40:.1f} times an episode. Blue gets it out again in {ended / break_ins:.0%} of these cases"
    assert said in account(out, "react-remove")


def test_each_agent_has_its_median_and_worst_episode_and_its_label_stays_text(out):
    rows = load_results(out).episodes.filter(pc.field("agent") == ODD).sort_by("score").to_pylist()
    median, worst = (labels(base64.b64decode(one)) for one in re.findall(r'svg\+xml;base64,(.*?)"', account(out, ODD)))
    assert rows[0]["episode_id"] in worst and any(f"agent {ODD}, red" in label for label in worst)
    (shown,) = (row for row in rows if row["episode_id"] in median)
    assert shown["score"] == [row["score"] for row in rows if row["red"] == shown["red"]][10]
    assert "<i>" not in (out / "report.html").read_text()


def test_each_chart_is_there_at_a_columns_width_and_is_the_same_each_time(out, tmp_path):
    files = {path.name: path.read_bytes() for path in (out / "figures").iterdir()}
    assert sorted(files) == [f"{name}.{kind}" for name in CHARTS for kind in ("pdf", "png")]
    for name in CHARTS:
        with Image.open(out / "figures" / f"{name}.png") as picture:
            assert picture.width / picture.info["dpi"][0] == pytest.approx(3.3, abs=0.01)
        assert b"/MediaBox [ 0 0 237.6 " in files[f"{name}.pdf"] and b"/Type3" not in files[f"{name}.pdf"]
    copy = shutil.copytree(out, tmp_path / "copy")
    (copy / "figures/ranking.png").write_bytes(files["loss_by_host.png"])
    assert ["ranking.png" in problem for problem in verify_folder(copy, check=0).problems] == [True]
    assert command("report", copy).exit_code == 0
    assert {path.name: path.read_bytes() for path in (copy / "figures").iterdir()} == files


def test_the_table_by_attacker_has_each_interval(out):
    table, cells = (out / "tables/by_attacker.tex").read_text(), json.loads((out / "summary.json").read_text())["cells"]
    assert r"defender & b\_line & meander \\" in table and r"\$x\_1\$ \& 50\%" in table
    scores = [cell["score"] for cell in cells if cell["agent"] == "react-remove"]
    shown = [rf"$-${-one['mean']:.2f} $\pm$ {one['ci_high'] - one['mean']:.2f}" for one in scores]
    assert " & ".join(["react-remove", *shown]) in table


def test_an_older_folder_gains_the_account_and_keeps_its_owners_figures(tmp_path):
    copy = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "copy")
    (folder,) = (path.parents[1] for path in copy.rglob("inputs/study.json"))
    (folder / "figures").mkdir()
    (folder / "figures/ranking.pdf").write_text("mine")
    assert "ranking.pdf is not as we drew it, so it is left alone" in command("report", folder).output
    assert "Why each defender loses" in (folder / "report.html").read_text()
    assert (folder / "figures/ranking.pdf").read_text() == "mine" and verify_folder(folder, check=0).problems == []


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_replay_draws_a_timeline(out, tmp_path, name, start):
    episode = load_results(out).episodes["episode_id"][25]
    assert command("replay", out, episode, "--timeline", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(start)
    refused = command("replay", out, episode, "--timeline", tmp_path / "a.txt")
    assert refused.exit_code == 2 and ".png, .pdf or .svg" in refused.output and not (tmp_path / "a.txt").exists()


def test_a_timeline_of_200_hosts_shows_those_that_matter(tmp_path):
    networks = "scenario: [suite:large/17, suite:test/1]\n"
    (tmp_path / "large.yaml").write_text(networks + "agent: sleep\nred: meander\nepisodes: 1\nsteps: 150\n")
    out = tmp_path / "out"
    assert run_study(tmp_path / "large.yaml", out, check=0).ok
    steps = load_results(out).steps(network="suite:large/17").to_pylist()
    command("replay", out, steps[0]["episode_id"], "--timeline", tmp_path / "large.svg")
    shown = labels((tmp_path / "large.svg").read_bytes())
    hosts = {label.split()[0] for label in shown if label.startswith("host")}
    assert len(hosts) == 30 and "170 other hosts" in shown
    losses = [float(label.replace(",", "")) for label in shown if re.fullmatch(r"-[\d,]+\.\d", label)]
    assert sum(losses) == pytest.approx(sum(step["reward"] for step in steps))
    assert "On its worst network, suite:" in account(out, "sleep")


def test_an_agent_with_failed_episodes_is_not_compared(tmp_path):
    (tmp_path / "shaky.py").write_text(
        "class Shaky:\n"
        "    def __init__(self, game, rng): self.action, self.step_note = rng.choice([0, 999]), 'my last words'\n"
        "    def act(self, observation): return self.action\n"
    )
    (tmp_path / "study.yaml").write_text(
        "agent: [sleep, {agent: 'shaky.py:Shaky', label: shaky}]\nepisodes: 8\nsteps: 9"
    )
    out = tmp_path / "out"
    failed = run_study(tmp_path / "study.yaml", out, check=0).failed
    assert f"only of the {8 - failed} of 8 episodes that it completed" in account(out, "shaky")
    (chart,) = re.findall('loss by host" src="[^,]*,(.*?)"', html.unescape((out / "report.html").read_text()))
    assert {"sleep", "shaky"}.intersection(labels(base64.b64decode(chart))) == {"sleep"}

    episode = load_results(out).episodes.filter(pc.field("status") == "failed")["episode_id"][0]
    assert "Blue's note: my last words" in command("replay", out, episode).output
    refused = command("replay", out, episode, "--timeline", tmp_path / "a.png")
    assert refused.exit_code == 2 and "failed in its first step: invalid action" in refused.output
