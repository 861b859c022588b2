"""From a model's whole reply to an action. Where a reply could mean two things, it means neither."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aces_gym.envs.game import Game
from aces_gym.envs.text.instructions import TOOL_NAME
from aces_gym.envs.text.phrases import UnparsableReplyError, Vocabulary
from aces_gym.errors import InputError

MAX_REPLY_LENGTH = 200_000

_MARK = "ANSWER"  # stands for a label, a tag or JSON; the reply is in lower case by then, so it can't hold this
_THOUGHT_START = re.compile(r"<(?:think|thinking|reasoning)>|\[think\]")
_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/think\]")
_WRAPPING = re.compile(r"^[ \t]*```\w*[ \t]*$|```json|</?tool_call>", re.M)
_TAG = re.compile(r"<(?:action|answer)>([^<]*)</(?:action|answer)>|\\boxed\{(?:\\text\w*\{)?([^{}]*)\}")
_LABEL = re.compile(
    r"(?:^|(?<=[.!] ))[-#>*_` ]{0,12}(?:(?:my|final|next|chosen|selected|recommended) ){0,2}"
    r"(?:action|answer)[*_` ]{0,4}(?:[:=]|$)[*_` ]*\n?",
    re.M,
)
_HOST_LABEL = re.compile(r"^[-*_` ]*(?:host|hostname|target|action input)[*_` ]*:[*_` ]*", re.M)
_HOST_BELOW = re.compile(rf"^(?=.*{_MARK})(.*)\n{_HOST_LABEL.pattern}", re.M)
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|avoid|instead|unless|if|or|but|maybe|actually|wait|alternatively|correction"
    r"|second thoughts?|scratch that)\b|n['\u2019]t\b|\?"
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!] )\W{0,4}(?:actually|wait|no,|or\b|alternatively|instead(?! of)|on second|scratch that|correction)"
)
_LIST_MARK = re.compile(r"\A(?:\d+[.)]|and|then) ")
_JSON_START = re.compile(r'\{\s*"')
_JSON = json.JSONDecoder(object_pairs_hook=tuple, strict=False)  # a dict would hide a repeated key
_VERB_KEYS, _HOST_KEYS = ("action", "verb", "name"), ("host", "hostname", "target")
_NESTING_KEYS = ("action", "function", "arguments", "parameters", "params", "args", "input")


def parse_action(game: Game, reply: str) -> int:
    """The index of the one action that a reply, or the JSON arguments of a tool call, chooses.

    Raises ``UnparsableReplyError`` if it chooses none, or might mean more than one.
    """
    if not isinstance(reply, str):
        raise InputError(f"a reply is text, not {reply!r:.60}")
    if len(reply) > MAX_REPLY_LENGTH:
        raise UnparsableReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    vocabulary, lines = Vocabulary(game), _lines(reply)
    return game.action_index((_marked if any(_MARK in line for line in lines) else _unmarked)(vocabulary, lines))


def _marked(vocabulary: Vocabulary, lines: list[str]) -> str:
    """The action on the marked lines, and on any later one that is nothing else. What comes before is reasoning."""
    first = next(number for number, line in enumerate(lines) if _MARK in line)
    later = [line for line in lines[first:] if _MARK not in line]
    actions = [vocabulary.read(line.replace(_MARK, ":")) for line in lines if _MARK in line]
    action, *more = dict.fromkeys([*actions, *filter(None, (_alone(vocabulary, line) for line in later))])
    if more:
        raise UnparsableReplyError(f"the reply gives both '{action}' and '{more[0]}'")
    lead_in = lines[first - 1].rpartition(". ")[2].rstrip("*_") if first else ""
    if lead_in.endswith(":") and _DOUBT.search(lead_in):  # "I will not send this:"
        raise UnparsableReplyError(f"the sentence that leads to '{action}' may negate it; end it with a full stop")
    if any(map(_HOST_LABEL.match, later)):
        raise UnparsableReplyError("the reply gives a host apart from its action")
    if any(map(_SECOND_THOUGHT.search, later)):
        raise UnparsableReplyError("the reply has second thoughts after its action")
    return action


def _unmarked(vocabulary: Vocabulary, lines: list[str]) -> str:
    """The action on the last or first line. Prose is never searched: "don't sleep" holds one."""
    if len(lines) == 1:
        return vocabulary.read(lines[0])
    for line, others in ((lines[-1], "\n".join(lines[:-1])), (lines[0], "\n".join(lines[1:]))):
        action = _alone(vocabulary, line)
        if action and not (_DOUBT.search(others) or vocabulary.names_in(others) - set(action.split())):
            return action
    raise UnparsableReplyError("the reply has no line that starts with 'Action:'")


def _alone(vocabulary: Vocabulary, line: str) -> str | None:
    with suppress(UnparsableReplyError):
        return vocabulary.read(_LIST_MARK.sub("", line))
    return None


def _lines(reply: str) -> list[str]:
    """The reply after its thoughts, in lower case, with each answer on one line that holds ``_MARK``."""
    text = _THOUGHT_END.split(reply.lower().removeprefix("\ufeff"))[-1]
    if _THOUGHT_START.search(text):
        raise UnparsableReplyError("the reply ends in the middle of its reasoning")
    text = _mark_json(_WRAPPING.sub("", "\n".join(text.splitlines())).replace("\\_", "_"))
    text = _TAG.sub(lambda tag: _mark(tag[1] or tag[2] or ""), text)
    text = "\n".join(" ".join(line.split()) for line in text.splitlines() if any(map(str.isalnum, line)))
    if not text:
        raise UnparsableReplyError("the reply gives no answer")
    text = _HOST_BELOW.sub(r"\1: ", _LABEL.sub(_MARK, text))
    return re.split(rf"\n|(?<=[.!]) (?={_MARK})", text)


def _mark(*parts: str) -> str:
    """The punctuation keeps "db" and a following "backup" from being read as the host db_backup."""
    return _MARK + " ".join(": ".join(parts).split()) + "."


def _mark_json(text: str) -> str:
    parts, end = [], 0
    while start := _JSON_START.search(text, end):
        parts.append(text[end : start.start()])
        try:
            pairs, end = _JSON.raw_decode(text, start.start())
            fields = list(_fields(pairs))
        except (ValueError, RecursionError):
            raise UnparsableReplyError("the reply's JSON is broken") from None
        if verbs := [value for key, value in fields if key in _VERB_KEYS and value != TOOL_NAME]:
            parts.append(_mark(*verbs, *(value for key, value in fields if key in _HOST_KEYS)))
    return "".join([*parts, text[end:]])


def _fields(pairs: tuple[tuple[str, Any], ...]) -> Iterator[tuple[str, str]]:
    """The fields of an answer, or of the tool call that it wraps."""
    for key, value in pairs:
        if key == "arguments" and isinstance(value, str):
            value = _JSON.decode(value)
        if key in _NESTING_KEYS and isinstance(value, tuple):
            yield from _fields(value)
        elif value is not None:
            yield key, str(value)
