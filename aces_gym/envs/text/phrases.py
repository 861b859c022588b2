"""From one phrase in lower case, such as ``restore(hostname="user1")``, to the action that it names."""

import re

from aces_gym.envs.game import Game
from aces_gym.errors import InputError
from aces_gym.scenario.actions import HOSTLESS_VERBS

# Passed over around a name, never within one. Any other sign, such as ?, / or ~~, may change the meaning.
_DECORATION = " *`'\"\u2018\u2019\u201c\u201d()[]{}<>:=,.!#$"
_GAP = re.compile(f"[{re.escape(_DECORATION)}]+")
_LEAD_IN = re.compile(r"\A(?:i will |i['\u2019]ll )?(?:deploy an? (?=\S+ decoy))?")


class UnparsableReplyError(InputError):
    """A reply that does not name exactly one action. The message is short ASCII, fit to be shown to the model."""


class Vocabulary:
    """A game's verbs and hosts, with or without spaces, hyphens and underscores."""

    def __init__(self, game: Game) -> None:
        self._verbs: dict[str, str] = {}
        for verb in game.scenario.blue.verbs:
            turned = "_".join(reversed(verb.split("_")))  # "tomcat decoy"
            self._verbs |= {_loose(name): verb for name in (verb, turned, verb.replace("analyse", "analyze"))}
        self._hosts: dict[str, list[str]] = {}
        for host in game.scenario.host_names:
            self._hosts.setdefault(_loose(host), []).append(host)

    def read(self, phrase: str) -> str:
        """The action's own name. The phrase must be a verb and its host, and say nothing more."""
        phrase = _LEAD_IN.sub("", phrase.lstrip(_DECORATION + "-_").rstrip(_DECORATION)).lstrip(_DECORATION)
        for count in (2, 1):
            words = _GAP.split(phrase, maxsplit=count)
            if verb := self._verbs.get(_loose(" ".join(words[:count]))):
                rest = "".join(words[count:])
                if verb not in HOSTLESS_VERBS:
                    return f"{verb} {self._host(verb, rest)}"
                if rest not in ("", "none", "null", "n/a"):
                    raise UnparsableReplyError(f"{verb} takes no host, but is followed by {_quoted(rest)}")
                return verb
        raise UnparsableReplyError(f"{_quoted(phrase)} is not an action")

    def names_in(self, text: str) -> set[str]:
        """The verbs and hosts that ``text`` mentions."""
        words = re.findall(r"[\w-]+", text)
        keys = {_loose(" ".join(words[start : start + count])) for start in range(len(words)) for count in (1, 2, 3)}
        verbs = {self._verbs[key] for key in keys & self._verbs.keys()}
        return verbs | {host for key in keys for host in self._hosts.get(key, ())}

    def _host(self, verb: str, text: str) -> str:
        if not text:
            raise UnparsableReplyError(f"{verb} needs a host")
        first, *rest = _GAP.split(text, maxsplit=1)
        hosts: list[str] = []
        for name in [text, *rest] if first in ("on", "host", "hostname") else [text]:  # "host 1" may be host1 or 1
            alike = self._hosts.get(_loose(name), [])
            hosts += [name] if name in alike else alike
        if not hosts:
            raise UnparsableReplyError(f"{_quoted(text)} is not the name of one host; end the line with the name")
        if len(hosts) > 1:
            raise UnparsableReplyError(f"{_quoted(text)} could be {hosts[0]} or {hosts[1]}")
        return hosts[0]


def _loose(name: str) -> str:
    """Without separators, except between digits: "user 1" is user1, but "user1 2" is not user12."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[ _-]+", "_", name))


def _quoted(text: str) -> str:
    return ascii(text if len(text) <= 60 else text[:57] + "...")
