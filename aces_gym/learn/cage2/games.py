"""The games of a training on CAGE-2: its networks, opponents and settings, and the arenas that are made from them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from aces_gym.agents.loading import built_in
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.saved.policy_file import OWN
from aces_gym.agents.spec import json_digest
from aces_gym.backend.sources import named_attacker, read_source
from aces_gym.envs.features.protocol import FLAT, ObservationKind
from aces_gym.errors import InputError
from aces_gym.files.redaction import without_home
from aces_gym.learn.cage2.arena import Cage2Arena, GraphArena, ShortlistArena
from aces_gym.learn.course import Games, other
from aces_gym.learn.design import Design
from aces_gym.learn.fingerprint import code_digests, files_digest
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.diagnosis import check_script, notices
from aces_gym.scenario.generate import is_suite, load_suite
from aces_gym.scenario.settings import SCRIPTED, SETTINGS

OPPONENTS: dict[Side, tuple[str, ...]] = {"blue": ("b_line", "meander"), "red": ("react-restore",)}
_ARENAS: dict[ObservationKind, type[Cage2Arena]] = {"shortlist": ShortlistArena, "graph": GraphArena}
_ENVS: dict[Side, str] = {"blue": "aces_gym/Cage2-v0", "red": "aces_gym/Cage2Red-v0"}
_OUR_KEYWORDS = {"red", "blue", "observation", "actions", "space", "info", "autoreset_mode", "zero_sum"}
_ALWAYS_RECORDED = ("red", "steps", "green", "rules", "red_delay")  # any other setting is absent at its default
_SAMPLE_EPISODES = 4
_Player = str | AgentOpponent


@dataclass
class Cage2Games(Games):
    """``keywords`` are the env's."""

    side: Side
    scenario: Any
    observation: ObservationKind
    keywords: dict[str, Any]

    def arena(self, opponents: Mapping[_Player, float], count: int, teacher: AgentOpponent | None = None) -> Cage2Arena:
        mixture = self.keywords.get("mixture", {})
        if taken := sorted(_OUR_KEYWORDS & {*self.keywords, *mixture}):
            raise InputError(f"the learner sets {taken[0]} itself; give opponents as against, and features by form")
        keywords: dict[str, Any] = self.keywords | {
            "mixture": {**mixture, other(self.side): opponents},
            "scenario": self.scenario,
        }
        keywords |= {"observation": self.observation, "actions": "compact"}
        keywords |= {"zero_sum": True} if self.side == "red" else {}
        return _ARENAS.get(self.observation, Cage2Arena)(gym.make_vec(_ENVS[self.side], count, **keywords), teacher)

    def record(self, arena: Cage2Arena) -> dict[str, Any]:
        return {"networks": json_digest([one.digest for one in arena.envs.scenarios]), "env": self._settings(arena)}

    def policy_fields(self, arena: Cage2Arena, design: Design) -> dict[str, Any]:
        is_padded = design.observation in FLAT or (design.form, design.observation) == (OWN, "graph")
        return {
            "observation": "challenge" if design.form == "shortlist" else design.observation,
            "slots": arena.envs.slots if is_padded else None,
        }

    def check(self, arena: Cage2Arena, opponents: Sequence[_Player]) -> list[str]:
        rulebook = arena.envs.episode(0).settings.rulebook
        lines = _checked_networks(arena.envs.scenarios, rulebook, opponents)
        if (self.side, self.observation) == ("blue", "shortlist") and (rulebook.miss_rate or rulebook.decoy_cost):
            lines.append(
                "the shortlist is made for sensors that miss nothing and for free decoys, so try --form flat too"
            )
        return lines

    def fingerprints(self, arena: Cage2Arena, opponents: Sequence[_Player]) -> dict[str, dict[str, str]]:
        own = [one for one in opponents if isinstance(one, AgentOpponent) and one.has_code]
        return {without_home(one.label): _fingerprint(one, arena.envs.scenarios[0], arena.length) for one in own}

    def _settings(self, arena: Cage2Arena) -> dict[str, Any]:
        """Give the settings and the keywords that can change the policy, as JSON."""
        settings, mixture = arena.envs.episode(0).settings, self.keywords.get("mixture", {})
        recorded = {name: getattr(settings, name) for name in _ALWAYS_RECORDED} | settings.changed()
        unmixed = {name: value for name, value in recorded.items() if name not in mixture}
        others = {name: value for name, value in self.keywords.items() if name not in ("threads", "engine", *SETTINGS)}
        return (
            unmixed | {"red": None} | json.loads(json.dumps(others, default=lambda value: np.asarray(value).tolist()))
        )


def networks_of(scenario: Any) -> list[Scenario]:
    networks: list[Scenario] = []
    for entry in _entries(scenario):
        if isinstance(entry, Scenario):
            networks.append(entry)
        else:
            networks += load_suite(entry) if is_suite(entry) else [read_source(entry).scenario]
    return networks


def usual_opponents(side: Side, scenario: Any) -> Sequence[str]:
    """A file's own attacker, as in ``gym.make``, or else the usual pool."""
    named = set(map(named_attacker, _entries(scenario))) if side == "blue" else {None}
    if named == {None}:
        return OPPONENTS[side]
    if len(named) > 1:
        raise InputError("these networks don't all name the same attacker; give the opponents as against")
    if (red := named.pop()) not in (*SCRIPTED, *built_in("red")):
        raise InputError(f"in this file red is a participant, {red!r}, and no built-in attacker; give it as against")
    return [str(red)]


def _checked_networks(scenarios: Sequence[Scenario], rulebook: Rulebook, opponents: Sequence[_Player]) -> list[str]:
    """Refuse a script that can't play one of them. Give the lines about hosts that red can never reach."""
    names = ["this network"] if len(scenarios) == 1 else [f"network {index}" for index in range(len(scenarios))]
    for name, scenario in zip(names, scenarios, strict=True):
        for script in (one for one in opponents if isinstance(one, str)):
            check_script(scenario, rulebook, script, name)
    return notices([(name, scenario, rulebook) for name, scenario in zip(names, scenarios, strict=True)])


def _fingerprint(opponent: AgentOpponent, scenario: Scenario, steps: int) -> dict[str, str]:
    """One that doesn't repeat itself is not known by its play, nor any by a value that its play changes."""
    before = code_digests(*opponent.given_code)
    keywords: dict[str, Any] = {opponent.side: opponent, "scenario": scenario, "steps": steps}
    plays = {_play_digest(gym.make_vec(_ENVS[other(opponent.side)], _SAMPLE_EPISODES, **keywords)) for _ in range(2)}
    digests = {
        name: digest for name, digest in code_digests(*opponent.given_code).items() if before.get(name) == digest
    }
    digests["files"] = files_digest(opponent.modules)
    return digests | ({"play": plays.pop()} if len(plays) == 1 else {})


def _play_digest(envs: Any) -> str:
    """Of what a batch shows to random moves, which follows from how its opponent plays."""
    digest, rng = hashlib.sha256(), np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(envs.episode(0).settings.steps):
        masks = envs.action_masks()
        observations, rewards, *_ = envs.step((rng.random(masks.shape) * masks).argmax(axis=1))
        digest.update(observations.tobytes() + rewards.tobytes())
    return digest.hexdigest()


def _entries(scenario: Any) -> Sequence[Any]:
    return scenario if isinstance(scenario, list | tuple) else [scenario]
