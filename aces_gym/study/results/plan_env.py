"""An env that plays the episodes of a result folder's plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from aces_gym.agents import BUILT_IN
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.errors import EpisodeError, InputError
from aces_gym.scenario.settings import SETTINGS
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.trials import Trial


def from_plan(path: str | Path, attackers: Mapping[str, Any] | None = None, **keywords: Any) -> "PlanEnv":
    """An env whose resets walk through the plan in ``path``. ``keywords`` are the env's, apart from the settings.

    A folder holds no code, so ``attackers`` gives those that are not built in, by label, as ``gym.make`` takes ``red``.
    """
    if fixed := sorted(keywords.keys() & {"scenario", *SETTINGS}):
        raise InputError(f"{fixed[0]} comes from the plan, and can't be given")
    folder = ResultFolder(path)
    specs, given = folder.inputs.attackers, dict(attackers or {})
    given = {spec.label: spec.agent for spec in specs if spec.agent in BUILT_IN} | given
    if odd := sorted(given.keys() ^ {spec.label for spec in specs}):
        cause = "the plan has no such attacker" if odd[0] in given else f"give it as attackers={{{odd[0]!r}: ...}}"
        raise InputError(f"attacker {odd[0]}: {cause}")
    entries = {label: one if isinstance(one, Mapping) else {"agent": one} for label, one in given.items()}
    opponents = {
        spec.label: AgentOpponent({**spec.options, **entries[spec.label], "label": spec.label}, "red") for spec in specs
    }
    return PlanEnv(folder, opponents, keywords)


class PlanEnv(gym.Wrapper):
    """Each reset begins the plan's next episode, with the id, seed, network and settings of its row.

    A ``seed`` is accepted, since trainers pass one, and changes nothing. A game comes once for each of the plan's
    agents, and ``info["plan"]`` says for which. When ``remaining`` is 0, ``reset`` raises ``EpisodeError``.
    """

    def __init__(self, folder: ResultFolder, opponents: Mapping[str, AgentOpponent], keywords: dict[str, Any]) -> None:
        self._trials = sorted(folder.trials, key=lambda trial: trial.index)
        self._folder, self._opponents, self._keywords = folder, opponents, keywords
        if len(digests := folder.inputs.digests) > 1:  # so that the spaces stay as they are
            self._keywords = {"slots": max(len(folder.scenario(digest).hosts) for digest in digests)} | keywords
        self._kept = _kept(self._trials[0])
        super().__init__(self._make())
        self.remaining = sum(len(trial.numbers) for trial in self._trials)
        self._begun = 0  # trials
        self._waiting: list[tuple[int, int, str]] = []  # the episodes of the last one, the next at the end

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if given := sorted((options or {}).keys() - {"minari_autoseed"}):
            raise InputError(f"the plan sets each episode, so a reset takes no option such as {given[0]!r}")
        if not self.remaining:
            raise EpisodeError("every episode of the plan has been played")
        if not self._waiting:
            trial = self._trials[self._begun]
            self._begun += 1
            self._waiting = list(zip(trial.numbers, trial.seeds(), trial.episode_ids(), strict=True))[::-1]
        trial = self._trials[self._begun - 1]
        number, planned_seed, episode_id = self._waiting.pop()
        self.remaining -= 1
        if self._kept != _kept(trial):
            self._kept = _kept(trial)
            self.env = self._make()
        options = trial.settings.only(at_reset=True) | {"episode_id": episode_id}
        observation, info = self.env.reset(seed=planned_seed, options=options)
        return observation, info | {"plan": {"plan_entry_id": trial.entry_id, "agent": trial.agent, "episode": number}}

    def _make(self) -> gym.Env[Any, Any]:
        digest, settings = self._kept
        red: Any = self._opponents.get(settings["red"], settings["red"])
        make = self._folder.inputs.challenge.gym_env
        return make(self._folder.scenario(digest), **settings | {"red": red}, **self._keywords)


def _kept(trial: Trial) -> tuple[str, dict[str, Any]]:
    """What a reset can't change."""
    red = trial.settings.red if "red" in trial.keys else trial.settings.declared()["red"].default
    return trial.scenario_digest, trial.settings.only(at_reset=False) | {"red": red}
