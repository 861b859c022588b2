"""A worker's agents, of both sides: it starts them, and makes sure that they are the study's own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from aces_gym.agents import BUILT_IN, AgentError, Policy, load_agent
from aces_gym.agents.loading import parse_reference
from aces_gym.agents.process.proxy import UNUSED_SEED, AgentProcess, Episode
from aces_gym.agents.spec import title
from aces_gym.envs import Game
from aces_gym.envs.news import Begun, Played
from aces_gym.errors import InputError
from aces_gym.files.redaction import public_reason
from aces_gym.scenario import Settings
from aces_gym.scenario.actions import Side
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results.probe import CHANGED, Actions, AgentRecord, probe_games, refuse
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.playing import EnvRoute, play_episodes

_KEPT_AGENTS = 4  # whose processes stay alive while others play
_REHEARSED_STEPS = 30
_PROBE_TRIES = 4  # for an agent that only mostly repeats itself
Running = Policy | AgentProcess


class Roster:
    """Agents go by their specs' keys. Probes and rehearsals are on the first network."""

    def __init__(self, experiment: Experiment, engine: str, time_limit: float, remote: bool) -> None:
        self._bundles, self._networks = experiment.bundles, experiment.inputs.networks
        self._time_limit, self._remote = time_limit, remote
        self._scenarios = [experiment.scenarios[network.digest] for network in self._networks]
        self._games = {key: probe_games(experiment.inputs, bundle.spec) for key, bundle in self._bundles.items()}
        self._running: dict[str, Running] = {}  # the last used comes last
        self._defender = ""
        self.route = lru_cache(2)(lambda network: EnvRoute(self._scenarios[network], engine))

    def examine(self, key: str, known: AgentRecord | None) -> AgentRecord:
        """Play the probe in a batch and then one by one. Raises InputError unless it is the ``known`` agent."""
        agent = self._agent(key, known)
        if isinstance(agent, Policy):
            self._check_fit(key, agent)
            return AgentRecord()
        found = AgentRecord(played_as=agent.loaded.played_as, sources=agent.sources)
        if known and not known.repeats:
            return found.after({}, repeats=False)
        tries: list[Actions] = []
        while len(tries) < 2 or (known and not any(map(known.agrees, tries))):
            if len(tries) == _PROBE_TRIES:
                refuse(key, [CHANGED + "; a cluster gets only what is listed under 'files:'" * self._remote])
            tries.append(self._probe(key, self._games[key], alone=bool(tries)))
        return reduce(AgentRecord.after, tries, found).joined(AgentRecord(sources=agent.sources))

    def line_up(self, trial: Trial, known: Mapping[str, AgentRecord]) -> dict[Side, Running]:
        if self._defender != trial.agent:
            self._close(self._defender)
            self._defender = trial.agent
        for key in trial.keys.values():
            if self._remote and key not in self._running and self._bundles[key].spec.agent not in BUILT_IN:
                self.examine(key, known[key])
        return {side: self._moved(self._agent(key, known[key]), trial.network) for side, key in trial.keys.items()}

    def check_again(self, key: str, trial: Trial, known: AgentRecord) -> AgentRecord:
        """After a trial. Raises InputError if the agent has been replaced by another."""
        agent, every = self._running[key], list(self._games[key])
        alike = [game for game in every if game.red == trial.settings.red] or every[:1]
        games = dict.fromkeys(alike if known.probe else (), 1)
        probe = self._probe(key, games)
        found = AgentRecord(probe=probe, sources=agent.sources if isinstance(agent, AgentProcess) else {})
        self._check_code(key, known)
        # An agent that has drifted during this trial will drift again in as many episodes. One that is steady is new.
        tries = min(max(len(trial.numbers), _PROBE_TRIES), 100)
        if not known.agrees(probe) and all(found.agrees(self._probe(key, games)) for _ in range(tries)):
            refuse(key, [CHANGED])
        return found

    def close(self) -> None:
        for key in list(self._running):
            self._close(key)

    def _agent(self, key: str, known: AgentRecord | None) -> Running:
        if key not in self._running:
            for other in list(self._running)[: 1 - _KEPT_AGENTS]:
                self._close(other)
            self._check_code(key, known)
            try:
                self._start(key)
            except (AgentError, InputError) as error:
                raise InputError(f"{title(key)}: {public_reason(str(error))}") from None
            self._check_code(key, known)
        self._running[key] = self._running.pop(key)
        return self._running[key]

    def _start(self, key: str) -> None:
        bundle = self._bundles[key]
        spec = bundle.spec
        if (kind := parse_reference(spec.agent).kind) in ("built-in", "policy"):  # neither has a user's code
            place = str(bundle.root / spec.agent) if kind == "policy" else spec.agent
            factory = load_agent(place, **spec.options, side=spec.side)
            try:
                self._running[key] = Policy(factory, Game(self._scenarios[0]), spec.side)
            except InputError as error:
                raise InputError(self._on_network(0, str(error))) from None
            return
        process = self._running[key] = AgentProcess(bundle, self._scenarios, self._time_limit)
        process.load()
        if process.misfit:
            raise InputError(self._on_network(*process.misfit))
        attacked = [game for game in self._games[key] if game.red != "sleep"] or list(self._games[key])
        process.rehearse([self._watch(game, spec.side, process.sees_cyborg) for game in attacked])

    def _check_fit(self, key: str, agent: Policy) -> None:
        for network in range(len(self._scenarios)):
            try:
                self._moved(agent, network).begin([0])
            except (AgentError, InputError) as error:
                cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
                raise InputError(f"{title(key)}: {self._on_network(network, public_reason(str(cause)))}") from None

    def _on_network(self, network: int, reason: str) -> str:
        return f"on {self._networks[network].title}: " * (len(self._networks) > 1) + reason

    def _moved(self, agent: Running, network: int) -> Running:
        if isinstance(agent, Policy):
            agent.move_to(Game(self._scenarios[network]))
        else:
            agent.network = network
        return agent

    def _stand_in(self, name: str, side: Side) -> Policy:
        return Policy(load_agent(name, side=side), Game(self._scenarios[0]), side)

    def _watch(self, game: Settings, side: Side, sees_cyborg: bool) -> Episode:
        """What a side sees at the start of a game in which blue only ever plays its first action.

        An agent that sees CybORG plays that start on its own twin instead.
        """
        steps = min(game.steps, _REHEARSED_STEPS)
        if sees_cyborg:
            return [Begun(replace(game, steps=steps), 0), *[Played(0)] * steps]
        env = self.route(0)
        seen = [env.reset(game, [0])]
        if side == "red":
            (attacker := self._stand_in("pathfinder", "red")).begin([0])
        for _ in range(steps - 1):
            actions = {
                each: attacker.act(bits) if each == "red" else np.zeros(1, int) for each, bits in seen[-1].items()
            }
            seen.append(env.step(actions)[0])
        return [views[side] for views in seen]

    def _probe(self, key: str, games: dict[Settings, int], alone: bool = False) -> Actions:
        """An attacker meets the defender `random`."""
        side, actions = self._bundles[key].spec.side, {}
        for game, count in reversed(games.items()) if alone else games.items():
            players: dict[Side, Running] = {"blue": self._stand_in("random", "blue")} if side == "red" else {}
            players[side] = self._moved(self._running[key], 0)
            seeds = [(seed, UNUSED_SEED + seed) for seed in range(count)][:: -1 if alone else 1]
            for (seed, _), outcome in zip(
                seeds, play_episodes(self.route(0), players, game, seeds, alone), strict=True
            ):
                actions[f"{game.red} {seed}"] = outcome.actions[side].tolist()
        return actions

    def _check_code(self, key: str, known: AgentRecord | None) -> None:
        if known is None:
            return
        bundle, hint = self._bundles[key], " (if the agent writes it, begin the study without that file)"
        edited = bundle.without(known.outputs).changed()
        changes = [f"the file {name} has changed" + hint * (name in bundle.named) for name in edited]
        if isinstance(agent := self._running.get(key), AgentProcess):
            changes += known.differences(AgentRecord(sources=agent.sources))
        refuse(key, changes)

    def _close(self, key: str) -> None:
        if isinstance(agent := self._running.pop(key, None), AgentProcess):
            agent.close()
