"""A defender that asks a language model, at any endpoint that speaks OpenAI's Chat Completions API.

    pip install ".[llm]"          # in a clone of aces-gym
    export LLM_API_KEY=...        # if the endpoint wants one
    python language_model.py --base-url http://127.0.0.1:8000/v1 --model my-model

In an experiment file:

    agent:
      - agent: language_model.py:LanguageModelAgent
        label: my-model
        args: {base_url: "http://127.0.0.1:8000/v1", model: my-model, options: {temperature: 0}}
"""

import argparse
import functools
import json
import os
import sys
from collections import deque
from typing import Any
from urllib.parse import urlsplit

import gymnasium as gym
import numpy as np
import openai

from aces_gym import InputError
from aces_gym.envs import Game
from aces_gym.envs.text import Dialogue, UnparsableReplyError, briefing, tool_schema

# Not OPENAI_API_KEY, or naming another company's endpoint would hand it the key that you have for OpenAI.
KEY_VARIABLE = "LLM_API_KEY"
# A reply with any other finish_reason is the provider's failure, and no move.
COMPLETE = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn")
CUT_SHORT = ("length", "content_filter")
HINTS = {
    400: "check model, tools and options, or shorten history",
    401: f"check {KEY_VARIABLE}",
    403: f"check {KEY_VARIABLE}",
    404: "check model, and base_url, which mostly ends in /v1",
    429: "use fewer workers, or check your quota",
}


class EndpointError(RuntimeError):
    """The endpoint gave no reply, so the episode has no score."""


class LanguageModelAgent:
    """Shows the model the last ``history`` steps, and lets it repeat an unparsable reply ``retries`` times.

    With ``tools`` the model is offered a tool to call. ``options`` go into each request, and ``timeout`` is in seconds.
    """

    def __init__(
        self,
        game: Game,
        rng: np.random.Generator,
        *,
        base_url: str,
        model: str,
        tools: bool = False,
        history: int = 100,
        retries: int = 1,
        timeout: float = 120,
        options: dict[str, Any] | None = None,
    ) -> None:
        for name, count in (("history", history), ("retries", retries)):
            if type(count) is not int or count < 0:
                raise InputError(f"{name} must be a whole number of at least 0, not {count!r}")
        self.client = connect(base_url, timeout)
        self.request: dict[str, Any] = {"model": model, "extra_body": options}
        self.briefing = briefing(game)
        if tools:
            self.request["tools"] = [tool_schema(game)]
            self.briefing += "\nOr, in place of that line, call the tool once."
        self.retries = retries
        self.prompts: deque[str] = deque(maxlen=history + 1)
        self.dialogue = Dialogue(game)
        self.counters = self.dialogue.counters  # stored with the episode, and shown in the report
        self.step_note = ""  # the replies, which a study stores with each step, without secrets

    def act(self, observation: np.ndarray) -> int:
        self.prompts.append(self.dialogue.prompt(observation))
        messages = [{"role": "system", "content": self.briefing}, {"role": "user", "content": "\n".join(self.prompts)}]
        self.step_note = ""
        for attempt in range(1 + self.retries):
            reply, complete = self.ask(messages)
            self.step_note += f"\nAsked again: {reply}" if attempt else reply
            try:
                if complete:
                    return self.dialogue.parse(reply)
                self.dialogue.reject()  # "restore user1" may be the start of "restore user12"
                problem = UnparsableReplyError("the reply was cut short")
            except UnparsableReplyError as error:
                problem = error
            messages.append({"role": "assistant", "content": reply or "(nothing)"})
            messages.append({"role": "user", "content": f"That could not be read: {problem}. Give one action."})
        return self.dialogue.forfeit(problem)

    def ask(self, messages: list[Any]) -> tuple[str, bool]:
        """The model's reply, and whether it ended by itself."""
        try:
            response = self.client.chat.completions.create(messages=messages, **self.request)
            if any(getattr(part, "error", None) for part in (response, *(response.choices or ()))):
                problem = "gave no chat completion but an error, under status 200; see its log"
            elif response.choices[0].finish_reason not in COMPLETE + CUT_SHORT:
                problem = "did not finish its reply, by its finish_reason; see its log"
            else:
                return self.read(response)
        except openai.APIStatusError as error:
            problem = f"answered with status {error.status_code}; {HINTS.get(error.status_code, 'see its log')}"
        except openai.APITimeoutError:
            problem = "did not answer in time; raise timeout"
        except openai.APIConnectionError:
            problem = "can't be reached; check base_url"
        except Exception as error:
            problem = f"gave no chat completion ({type(error).__name__}); check base_url and options"
        # An error's text is stored with the results, and servers quote the key in theirs, in any encoding. So none of
        # their words is passed on, and this is raised outside the handlers, where it has no cause to print.
        raise EndpointError(f"the endpoint {problem}")

    def read(self, response: Any) -> tuple[str, bool]:
        for name in ("prompt_tokens", "completion_tokens"):
            if isinstance(tokens := getattr(response.usage, name, None), int):
                self.counters[name] = self.counters.get(name, 0) + tokens
        choice = response.choices[0]
        calls = [json.dumps({"function": call.function.to_dict()}) for call in choice.message.tool_calls or ()]
        content = choice.message.content or ""
        if isinstance(content, list):  # of parts, among which some endpoints put the model's reasoning
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        return "\n".join(calls or [content]), choice.finish_reason in COMPLETE


@functools.cache
def connect(base_url: str, timeout: float) -> openai.OpenAI:
    address = urlsplit(str(base_url))
    if address.scheme not in ("http", "https") or not address.hostname:  # given none, the client would pick its own
        raise InputError("base_url must be an address such as http://127.0.0.1:8000/v1")
    if "@" in address.netloc or address.query:
        raise InputError(f"base_url is stored with the results, so it takes no password or query; use {KEY_VARIABLE}")
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds a character that no key has")
    # The client would send what it finds in these variables to any endpoint, and no argument stops all of that.
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        return openai.OpenAI(base_url=base_url, api_key=key or "none", timeout=timeout)
    finally:
        os.environ.update(hidden)


def main() -> None:
    parser = argparse.ArgumentParser(description="Watch a language model play one episode.")
    parser.add_argument("--base-url", required=True, help=f"the endpoint; its key is read from {KEY_VARIABLE}")
    parser.add_argument("--model", required=True)
    parser.add_argument("--tools", action="store_true", help="offer the model a tool to call")
    parser.add_argument("--red", default="b_line")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    env: Any = gym.make("aces_gym/Cage2-v0", red=args.red, steps=args.steps).unwrapped
    observation, _ = env.reset(seed=args.seed)
    rng = np.random.default_rng(args.seed)
    agent = LanguageModelAgent(env.game, rng, base_url=args.base_url, model=args.model, tools=args.tools)
    for step in range(1, args.steps + 1):
        forfeits = agent.counters["forfeited_steps"]
        action = agent.act(observation)
        observation, reward, *_ = env.step(action)
        played = "(unparsable reply)" if agent.counters["forfeited_steps"] > forfeits else env.game.actions[action]
        print(f"{step:3}  {played:28} {reward:6.1f}  {env.project(observation)}", flush=True)
    print(f"score {env.score.total:.1f}", *(f"{name} {count}" for name, count in agent.counters.items()), sep=", ")


if __name__ == "__main__":
    try:
        main()
    except (EndpointError, InputError) as error:
        sys.exit(f"error: {error}")
