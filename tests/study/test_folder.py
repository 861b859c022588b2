import json
import shutil
from pathlib import Path

import gymnasium as gym
import pyarrow.parquet as pq
import pytest

import aces_gym
from aces_compiler import RandomStream, StreamAddress
from aces_gym.agents.spec import json_digest
from aces_gym.study import ResultFolder, run_study
from aces_gym.study.results.rows import checksum
from tests.study.support import EXPERIMENT, command, rows_of, write_experiment


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_row_replays_alone_on_cyborg(study):
    row = next(row for row in rows_of(study.out) if row["agent"] == "noisy" and row["red"] == "meander")
    env = gym.make("aces_gym/Cage2-v0", engine="cyborg", **{key: row[key] for key in ("red", "steps", "rules")})
    env.reset(seed=row["seed"])
    assert sum(env.step(action)[1] for action in row["actions"]) == pytest.approx(row["score"])
    assert row["score"] == pytest.approx(row["confidentiality"] + row["availability"] + row["action_cost"])
    assert row["score"] < 0


def test_seeds_are_the_documented_draws_of_the_published_stream(study):
    stream = RandomStream((7).to_bytes(32))
    for row in rows_of(study.out):
        settings = {"steps": 12} | ({"red": "meander"} if row["red"] == "meander" else {})
        address = StreamAddress(
            namespace="aces-gym",
            policy_id="simulator-seed",
            point_id="simulator-seed",
            condition_id=json_digest({"scenario": aces_gym.load_scenario().digest, "settings": settings}),
            local_coordinate=row["episode"],
        )
        assert row["seed"] == stream.integer(address, below=2**53)


def test_an_agents_global_generators_differ_between_episodes(study):
    played = [tuple(row["actions"]) for row in rows_of(study.out)]
    assert len(set(played)) == len(played)


@pytest.mark.parametrize(
    ("name", "old", "new", "difference"),
    [
        ("experiment.yaml", "seed: 7", "seed: 8", "seed was 7 and is now 8"),
        ("experiment.yaml", "[b_line, meander]", "meander", 'red was ["b_line", "meander"] and is now ["meander"]'),
        ("experiment.yaml", "agent: random", "agent: sleep", 'agent a-random: agent was "random" and is now "sleep"'),
        ("experiment.yaml", "label: noisy", "label: loud", "agent loud is new"),
        ("agents/noisy.py", "% 3", "% 2", "agent noisy: the file agents/noisy.py is edited"),
        ("agents/noisy_helper.py", "int(", "1 + int(", "the file agents/noisy_helper.py is edited"),
        ("agents/favourite.txt", "133", "134", "the file agents/favourite.txt is edited"),
        ("inputs/scenario.json", '"medium"', '"high"', "the scenario's content has changed"),
    ],
)
def test_a_folder_of_other_inputs_is_refused_with_what_differs(study, tmp_path, name, old, new, difference):
    file = write_experiment(tmp_path, EXPERIMENT + "scenario: inputs/scenario.json\n")
    shutil.copytree(study.out / "inputs", tmp_path / "inputs")
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    before = contents(study.out)
    result = command("run", file, "--out", study.out)
    assert result.exit_code == 2
    assert difference in result.stderr
    assert contents(study.out) == before


def test_the_same_inputs_elsewhere_and_in_another_order_are_the_same_study(study, tmp_path):
    file = write_experiment(tmp_path, EXPERIMENT.replace("[b_line, meander]", "[Meander, B_lineAgent]"))
    result = run_study(file, study.copy(tmp_path / "out"), check=0)
    assert (result.ok, result.played) == (True, 0)


def test_files_that_are_not_ours_are_never_overwritten(study, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    result = command("run", study.file, "--out", tmp_path)
    assert result.exit_code == 2
    assert "report.html would be overwritten" in result.stderr
    assert contents(tmp_path) == {tmp_path / "report.html": b"mine"}


def test_a_report_is_not_written_through_a_link(study, tmp_path):
    out = study.copy(tmp_path / "out")
    (tmp_path / "thesis.tex").write_text("mine")
    (out / "report.html").unlink()
    (out / "report.html").symlink_to(tmp_path / "thesis.tex")
    assert command("report", out).exit_code == 2
    assert (tmp_path / "thesis.tex").read_text() == "mine"


@pytest.mark.slow
def test_a_tilde_is_the_home_folder_unless_it_is_a_folders_name(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for typed, folder in (("~/res", tmp_path / "home/res"), ("./~/other", tmp_path / "~/other")):
        next(study.copy(folder).glob("episodes/*")).unlink()
        assert command("run", study.file, f"--out={typed}", "--check", 0).exit_code == 0
        assert rows_of(folder) == rows_of(study.out)


def test_a_later_format_is_refused(study, tmp_path):
    path = study.copy(tmp_path / "out") / "inputs/study.json"
    path.write_text(json.dumps({"format": 4}))
    result = command("report", tmp_path / "out")
    assert result.exit_code == 2
    assert "has format 4" in result.stderr


@pytest.mark.slow
def test_a_damaged_trial_is_named_and_played_again_once_deleted(study, tmp_path):
    out = study.copy(tmp_path / "out")
    path = next(out.glob("episodes/*"))
    path.write_bytes(path.read_bytes()[:-20])
    assert path.name in command("run", study.file, "--out", out, "--check", 0).stderr
    path.unlink()
    assert run_study(study.file, out, check=0).played == 1
    assert rows_of(out) == rows_of(study.out)


def test_from_plan_walks_through_every_episode_once(study, tmp_path):
    rows = {row["episode_id"]: row for row in rows_of(study.out)}
    plan = json.loads((study.out / "plan.json").read_bytes())
    env = aces_gym.from_plan(study.unplayed(tmp_path / "out"))
    order = []
    while env.remaining:
        _, info = env.reset(seed=1)
        row = rows.pop(info["aces"]["episode_id"])
        assert [env.step(action)[3] for action in row["actions"]] == [False] * 11 + [True]
        assert (env.unwrapped.score.total, env.unwrapped.episode.seed) == (row["score"], row["seed"])
        assert info["plan"] == {key: row[key] for key in ("plan_entry_id", "agent", "episode")}
        order.append((plan["entries"][row["plan_entry_id"]]["coordinate"]["condition_id"], row["episode"]))
    assert not rows
    assert order == sorted(order)
    with pytest.raises(aces_gym.EpisodeError, match="every episode"):
        env.reset()


def test_replay_shows_an_episode_and_writes_a_gif(study, tmp_path):
    from PIL import Image

    row = rows_of(study.out)[0]
    result = command("replay", study.out, row["episode_id"][8:20])
    assert result.stdout.count("op_host2") >= 13
    assert result.stdout.endswith(f"score {row['score']}\n")
    assert "\x1b" not in result.stdout
    assert command("replay", study.out, row["episode_id"], "--gif", tmp_path / "a.gif").exit_code == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 13
    assert "several episodes" in command("replay", study.out, "episode-").stderr
    assert "has no episode" in command("replay", study.out, "nothing").stderr


def test_a_folder_of_format_1_opens(tmp_path):
    """Never write this fixture anew: every later release must open it as it is."""
    out = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "out")
    verified = command("verify", out, "--check", 1)
    assert (verified.exit_code, "only match their checksums" in verified.stdout) == (0, True)
    before = json.loads((out / "summary.json").read_text())
    assert command("report", out).exit_code == 1  # it has failed episodes
    after = json.loads((out / "summary.json").read_text())
    assert [total["agent"] for total in after["totals"]] == [total["agent"] for total in before["totals"]]
    assert after["totals"][0]["score"] == pytest.approx(before["totals"][0]["score"])
    assert command("replay", out, rows_of(out)[0]["episode_id"]).exit_code == 0
    assert aces_gym.from_plan(out).remaining == len(rows_of(out)) == 4 * len(ResultFolder(out).trials)


def test_a_folder_opens_without_a_setting_that_is_younger_than_it(study, tmp_path):
    out = study.copy(tmp_path / "out")
    header = json.loads((out / "inputs/study.json").read_text())
    del header["inputs"]["red_delay"]
    (out / "inputs/study.json").write_text(json.dumps(header))
    for path in out.glob("episodes/*"):
        table = pq.read_table(path).drop_columns("red_delay")
        pq.write_table(table.replace_schema_metadata({"aces_gym": json.dumps({"rows_sha256": checksum(table)})}), path)
    assert command("report", out).exit_code == 0
    assert "red_delay" not in (out / "tables/results.csv").read_text()
    assert command("verify", out, "--check", 1).exit_code == 0


@pytest.mark.slow
def test_a_folder_of_format_1_with_aces_records_opens(tmp_path):
    """Never write this fixture anew either."""
    out = shutil.copytree(Path(__file__).with_name("format-1-aces"), tmp_path / "out")
    assert command("verify", out, "--check", 1).exit_code == 0
    assert command("merge", out, "--out", tmp_path / "merged", "--check", 0).exit_code == 0
    assert command("verify", tmp_path / "merged", "--check", 0).exit_code == 0
    assert rows_of(tmp_path / "merged") == rows_of(out)
    record = next(out.glob("runs/*/scores.json"))
    record.write_text(record.read_text() + " ")
    assert command("verify", out, "--check", 0).exit_code == 1
