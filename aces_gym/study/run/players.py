"""A worker's agents, of both sides: it starts them for each trial, and makes sure that they are the study's own."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from aces_gym.agents import BUILT_IN, AgentError, Policy, load_agent
from aces_gym.agents.spec import title
from aces_gym.envs import Game
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable, public_reason, without_secrets
from aces_gym.scenario import Settings
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results.agent_record import AgentRecord, refuse
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.agent_host import SharedDraws, StartOver
from aces_gym.study.run.agent_process import AgentProcess
from aces_gym.study.run.playing import EnvRoute, Players, Route, one_by_one, play_episodes, scored, seed_of

Records = Mapping[str, AgentRecord]
_ALONE = "A batch agent draws from a global generator, so it plays one episode at a time. Draw from each one's own."


class StudyAgents:
    """They go by their specs' keys. ``found`` has what each one's latest process has shown."""

    def __init__(self, experiment: Experiment, engine: str, time_limit: float) -> None:
        self._bundles, self._networks, self._engine = experiment.bundles, experiment.inputs.networks, engine
        self._scenarios = [experiment.scenarios[network.digest] for network in self._networks]
        self._processes = {side: AgentProcess(time_limit, self._say_once) for side in SIDES}
        self.found, self._said = dict[str, AgentRecord](), set[str]()
        self.route = lru_cache(2)(lambda network: EnvRoute(self._scenarios[network], engine))

    def examine(self, key: str, known: AgentRecord | None) -> AgentRecord:
        """Raises InputError unless it loads and fits each network."""
        spec = self._bundles[key].spec
        with self._started(key, known, range(len(self._networks))) as agent:
            if known is None and self._bundles[key].may_write():  # one step shows which of its files are logs
                players: Any = {"blue": Policy(load_agent("sleep"), Game(self._scenarios[-1])), spec.side: agent}
                game = Settings(red="sleep" if spec.side == "blue" else spec.label, steps=1)
                play_episodes(self.route(-1), players, game, [(0, 0)])
        return self.found[key]

    def play(
        self,
        trial: Trial,
        known: Records,
        places: Sequence[int] | None = None,
        route: Route | None = None,
        scripts: Players | None = None,
        alone: bool = False,
    ) -> list[Outcome]:
        """The episodes at these ``places`` in the trial, or all. ``scripts`` stand in for agents."""
        env, seeds, may_start_over = self.route(trial.network), trial.seed_pairs(), True
        seeds = seeds if places is None else [seeds[place] for place in places]
        while seeds:
            try:
                with ExitStack() as stack:
                    players: Any = {
                        side: (scripts or {}).get(side)
                        or stack.enter_context(
                            self._started(key, known[key], [trial.network], seed_of(side, seeds[0]), may_start_over)
                        )
                        for side, key in trial.keys.items()
                    }
                    blue = players["blue"]
                    if (
                        route
                        or "red" in players
                        or isinstance(blue, Policy)
                        or not blue.plays_by_itself(env.engine, alone)
                    ):
                        return play_episodes(route or env, players, trial.settings, seeds, alone)
                    return scored(env, trial.settings, seeds, one_by_one(blue.play, trial.settings, seeds))
            except SharedDraws:
                alone = True
                self._say_once(_ALONE, _ALONE)
            except StartOver:  # it may have been killed from outside, and has lost what it remembered
                may_start_over = False
        return []

    def is_batched(self, side: Side) -> bool:
        """Whether the user's agent that played this side last is a batch agent."""
        return self._processes[side].batched

    def close(self) -> None:
        for process in self._processes.values():
            process.close()

    @contextmanager
    def _started(
        self, key: str, known: AgentRecord | None, networks: Sequence[int], seed: int = 0, starts_over: bool = False
    ) -> Iterator[Policy | AgentProcess]:
        """The agent, which was moved to each of these networks in turn. Its files are checked before and after."""
        bundle, spec = self._bundles[key], self._bundles[key].spec
        self.found[key] = AgentRecord(repeats=None if spec.has_code else True)
        self._check_code(key, known)
        with ExitStack() as stack:
            with self._named(key):
                if spec.has_code:
                    agent: Any = self._processes[spec.side]
                    stack.callback(agent.finish, self._engine)
                    agent.open(bundle, seed, starts_over)
                else:
                    name = spec.agent if spec.agent in BUILT_IN else str(bundle.root / spec.agent)
                    factory = load_agent(name, **spec.options, side=spec.side)
            for network in networks:
                with self._named(key, f"on {self._networks[network].title}: " if len(self._networks) > 1 else ""):
                    if spec.has_code:
                        agent.move_to(Game(self._scenarios[network]))
                    else:
                        agent = Policy(factory, Game(self._scenarios[network]), spec.side)
                        agent.begin([0])
            yield agent
        if spec.has_code:
            self.found[key] = AgentRecord(played_as=agent.played_as, sources=agent.sources)
        self._check_code(key, known)

    @contextmanager
    def _named(self, key: str, place: str = "") -> Iterator[None]:
        try:
            yield
        except (AgentError, InputError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
            raise InputError(f"{title(key)}: {place}{public_reason(str(cause))}") from None

    def _check_code(self, key: str, known: AgentRecord | None) -> None:
        if known:
            bundle, hint = self._bundles[key], " (if the agent writes it, begin the study without that file)"
            edited = bundle.without(known.outputs).changed()
            changes = [f"the file {name} has changed{hint if name in bundle.named else ''}" for name in edited]
            refuse(key, [*changes, *known.differences(self.found[key])])

    def _say_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            print(printable(without_secrets(text)), file=sys.stderr)
