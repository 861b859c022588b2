import math
import re
from pathlib import Path

import pytest

from aces_gym import InputError
from aces_gym.study import read_experiment
from aces_gym.study.report.page import experiment_text
from tests.study.support import EXPERIMENT, command, write_experiment

CLEAN = """\
name: a
seed: 153
episodes: 1000
agent: [sleep, random]
red: [b_line, meander]
steps: [30, 100]
green: false
"""


@pytest.fixture
def read(tmp_path):
    write_experiment(tmp_path, "")

    def read(text, encoding="utf-8"):
        (tmp_path / "experiment.yaml").write_bytes(text.encode(encoding))
        return read_experiment(tmp_path / "experiment.yaml").inputs

    return read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(
            ("1000", count)
            for count in ("1,000", "1e3", "1E+3", "1.0e3", "1_000", "1 000", "'1000'", "1000.0", "01000")
        ),
        *(("b_line", red) for red in ("B_lineAgent", "b-line", "B-Line", "bline")),
        *(("meander", red) for red in ("Meander", "RedMeanderAgent")),
        *(("false", off) for off in ("no", "Off", "FALSE", "[false]")),
        ("\n", "\r\n"),
        ("\n", "  # a comment\n\n"),
        ("name", "\ufeff---\nname"),
        (" [30, 100]", "\n  - 100\n  - 30"),
        ("[30, 100]", "[30,100,]"),
        ("[sleep, random]", "[{agent: random}, 'sleep']"),
        ("green: false", "scenario: cage2\nrules: Release\nred_delay: 0\nblock: 100"),
    ],
)
def test_a_variant_reads_as_the_clean_file(read, old, new):
    assert read(CLEAN.replace(old, new)) == read(CLEAN)


def test_utf_16_reads_as_the_clean_file(read):
    assert read(CLEAN, "utf-16") == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("episodes:", "epsiodes:", ":3: epsiodes: unknown key; did you mean 'episodes'?"),
        ("agent:", "agents:", ":4: agents: unknown key; did you mean 'agent'?"),
        ("green: false", "seed: 1", ":7: the key 'seed' is repeated from line 2"),
        ("agent: [sleep, random]\n", "", "the key 'agent' is missing"),
        ("1000", "1.000", ":3: episodes: 1.000 could mean 1000 or 1"),
        *(
            ("1000", count, ":3: episodes: expected a whole number")
            for count in ("0", "-1", "1.5", "1,00", "true", "1e99")
        ),
        ("1000", "", ":3: episodes: the value is missing"),
        ("1000", "[10, 20]", ":3: episodes: expected one value"),
        ("153", str(2**53), ":2: seed: expected a whole number from 0 to"),
        ("[30, 100]", "[30, 1,000]", ":6: steps: 1,000 could be one number or two"),
        ("[30, 100]", "[1,500]", ":6: steps: 1,500 could be one number or two"),
        ("[30, 100]", "30, 100", ":6: steps: write a list in brackets: [30, 100]"),
        ("[30, 100]", "[]", ":6: steps: a list has 1 to 64 values"),
        ("[30, 100]", "[1e2, 100]", ":6: steps.1: 100 is in the list twice"),
        ("meander", "maender", ":5: red.1: there is no attacker 'maender'; did you mean 'meander'?"),
        ("false", "maybe", ":7: green: expected true or false"),
        ("green: false", "scenario: nowhere.yaml", ":7: scenario: there is no file"),
        ("random", "react_restore", "did you mean 'react-restore'?"),
        ("random", "sleep", ":4: agent.1: two agents are called 'sleep'"),
        ("random", "agents/faulty.py", "names no class"),
        ("random", "agents/faulty.py: Faulty", "no space after the colon"),
        ("random", "'faulty.py:Faulty'", "paths are relative to the experiment file"),
        ("random", "'no.such.module:Agent'", "there is no module no.such.module"),
        ("random", "{agent: random, lable: x}", "agent.1.lable: unknown key; did you mean 'label'?"),
        ("random", '{agent: random, label: "a\\nb"}', "one line"),
        ("random", "{agent: 'agents/faulty.py:Faulty', files: [w.pt]}", "nothing matches 'w.pt'"),
        ("random", "{agent: 'faulty.py:Faulty', root: agnets}", "agent.1.root: there is no folder"),
        ("random", "{agent: 'agents/faulty.py:Faulty', env: {}}", "agent.1.env: only a saved model"),
        ("random", "{agent: m.zip, env: {observaton: memory}}", "did you mean 'observation'?"),
        ("random", "{agent: m.zip, env: {actions: compat}}", "did you mean 'compact'?"),
        ("random", "{agent: m.zip, wrap: train.py}", "expected 'file.py:function'"),
        ("random", "{agent: m.zip, normalize: true}", "give the file that VecNormalize.save wrote"),
        ("random", "{agent: random, args: {day: 2024-01-01}}", "agent.1.args.day: expected text"),
        ("random", "{agent: random, args: {api_key: abc}}", "read secrets from the environment"),
        ("random", "{agent: random, args: {url: 'http://me:pw@localhost'}}", "read secrets from the environment"),
        *(
            ("random", f"{{agent: random, args: {{{argument}}}}}", "read secrets from the environment")
            for argument in (
                "openai: sk-abcdef1234567890",
                "openai_token: abcdef1234567890",
                "wandb_key: abcdef1234567890",
                "url: 'http://localhost/v1?a=1&key=abc'",
            )
        ),
        ("random", "{agent: random, args: {x: (64,64)}}", "agent.1.args.64): this key has no value"),
        ("random", "{agent: random, args: {x: [{y: }]}}", "agent.1.args.x.0.y: this key has no value"),
        ("random", "{agent: random, args: {x: .inf}}", "agent.1.args.x: expected text, a finite number"),
        ("random", "{agent: random, args: {1: 2}}", "a key must be text"),
        *(
            ("[30, 100]", steps, "could be one number or two")
            for steps in ("10,100", "[10 100]", "'1 000'", "[10,100]")
        ),
        ("green: false", "red_delay: 1,000", ":7: red_delay: 1,000 could be one number or two"),
        ("1000", "2e6", "8 cells of 2,000,000 episodes are more than the limit of 10,000,000"),
        ("green: false", "block: 1", ":7: block: a plan has at most 3,000 trials; raise block to 3"),
        ("[30, 100]", f"{list(range(1, 61))}\nred_delay: {list(range(60))}", "14,400 cells, and the limit is 1,000"),
        ("green: false", "x: " + "[" * 50 + "]" * 50, "nested deeper than the limit"),
    ],
)
def test_a_fault_is_named_with_its_line(read, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(("episodes", "block"), [(1, 100), (37_500, 100), (37_501, 200), (1_250_000, 6_400)])
def test_the_block_doubles_until_the_plan_fits(read, episodes, block):
    assert read(CLEAN.replace("1000", str(episodes))).block == block
    assert 8 * math.ceil(episodes / block) <= 3000


def test_arguments_keep_their_types(read):
    inputs = read("agent: {agent: random, args: {rate: 1e-3, text: '1e-3', max_tokens: 5, list: [1, null, true]}}")
    assert inputs.agents[0].args == {"rate": 0.001, "text": "1e-3", "max_tokens": 5, "list": [1, None, True]}
    inputs = read("agent: {agent: random, args: {a: ['010', 'no', 0, 0.01, 10, none]}}")
    assert inputs.agents[0].args == {"a": ["010", "no", 0, 0.01, 10, "none"]}


def test_arguments_follow_yaml_1_2(read):
    typed = "[-.5, 1.e3, .5e3, -.5E-1, 1_000, 010, 0o10, no, 1:30, None, ~, '']"
    (spec,) = read(f"agent:\n  agent: random\n  args:\n    a: {typed}\n    b: 1,000").agents
    assert spec.args == {"a": [-0.5, 1e3, 500.0, -0.05, 1000, 10, 8, "no", "1:30", "None", None, ""], "b": "1,000"}


def test_the_environment_does_not_decide_whether_a_file_is_valid(read, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "confidentiality")
    assert read("agent: {agent: random, args: {by: confidentiality}}").agents[0].args == {"by": "confidentiality"}


def test_a_key_or_token_that_is_no_secret_is_an_argument(read):
    assert len(read("agent: {agent: random, args: {sort_key: confidentiality, eos_token: </s>}}").agents[0].args) == 2


def test_paths_are_relative_to_the_file_however_they_are_typed(read):
    plain = read("agent: {agent: 'agents/noisy.py:Noisy', label: x, files: [agents/favourite.txt]}")
    assert sorted(plain.agents[0].files) == ["agents/favourite.txt", "agents/noisy.py", "agents/noisy_helper.py"]
    assert read(r"agent: {agent: '.\agents\noisy.py:Noisy', label: x, files: agents/../agents/*.txt}") == plain


def test_a_file_among_the_arguments_is_checksummed(read, tmp_path):
    text = "agent: {agent: 'agents/faulty.py:Faulty', args: {prompt: %s, models: [{weights: '%s'}]}}"
    assert "agents/favourite.txt" in read(text % ("long " * 999, "agents/favourite.txt")).agents[0].files
    assert "agents/favourite.txt" in read(text % ("short", tmp_path / "agents/favourite.txt")).agents[0].files


def test_the_experiment_in_a_report_reads_back_as_the_same_study(read):
    inputs = read(EXPERIMENT.replace("label: noisy", "label: 'no: é 👨\u200d🔧', args: {a: [1.0, '1', '1e3', 1e-7]}"))
    assert read(experiment_text(inputs)) == inputs


def test_the_example_is_the_challenges_nine_cells():
    inputs = read_experiment(Path(__file__).parents[2] / "examples/cage2.yaml").inputs
    assert (inputs.red, inputs.steps, inputs.episodes) == (("b_line", "meander", "sleep"), (30, 50, 100), 1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shard", "0/2"], "K from 1 to N"),
        (["--engine", "fats"], "did you mean 'fast'?"),
        (["--via", "ace"], "did you mean 'aces'?"),
        (["--time-limit", "0"], "above 0"),
        (["--workers", "2", "--cluster", "tcp://127.0.0.1:1"], "only one of"),
    ],
)
def test_a_bad_option_is_bad_input(tmp_path, options, message):
    result = command("run", write_experiment(tmp_path, CLEAN), "--out", tmp_path / "out", *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
