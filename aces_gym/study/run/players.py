"""A worker's agents, of both sides: it starts them for each trial, and makes sure that they are the study's own."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from numbers import Real
from typing import Any

from threadpoolctl import ThreadpoolController

from aces_gym.agents import AgentError
from aces_gym.agents.loading import parse_reference
from aces_gym.agents.spec import title
from aces_gym.envs.events import Begun
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable, public_reason, without_secrets
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results.agent_record import AgentRecord, refuse
from aces_gym.study.results.route import Route
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.agent_host import SharedDraws, StartOver
from aces_gym.study.run.agent_process import AgentProcess
from aces_gym.study.run.hosted_agent import HostedAgent, LocalAgent
from aces_gym.study.run.playing import Players, one_by_one, play_episodes, scored, seed_of

Records = Mapping[str, AgentRecord]
Games = Sequence[tuple[int, GameSettings]]  # each with the index of its network
_thread_pools = cache(ThreadpoolController)
_ALONE = "A batch agent draws from a global generator, so it plays one episode at a time. Draw from each one's own."


def check_time_limit(name: str, seconds: float) -> None:
    if not (isinstance(seconds, Real) and 0 < seconds <= 1e6):
        raise InputError(f"{name} is a number of seconds above 0 and up to 1,000,000, not {seconds!r:.60}")


class StudyAgents:
    """The study's agents in one worker, by their specs' keys. ``found`` is what each one's latest trial showed."""

    def __init__(self, experiment: Experiment, engine: str, time_limit: float) -> None:
        self._bundles, self._networks = experiment.bundles, experiment.inputs.networks
        self._inputs, self._challenge, self._engine = experiment.inputs, experiment.inputs.challenge, engine
        self._scenarios = [experiment.scenarios[network.digest] for network in self._networks]
        self.processes = {side: AgentProcess(engine, time_limit, self._say_once) for side in SIDES}
        self.found, self._said = dict[str, AgentRecord](), set[str]()
        self.route = lru_cache(2)(lambda network: self._challenge.route(self._scenarios[network], engine))

    def examine(self, key: str, known: AgentRecord | None) -> AgentRecord:
        """Load an agent and give its record. Raises InputError unless it loads and fits each game."""
        spec = self._bundles[key].spec
        games = [(index, game) for index, one in enumerate(self._networks) for game in self._inputs.each_rulebook(one)]
        (network, game), challenge = games[-1], self._challenge
        with self._started(key, known, games) as agent:
            if agent.sees_cyborg and not spec.sees:  # its wrapper's reset shows whether that can run
                with self._named(key):
                    agent.begin([0])
                    agent.tell(Begun(game, 0))
            if known is None and self._bundles[key].stamps:  # one step shows which of its files are logs
                idle = challenge.policy(challenge.load_agent("sleep"), self._scenarios[network], game.rulebook, "blue")
                red, steps = "sleep" if spec.side == "blue" else spec.label, self._inputs.declared["steps"].least
                short = replace(game, red=red, steps=steps)
                play_episodes(self.route(network), {"blue": idle, spec.side: agent}, short, [(0, 0)])
        return self.found[key]

    def play(
        self,
        trial: Trial,
        known: Records,
        indices: Iterable[int],
        route: Route | None = None,
        scripts: Players | None = None,
        alone: bool = False,
    ) -> list[Outcome]:
        """Play the trial's episodes at these ``indices``, on the env or a ``route``. ``scripts`` replace agents."""
        env, pairs, starts_over = self.route(trial.network), trial.seed_pairs(), True
        seeds, games = [pairs[index] for index in indices], [(trial.network, trial.settings)]
        while seeds:
            try:
                with ExitStack() as stack:
                    # As in an agent's process. More threads gain little on small products, and stall on a busy machine.
                    stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
                    players: dict[Side, Any] = {}
                    for side, key in trial.keys.items():
                        players[side] = (scripts or {}).get(side) or stack.enter_context(
                            self._started(key, known.get(key), games, seed_of(side, seeds[0]), starts_over)
                        )
                    blue, needs_steps = players["blue"], route or "red" in players
                    if needs_steps or not isinstance(blue, HostedAgent) or not blue.plays_by_itself(env.engine, alone):
                        return play_episodes(route or env, players, trial.settings, seeds, alone)
                    return scored(env, trial.settings, seeds, one_by_one(blue.play, trial.settings, seeds))
            except SharedDraws:
                alone = True
                self._say_once(_ALONE, _ALONE)
            except StartOver:  # it may have been killed from outside, and has lost what it remembered
                starts_over = False
        return []

    def close(self) -> None:
        for process in self.processes.values():
            process.close()

    @contextmanager
    def _started(
        self, key: str, known: AgentRecord | None, games: Games, seed: int = 0, starts_over: bool = False
    ) -> Iterator[Any]:
        """Give the agent, moved to each of these games in turn. Its files are checked before and after."""
        bundle, spec = self._bundles[key], self._bundles[key].spec
        self.found[key] = AgentRecord(repeats=None if spec.has_code else True)
        self._check_code(key, known)
        if spec.has_code:
            process = LocalAgent(self._engine, self._say_once) if bundle.objects else self.processes[spec.side]
            try:
                with self._named(key):
                    process.open(self._challenge, bundle, seed, starts_over)
                for network, game in games:
                    with self._named(key, network):
                        process.move_to(self._scenarios[network], game.rulebook)
                yield process
            finally:
                process.finish()
            self.found[key] = AgentRecord(played_as=process.played_as, sources=process.sources)
        else:
            name = spec.agent if parse_reference(spec.agent).kind == "built-in" else str(bundle.root / spec.agent)
            with self._named(key):
                factory = self._challenge.load_agent(name, **spec.options, side=spec.side)
            for network, game in games:
                with self._named(key, network):
                    policy = self._challenge.policy(factory, self._scenarios[network], game.rulebook, spec.side)
                    policy.begin([0])
            yield policy
        self._check_code(key, known)

    @contextmanager
    def _named(self, key: str, network: int | None = None) -> Iterator[None]:
        try:
            yield
        except (AgentError, InputError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
            where = "" if network is None or len(self._networks) == 1 else f"on {self._networks[network].title}: "
            raise InputError(f"{title(key)}: {where}{public_reason(str(cause))}") from None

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
