"""The example, through the real client, against a scripted endpoint on this machine."""

import base64
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml

from aces_gym import InputError
from aces_gym.envs import Game
from aces_gym.envs.text import briefing, tool_schema
from aces_gym.scenario import CAGE2
from aces_gym.study import run_study

EXAMPLE = Path(__file__).parents[2] / "examples" / "agents" / "language_model.py"
KEY = "made-up-key-5f3a9c71"
ECHO = f"bad key {KEY} ({base64.b64encode(KEY.encode()).decode()})"
GAME = Game(CAGE2)
QUIET = np.zeros(52, np.int8)


def says(content, finish_reason="stop", calls=(), error=None, choice_error=None):
    tool_calls = [{"id": "1", "type": "function", "function": {"name": "act", "arguments": call}} for call in calls]
    message = {"role": "assistant", "content": content, "tool_calls": tool_calls or None}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason, "error": choice_error}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return 200, json.dumps({"choices": [choice], "usage": usage, "error": error})


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"headers": str(self.headers)})
        script = self.server.scripts[request["model"]]
        status, body = script.pop(0) if len(script) > 1 else script[0]
        self.send_response(status, ECHO)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.scripts, server.url = [], {}, f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def agent(endpoint):
    def build(*script, **args):
        endpoint.scripts["m"] = list(script)
        agent_class = runpy.run_path(str(EXAMPLE))["LanguageModelAgent"]
        return agent_class(GAME, np.random.default_rng(0), **{"base_url": endpoint.url, "model": "m"} | args)

    return build


def test_the_model_gets_the_briefing_and_the_recent_steps(agent, endpoint):
    player = agent(says("Action: restore user1"), says("Action: sleep"), history=1, options={"temperature": 0})
    assert [GAME.actions[player.act(QUIET)] for _ in range(3)] == ["restore user1", "sleep", "sleep"]
    system, user = (message["content"] for message in endpoint.requests[-1]["messages"])
    assert system == briefing(GAME) and endpoint.requests[-1]["temperature"] == 0
    assert "You played: restore user1" in user and "Step 3." in user and "Step 1." not in user
    assert (player.counters["replies"], player.counters["prompt_tokens"]) == (3, 30)


def test_a_reply_may_be_a_list_of_parts(agent):
    parts = [{"type": "thinking", "thinking": "Action: sleep"}, {"type": "text", "text": "Action: restore user1"}]
    assert GAME.actions[agent(says(parts)).act(QUIET)] == "restore user1"


def test_a_tool_call_is_an_action_and_two_are_none(agent, endpoint):
    remove, sleep = '{"action": "remove", "host": "user2"}', '{"action": "sleep"}'
    player = agent(says(None, calls=[sleep, remove]), says("Let me see.", "tool_calls", [remove]), tools=True)
    assert GAME.actions[player.act(QUIET)] == "remove user2"
    assert endpoint.requests[0]["tools"] == [tool_schema(GAME)]
    assert "both 'sleep' and 'remove user2'" in endpoint.requests[1]["messages"][-1]["content"]
    assert (player.counters["unparsable_replies"], player.counters["forfeited_steps"]) == (1, 0)


@pytest.mark.parametrize("reply", [says("Hm."), says(None), says("Action: restore user1", "length")])
def test_a_step_is_forfeited_openly_when_every_try_fails(agent, endpoint, reply):
    player = agent(reply, reply, reply, says("monitor"), retries=2)
    assert [GAME.actions[player.act(QUIET)] for _ in range(2)] == ["sleep", "monitor"]
    assert [player.counters[name] for name in ("replies", "unparsable_replies", "forfeited_steps")] == [4, 3, 1]
    assert "you did nothing" in endpoint.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, json.dumps({"error": {"message": ECHO, "code": KEY}})), "401; check LLM_API_KEY"),
        ((500, ECHO), "500"),
        ((200, ECHO), "no chat completion"),
        ((200, json.dumps({"error": ECHO})), "no chat completion"),
        (says("Action: sleep", error={"message": ECHO}), "an error, under status 200"),
        (says("Action: sleep", choice_error={"message": ECHO}), "an error, under status 200"),
        *[(says("Action: sleep", ending), "did not finish") for ending in ("error", "abort", None, ECHO)],
    ],
)
def test_a_failing_endpoint_is_an_error_that_does_not_quote_it(agent, answer, cause):
    with pytest.raises(RuntimeError, match=cause) as error:
        agent(answer).act(QUIET)
    assert error.value.__context__ is None
    assert not any(word in "".join(traceback.format_exception(error.value)) for word in ("bad key", KEY))


@pytest.mark.parametrize("key", [f" {KEY}\r\n", ""])
def test_only_the_key_meant_for_this_endpoint_is_sent(agent, endpoint, monkeypatch, key):
    monkeypatch.setenv("LLM_API_KEY", key)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "made-up-for-elsewhere")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: elsewhere\nAuthorization: Bearer elsewhere")
    agent(says("sleep")).act(QUIET)
    headers = endpoint.requests[0]["headers"]
    assert f"Bearer {key.strip() or 'none'}\n" in headers and "elsewhere" not in headers
    assert os.environ["OPENAI_ORG_ID"] == "made-up-for-elsewhere"


@pytest.mark.parametrize(
    "base_url", [None, "", "127.0.0.1:{}", "http://me:{}@127.0.0.1/v1", "http://127.0.0.1/v1?k={}"]
)
def test_there_is_no_default_endpoint_and_no_secret_in_its_address(agent, base_url):
    with pytest.raises(InputError, match="base_url") as error:
        agent(base_url=base_url and base_url.format(KEY))
    assert KEY not in str(error.value)


def test_as_a_script(endpoint):
    endpoint.scripts["m"] = [says("Action: restore user1"), says(ECHO)]
    command = [sys.executable, EXAMPLE, "--base-url", endpoint.url, "--model", "m", "--steps", "2", "--red", "sleep"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    first, second, total = done.stdout.splitlines()
    assert (
        "restore user1" in first and "unparsable" in second and "score -1.0, replies 3, unparsable_replies 2" in total
    )
    assert KEY not in done.stdout + done.stderr


@pytest.mark.slow
def test_the_docs_study_makes_few_more_requests_than_it_scores_and_counts_them(endpoint, tmp_path, capsys):
    page = (EXAMPLE.parents[2] / "docs/language-models.md").read_text()
    text = page.split('title="llm.yaml"')[1].split("```")[0].replace("http://127.0.0.1:8000/v1", endpoint.url)
    (tmp_path / "llm.yaml").write_text(text.replace("examples/agents/language_model.py", str(EXAMPLE)))
    hosts = np.random.default_rng(0).choice(GAME.hosts, 2000)  # so that it doesn't repeat itself, which costs most
    endpoint.scripts["my-model"] = [says(f"Action: analyse {host}") for host in hosts]
    summary = run_study(tmp_path / "llm.yaml", tmp_path / "out", check=0).summary.document()
    (total,) = (total for total in summary["totals"] if total["agent"] == "my-model")
    assert (total["counters"]["replies"], summary["unscored_calls"], len(endpoint.requests)) == (
        600,
        {"my-model": 60},
        660,
    )
    assert "60 unscored calls" in capsys.readouterr().err
    assert summary["agents"]["my-model"]["repeats"] is False


@pytest.mark.slow
def test_a_study_shows_unparsable_replies_and_failures_and_never_the_key(endpoint, tmp_path):
    endpoint.scripts |= {
        # An episode's three replies, again and again, since the run plays one again.
        "rambling": [says(f"{ECHO}\nAction: restore user1"), says(ECHO), says(ECHO)] * 20,
        "refused": [(401, json.dumps({"error": {"message": ECHO}}))],
    }
    agents = [
        {
            "agent": "language_model.py:LanguageModelAgent",
            "label": name,
            "args": {"base_url": endpoint.url, "model": name},
        }
        for name in endpoint.scripts
    ]
    shutil.copy(EXAMPLE, tmp_path)
    experiment = {"name": "llm", "seed": 1, "episodes": 1, "agent": agents, "red": "sleep", "steps": 2}
    (tmp_path / "llm.yaml").write_text(yaml.safe_dump(experiment))
    command = [sys.executable, "-m", "aces_gym", "run", "llm.yaml", "--out", "out", "--engine", "cyborg"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert all(KEY in request["headers"] for request in endpoint.requests)

    rows = {row["agent"]: row for row in pq.read_table(tmp_path / "out" / "episodes").to_pylist()}
    assert [rows[name]["score"] for name in endpoint.scripts] == [-1.0, None]
    assert dict(rows["rambling"]["counters"])["forfeited_steps"] == 1
    first, second = rows["rambling"]["notes"]
    assert first.startswith("bad key <LLM_API_KEY> (") and first.endswith("\nAction: restore user1")
    assert second.count("bad key") == 2 and "\nAsked again: " in second
    report = (tmp_path / "out" / "report.html").read_text()
    assert "unparsable_replies" in report and "401; check LLM_API_KEY" in report

    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    everything = b"".join([*files, repr(rows).encode(), done.stdout.encode(), done.stderr.encode()])  # rows: unpacked
    assert KEY.encode() not in everything and base64.b64encode(KEY.encode()) not in everything
