import base64
import csv
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from aces_gym.study import read_experiment
from aces_gym.study.experiment.inputs import Network
from aces_gym.study.report.cage2.leaderboard import leaderboard_for
from tests.study.support import command, rows_of, write_experiment

ODD = r"=1+1|<script>$x_1$ & 100% [/b] \input{a} 守"
NINE_CELLS = f"""\
name: <i>nine</i>
episodes: 200
block: 200
agent: [sleep, {{agent: react-restore, label: '{ODD}'}}]
red: [b_line, meander, sleep]
steps: [30, 50, 100]
rules: leaderboard
"""


@pytest.fixture(scope="module")
def nine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nine")
    result = command("run", write_experiment(folder, NINE_CELLS), "--out", folder / "out", "--check", 0)
    assert result.exit_code == 0
    rows = rows_of(folder / "out")
    scores = {
        agent: np.reshape([row["score"] for row in rows if row["agent"] == agent], (9, 200)) for agent in ("sleep", ODD)
    }
    return result.stdout, folder / "out", json.loads((folder / "out/summary.json").read_text()), scores


def expected(sample):
    ordered, interval = np.sort(sample), stats.ttest_1samp(sample, 0).confidence_interval()
    spread = {"std": np.std(sample, ddof=1), "ci_low": interval.low, "ci_high": interval.high}
    tails = {"iqm": ordered[50:150].mean(), "worst_5_percent": ordered[:10].mean()}
    return pytest.approx({"n": 200, "mean": np.mean(sample), **spread, **tails})


def test_cells_and_totals_are_scipys_figures_for_the_rows(nine):
    _, _, summary, scores = nine
    assert [(total["agent"], total["rank"]) for total in summary["totals"]] == [(ODD, 1), ("sleep", 2)]
    for total in summary["totals"]:
        assert total["score"] == expected(scores[total["agent"]].sum(axis=0))
        assert sum(total["parts"].values()) == pytest.approx(total["score"]["mean"])
        attacked = [cell for cell in summary["cells"] if cell["agent"] == total["agent"]][:6]
        assert [cell["score"] for cell in attacked] == [expected(sample) for sample in scores[total["agent"]][:6]]


def test_differences_are_paired(nine):
    _, _, summary, scores = nine
    total, first_cell = (pair["score"] for pair in summary["paired"][:2])
    for found, pick in [(total, lambda cells: cells.sum(axis=0)), (first_cell, lambda cells: cells[0])]:
        interval = stats.ttest_rel(pick(scores[ODD]), pick(scores["sleep"])).confidence_interval()
        assert (found["ci_low"], found["ci_high"]) == pytest.approx(tuple(interval))


def test_sleep_scores_as_the_published_sleeper_and_stands_beside_it(nine):
    printed, out, summary, _ = nine
    assert summary["totals"][1]["score"]["mean"] == pytest.approx(-3112.2, abs=30)  # four standard errors
    assert re.search(r"Sleeper +published +-3112.20 ± 6.67", printed)
    assert "| Sleeper | published | -218.65 | -480.17 | -1134.03 |" in (out / "tables/results.md").read_text()
    assert re.search(rf"sleep +this study +{summary['totals'][1]['score']['mean']:.2f} ±", printed)


@pytest.mark.parametrize(
    ("old", "new", "games", "note"),
    [
        ("rules: leaderboard", "", 0, "two rule changes"),
        ("rules:", "green: true\nrules:", 0, "no green agent"),
        ("rules:", "red_delay: 3\nrules:", 0, "no red_delay"),
        ("[30, 50, 100]", "40", 0, "30, 50 and 100 steps"),
        ("[b_line, meander, sleep]", "sleep", 0, "no active attacker"),
        ("[30, 50, 100]", "[30, 40]", 2, "Totals are left out"),
    ],
)
def test_the_leaderboard_is_shown_only_where_it_compares(tmp_path, old, new, games, note):
    inputs = read_experiment(write_experiment(tmp_path, NINE_CELLS.replace(old, new))).inputs
    board = leaderboard_for(inputs)
    assert (len(board.games), note in board.note) == (games, True)
    assert all(entry.total is None for entry in board.published)
    for others in ([Network(digest="0" * 64)], [*inputs.networks, Network(digest="0" * 64)]):
        assert "scenario is not" in leaderboard_for(inputs.model_copy(update={"networks": others})).note


def test_a_label_stays_text_everywhere(nine):
    printed, out, _, _ = nine
    assert ODD in printed
    page = (out / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<i>", page)
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(pictures) == 5 + 2 * 2  # the charts, and each agent's timelines
    assert not re.search(r'src=(?!"data:)|href=(?!"#)|url\(', page)
    for picture in pictures[:5]:
        assert r"\input{a} 守" in "".join(ElementTree.fromstring(base64.b64decode(picture)).itertext())
    for name in ("results", "paired"):
        assert list(csv.reader((out / f"tables/{name}.csv").read_text().splitlines()))[1][0] == "'" + ODD
    latex = r"=1+1\textbar{}\textless{}script\textgreater{}\$x\_1\$ \& 100\% {[}/b{]} \textbackslash{}input\{a\}"
    assert latex in (out / "tables/results.tex").read_text()
    assert r"=1+1\|&lt;script&gt;\$x_1\$ &amp; 100% \[/b\] \\input{a}" in (out / "tables/results.md").read_text()


def test_an_unfinished_study_has_no_total_and_says_so(study, tmp_path):
    out = study.unplayed(tmp_path / "out")
    assert command("report", out).exit_code == 1
    command("run", study.file, "--out", out, "--shard", "3/12", "--check", 0)
    result = command("report", out)
    assert result.exit_code == 1
    assert re.search(r"b_line +12 +-[0-9.]+ \(6 missing\)", result.stdout)
    assert re.search(r"total +n/a \(13 missing\) +n/a \(14 missing\)", result.stdout)
    assert "This study is not finished" in (out / "report.html").read_text()
