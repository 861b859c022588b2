"""From a model's whole reply to an action. Where a reply could mean two things, it means neither."""

import json
import re
from collections.abc import Iterator
from typing import Any

from aces_gym.envs.game import Game
from aces_gym.envs.text.instructions import TOOL_NAME
from aces_gym.envs.text.phrases import UnparsableReplyError, Vocabulary, hedges
from aces_gym.errors import InputError
from aces_gym.scenario.actions import HOSTLESS_VERBS

MAX_REPLY_LENGTH = 200_000

_THOUGHT_START = re.compile(r"<(?:think|thinking|reasoning)>|\[think\]", re.I)
_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/think\]", re.I)
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.M)
_TAGGED = re.compile(r"<(?:action|answer)>([^<]*)</(?:action|answer)>|\\boxed\{(?:\\text\w*\{)?([^{}]*)\}\}?", re.I)
_LABEL = re.compile(
    r"(?:^[-#>*_` ]{0,12}|(?<=[.!] )[*_`]{0,3})(?:(?:my|final|next|chosen|selected|recommended) ){0,2}"
    r"(?:action|answer)[*_` ]{0,4}(?::|=|$)",
    re.I,
)
_HOST_LABEL = re.compile(r"[-*_` ]*(?:host|hostname|target|action input)[*_` ]*:", re.I)
_LIST_MARK = re.compile(r"\A(?:\d+[.)]|and|then)\s", re.I)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!] )\W{0,4}(?:actually|wait|no,|or\b|alternatively|instead(?! of)"
    r"|on second thought|scratch that|correction)",
    re.I,
)
_SENTENCE_GOES_ON = re.compile(r"[ *`$,]*[\w?]")
_JSON_START = re.compile(r'\{\s*"')
_PYTHON_DICT = re.compile(r"""\{\s*'[^{}"]*\}""")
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
    text = _THOUGHT_END.split(reply)[-1]
    if _THOUGHT_START.search(text):
        raise UnparsableReplyError("the reply ends in the middle of its reasoning")
    text = _FENCE.sub("", "\n".join(text.removeprefix("\ufeff").splitlines())).replace("\\_", "_")
    text = _TAGGED.sub(lambda tag: _as_label(tag[1] or tag[2] or "", tag.string, *tag.span()), _json_as_labels(text))
    lines = [line.strip() for line in text.splitlines() if any(map(str.isalnum, line))]
    if not lines:
        raise UnparsableReplyError("the reply gives no answer")

    vocabulary = Vocabulary(game)
    actions = list(dict.fromkeys(_labelled(vocabulary, lines))) or [_unlabelled(vocabulary, lines)]
    if len(actions) > 1:
        raise UnparsableReplyError(f"the reply gives both '{actions[0]}' and '{actions[1]}'")
    return game.action_index(actions[0])


def _labelled(vocabulary: Vocabulary, lines: list[str]) -> Iterator[str]:
    """The action after each label, and any that stands alone further down. What comes before is reasoning."""
    answered = False
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if label := _LABEL.search(line):
            phrase = line[label.end() :]
            if not any(map(str.isalnum, phrase)):  # a heading
                if _LABEL.match(following):
                    continue
                phrase = following
            elif host_label := _HOST_LABEL.match(following):
                phrase = f"{phrase} {_host_text(following[host_label.end() :], phrase)}"
            answered = True
            yield vocabulary.read(phrase)
        elif answered and _HOST_LABEL.match(line) and not _LABEL.search(previous):
            raise UnparsableReplyError("the reply gives a host apart from its action")
        elif answered and _SECOND_THOUGHT.search(line):
            raise UnparsableReplyError("the reply has second thoughts after its action")
        elif answered and (action := _alone(vocabulary, line)):
            yield action


def _unlabelled(vocabulary: Vocabulary, lines: list[str]) -> str:
    """Prose is never searched for an action: "don't restore user1" holds one too."""
    if len(lines) == 1:
        return vocabulary.read(lines[0])
    for line, others in ((lines[-1], lines[:-1]), (lines[0], lines[1:])):
        if (action := _alone(vocabulary, line)) and not vocabulary.casts_doubt("\n".join(others), action):
            return action
    raise UnparsableReplyError("the reply has no line that starts with 'Action:'")


def _alone(vocabulary: Vocabulary, line: str) -> str | None:
    try:
        return vocabulary.read(_LIST_MARK.sub("", line))
    except UnparsableReplyError:
        return None


def _host_text(host: str, phrase: str) -> str:
    """A host that is given apart adds nothing if it is blank or the phrase ends with it already."""
    name, said = (text.strip("*`'\". ").lower() for text in (host, phrase))
    return "" if (said in HOSTLESS_VERBS and name in ("none", "null", "n/a")) or said.endswith(f" {name}") else host


def _as_label(phrase: str, text: str, start: int, end: int) -> str:
    """The answer that ``text[start:end]`` gives in another notation, as a labelled line."""
    before = re.split(r"[.\n]", text[max(0, start - 80) : start])[-1]
    if hedges(before) or _SENTENCE_GOES_ON.match(text, end):
        raise UnparsableReplyError("the action stands in a sentence that may negate it")
    return f"\nAction: {' '.join(phrase.split())}\n"


def _json_as_labels(text: str) -> str:
    text = _PYTHON_DICT.sub(lambda found: found[0].replace("'", '"').replace(": None", ": null"), text)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    parts, end = [], 0
    while start := _JSON_START.search(text, end):
        parts.append(text[end : start.start()])
        try:
            value, end = decoder.raw_decode(text, start.start())
            fields = list(_fields(value, decoder))
        except (ValueError, RecursionError):
            raise UnparsableReplyError("the reply's JSON is broken or repeats a key") from None
        if phrase := " ".join(word for key, word in fields if key in _VERB_KEYS and word != TOOL_NAME):
            for host in (word for key, word in fields if key in _HOST_KEYS):
                phrase = f"{phrase} {_host_text(host, phrase)}".rstrip()
            parts.append(_as_label(phrase, text, start.start(), end))
    return "".join([*parts, text[end:]])


def _fields(value: dict[str, Any], decoder: json.JSONDecoder) -> Iterator[tuple[str, str]]:
    """The fields of an answer, or of the tool call that it wraps."""
    for key, item in value.items():
        if key == "arguments" and isinstance(item, str):
            item = decoder.decode(item)
        if key in _NESTING_KEYS and isinstance(item, dict):
            yield from _fields(item, decoder)
        elif item is not None:
            yield key, str(item)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
