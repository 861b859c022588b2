"""Methods' statistics, against a computation from the rows with none of our code."""

import csv
import itertools
import json
import re

import numpy as np
import pytest
from scipy import stats

from aces_gym.study import verify_folder
from aces_gym.study.report.bootstrap import chance_of_higher, interquartile_mean
from aces_gym.study.report.methods import Contest, Method, Training
from tests.study.support import command, rows_of, write_experiment

ODD = r"=b<i>&_%\x"
SEEDS = {"a": (0.0, 0.1, 0.2, 0.3, 0.7), ODD: (0.25, 0.5, 0.6, 0.8, 0.9)}


class Lazy:
    def __init__(self, game, rng, laziness):
        self.game, self.rng, self.laziness = game, rng, laziness

    def act(self, observation):
        hosts = [host for host, view in self.game.project(observation).hosts.items() if view.compromise != "no"]
        acts = hosts and self.rng.random() > self.laziness
        return self.game.action_index(f"restore {hosts[-1]}" if acts else "sleep")


pytestmark = pytest.mark.figures


def entry(method, training, steps, laziness):
    known = {"method": method, "training": str(training), "trained_steps": steps}
    return {"agent": "react-restore", "label": f"{method} {training} {steps}", "args": {"laziness": laziness}, **known}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two methods of five trainings. Those of the first each have an earlier checkpoint, at steps of their own."""
    folder = tmp_path_factory.mktemp("methods")
    agents = [entry(name, seed, 100, one) for name, each in SEEDS.items() for seed, one in enumerate(each)]
    agents += [entry("a", seed, 10 + seed, 1 - seed / 100) for seed in range(5)]
    file = write_experiment(
        folder, json.dumps({"episodes": 6, "steps": 30, "red": ["b_line", "meander"], "agent": agents})
    )
    with pytest.MonkeyPatch.context() as patch:  # as a built-in agent, it needs no process for each entry
        patch.setattr("aces_gym.agents.builtin.baselines.ReactRestore", Lazy)
        result = command("run", file, "--out", folder / "out", "--check", 0)
    assert result.exit_code == 0
    totals = {one["label"]: 0.0 for one in agents}
    for row in rows_of(folder / "out"):
        totals[row["agent"]] += row["score"] / 6
    return result.stdout, folder / "out", json.loads((folder / "out/summary.json").read_text()), totals


def finals(totals, method):
    return np.array([totals[f"{method} {seed} 100"] for seed in range(5)])


def every_draw(sample):
    return np.array(list(itertools.product(sample, repeat=len(sample))))


def student(sample):
    return pytest.approx(list(stats.ttest_1samp(sample, 0).confidence_interval()))


@pytest.mark.parametrize("method", SEEDS)
def test_a_methods_figures_are_those_of_its_last_agents(study, method):
    _, _, summary, totals = study
    found, sample = summary["methods"][method], finals(totals, method)
    assert (found["count"], found["mean"]) == (5, pytest.approx(sample.mean()))
    assert found["interval"] == student(sample)
    assert found["iqm"] == pytest.approx(np.sort(sample)[1:4].mean())
    tail = stats.norm.cdf(np.sqrt(5 / 4) * stats.t.ppf(0.025, 4))
    exact = np.quantile(np.sort(every_draw(sample))[:, 1:4].mean(axis=1), [tail, 1 - tail])
    assert found["iqm_interval"] == pytest.approx(exact)


def test_the_probability_is_mann_whitneys_and_its_interval_holds_the_bootstraps(study):
    _, _, summary, totals = study
    first, second = finals(totals, "a"), finals(totals, ODD)
    found = summary["methods"]["a"]["beats"][ODD]
    assert 0.5 < found["probability"] < 1
    assert found["probability"] == pytest.approx(stats.mannwhitneyu(first, second).statistic / 25)
    assert summary["methods"][ODD]["beats"]["a"]["probability"] == pytest.approx(1 - found["probability"])

    def chance(ours, theirs, axis):
        return (ours[..., None] > theirs[..., None, :]).mean(axis=(-1, -2))

    low, high = stats.bootstrap((first, second), chance, method="percentile", random_state=1).confidence_interval
    assert low - 0.1 < found["interval"][0] <= low + 0.04  # a step of the statistic
    assert found["interval"][1] == pytest.approx(high, abs=0.04)


def test_a_curve_interpolates_each_training(study):
    _, _, summary, totals = study
    curve = summary["methods"]["a"]["curve"]
    assert [point["steps"] for point in curve] == [14, 100]
    early = np.array([totals[f"a {seed} {10 + seed}"] for seed in range(5)])
    assert curve[0]["interval"] == student(
        early + (finals(totals, "a") - early) * [(4 - n) / (90 - n) for n in range(5)]
    )
    assert summary["methods"][ODD]["curve"] == []
    assert (len(summary["paired"]), len(summary["totals"])) == (45 * 3, 15)


def test_methods_lead_and_their_names_stay_text(study):
    printed, out, summary, _ = study
    assert printed.startswith("Methods")
    assert re.search(rf"{re.escape(ODD)} +5 +{summary['methods'][ODD]['mean']:.2f} ±", printed)
    page = (out / "report.html").read_text()
    assert (re.search("<h2>(.*)</h2>", page)[1], "Learning curves" in page, "<i>" in page) == ("Methods", True, False)
    assert [row[0] for row in csv.reader((out / "tables/methods.csv").read_text().splitlines())][-1] == "'" + ODD
    alone = (out / "tables/methods.tex").read_text()
    assert (out / "tables/results.tex").read_text().startswith(alone)
    first, second = re.search(r"\\midrule\n(.*)\n\\bottomrule", alone, re.DOTALL)[1].splitlines()
    assert re.fullmatch(r"a & 5 & N \$\\pm\$ [\d.]+ & N \(N to N\) \\\\".replace("N", r"\$-\$[\d.]+"), first)
    assert second.startswith(r"=b\textless{}i\textgreater{}\&\_\%\textbackslash{}x & 5 & ")
    assert verify_folder(out, check=0).problems == []


def test_too_few_trainings_get_no_interval_and_a_failed_one_is_not_left_out():
    def method(name, *totals):
        return Method(name, [Training(str(place), name, total, {}) for place, total in enumerate(totals)])

    found = Contest(
        "blue", [method("one", -1), method("four", -2, -3, -4, -5), method("failed", -1, np.nan)]
    ).document()
    assert [found["one"][key] for key in ("count", "mean", "interval", "iqm_interval")] == [1, -1, None, None]
    assert (found["four"]["interval"], found["four"]["iqm_interval"]) == (student([-2, -3, -4, -5]), None)
    assert found["one"]["beats"] == {"four": {"probability": 1, "interval": None}}
    assert [found["failed"][key] for key in ("count", "unscored", "mean", "beats")] == [2, 1, None, {}]


def test_five_wins_out_of_five_are_no_certainty():
    chance, (low, high) = chance_of_higher(np.arange(5.0, 10), np.arange(5.0))
    assert (chance, high) == (1, 1)
    assert 0.5 < low < 0.7
    assert interquartile_mean(np.arange(5.0)) == interquartile_mean(np.arange(5.0)[::-1])


def test_attackers_have_methods_too(tmp_path):
    red = "[b_line, {agent: pathfinder, method: m}, {agent: random, method: m}]"
    file = write_experiment(tmp_path, f"episodes: 2\nsteps: 20\nagent: [sleep, random]\nred: {red}")
    assert command("run", file, "--out", tmp_path / "out", "--check", 0).stdout.startswith("Attackers' methods")
    found = json.loads((tmp_path / "out/summary.json").read_text())["methods"]["red: m"]
    played = rows_of(tmp_path / "out")
    means = {
        name: np.mean([row["score"] for row in played if row["red"] == name])
        for name in ("pathfinder", "random", "b_line")
    }
    script = means.pop("b_line")
    assert found["interval"] == student(list(means.values()))
    assert found["beats"]["b_line"]["probability"] == np.mean([mean < script for mean in means.values()])
