"""From one phrase, such as ``Restore(hostname="User1")``, to the action that it names."""

import re
from collections import defaultdict

from aces_gym.envs.game import Game
from aces_gym.errors import InputError
from aces_gym.scenario.actions import HOSTLESS_VERBS

_LONGEST_PHRASE = 300
_WORD = re.compile(r"[\w-]+")
# Decoration is passed over. Any other sign, such as ?, / or ~~, may change the meaning.
_PLAIN = re.compile(r"""[\w\s*`'"\u2018\u2019\u201c\u201d()\[\]{}<>:=,.!#$-]*""")
_LEAD_IN = re.compile(
    r"\A\W*(?:(?:so|therefore),? )?(?:i will|i['\u2019]ll|i (?:choose|chose|select)(?: to)?|let['\u2019]s) "
)
_EXPLANATION = re.compile(r"\s\(|\s[-#]\s|[\u2013\u2014]|[.;]\s|\s(?:because|since|to)\s")
_DOUBT = re.compile(r"\b(?:not|no|never|cannot|avoid|instead|unless|if|or|but|actually|wait|maybe)\b|n['\u2019]t\b|\?")
_FILLERS = {"on", "at", "the", "host", "hostname", "target"}
_OTHER_SPELLINGS = {"analyse": ["analyze"], "decoy_haraka": ["decoy_haraka_smpt", "decoy_haraka_smtp"]}
_PLACING = re.compile(r"\A(?:deploy|place|start) (?:(?:an?|the) )?(?=(?:\S+ )?\S*decoy)")


class UnparsableReplyError(InputError):
    """A reply that does not name exactly one action. The message is short ASCII, fit to be shown to the model."""


class Vocabulary:
    """A game's verbs and hosts, in any case and with or without spaces, hyphens and underscores."""

    def __init__(self, game: Game) -> None:
        self._verbs: dict[str, str] = {}
        for verb in game.scenario.blue.verbs:
            turned = "_".join(reversed(verb.split("_")))  # "apache decoy"
            self._verbs |= {_loose(spelling): verb for spelling in (verb, turned, *_OTHER_SPELLINGS.get(verb, ()))}
        self._hosts: dict[str, list[str]] = defaultdict(list)
        for host in game.scenario.host_names:
            self._hosts[_loose(host)].append(host)

    def read(self, phrase: str) -> str:
        """The action's own name. An explanation may follow it, if that leaves no doubt."""
        phrase = " ".join(phrase.lower().split())
        try:
            return self._read_bare(phrase)
        except UnparsableReplyError:
            head, *explanation = _EXPLANATION.split(phrase, maxsplit=1)
            if not explanation:
                raise
        action = self._read_bare(head)
        if self.casts_doubt(explanation[0], action):
            raise UnparsableReplyError(f"the words after '{action}' may change it; put reasons before the action")
        return action

    def casts_doubt(self, text: str, action: str) -> bool:
        """Whether ``text`` hedges, negates, or names a verb or host that ``action`` does not."""
        words = _WORD.findall(text.lower())
        for count in (1, 2):
            for start in range(len(words)):
                key = _loose(" ".join(words[start : start + count]))
                named = [self._verbs[key]] if key in self._verbs else self._hosts.get(key, [])
                if any(name not in action.split() for name in named):
                    return True
        return hedges(text)

    def _read_bare(self, phrase: str) -> str:
        if len(phrase) <= _LONGEST_PHRASE and _PLAIN.fullmatch(phrase):
            words = [word for word in _WORD.findall(_LEAD_IN.sub("", phrase)) if word.strip("-_")]
            words = _PLACING.sub("", " ".join(words)).split()
            for count in (3, 2, 1):
                if verb := self._verbs.get(_loose(" ".join(words[:count]))):
                    return self._with_host(verb, words[count:])
        raise UnparsableReplyError(f"{_quoted(phrase)} is not an action")

    def _with_host(self, verb: str, words: list[str]) -> str:
        if verb in HOSTLESS_VERBS:
            if words not in ([], ["network"], ["the", "network"]):
                raise UnparsableReplyError(f"{verb} takes no host, but is followed by {_quoted(' '.join(words))}")
            return verb
        if not words:
            raise UnparsableReplyError(f"{verb} needs a host")
        while True:  # a host may itself be called "host 1", so fillers go one at a time
            name = " ".join(words)
            hosts = self._hosts.get(_loose(name), [])
            if name in hosts or len(hosts) == 1:
                return f"{verb} {name if name in hosts else hosts[0]}"
            if hosts:
                raise UnparsableReplyError(f"{_quoted(name)} could be {hosts[0]} or {hosts[1]}")
            if len(words) == 1 or words[0] not in _FILLERS:
                raise UnparsableReplyError(f"{_quoted(name)} is not the name of one host")
            words = words[1:]


def hedges(text: str) -> bool:
    return bool(_DOUBT.search(text.lower()))


def _loose(name: str) -> str:
    """Without separators, except between digits: "user 1" is user1, but "user1 2" is not user12."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[ _-]+", "_", name))


def _quoted(text: str) -> str:
    return ascii(text if len(text) <= 60 else text[:57] + "...")
