"""The one step loop. The single env, the batch and the SB3 adapter are its faces."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines import create_engine
from aces_gym.engines.protocol import Crash, RedVerb
from aces_gym.engines.seeds import advance, seed_counter
from aces_gym.envs.episode import Episode, Frame, Score, TerminalReason, Truth
from aces_gym.envs.features.core import ActionKind, Indices, MemoryCore, ObservationKind, Observations
from aces_gym.envs.game import Game
from aces_gym.envs.identity import EpisodeIdentities
from aces_gym.envs.imprint import note_masks
from aces_gym.envs.mixture import Mixture, MixtureSpec, network_for
from aces_gym.envs.networks import Networks
from aces_gym.errors import EpisodeError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import SETTINGS, check_choice, check_count

SpaceKind = Literal["bits", "box"]
_PARTS = Score._fields[1:]


class EnvCore:
    """An engine's games, with the identity of each episode and blue's memory of it."""

    def __init__(
        self,
        count: int,
        networks: Networks,
        settings: Settings,
        engine: str,
        observation: ObservationKind,
        actions: ActionKind,
        space: SpaceKind,
        mixture: MixtureSpec | None,
    ) -> None:
        check_choice("space", space, get_args(SpaceKind))
        self.count, self.networks, self.boxed = count, networks, space == "box" and observation != "graph"
        self.first_settings = settings
        self.imprint = {"observation": observation, "actions": actions, "space": space, "steps": settings.steps}
        self.imprint |= {"slots": networks.slots} if networks.slots else {}
        self.memory = MemoryCore(networks.scenarios, count, observation, actions, networks.slots)
        self._mixture = Mixture({} if mixture is None else mixture)
        self._identities = EpisodeIdentities(networks, settings, self._mixture, count)
        self.engine = create_engine(engine, networks.scenarios, count)
        self.started = False
        self.ended: NDArray[np.bool_] | None = None  # the games that are over, if any is
        self._ended_early: dict[int, TerminalReason] = {}

    def reset(self, games: Sequence[int], seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        rows, status = list(games), self.engine.status
        entries = self._identities.prepare(rows, seeds, options, status)
        origins = [origin for origin, _ in entries]
        self.engine.reserve(max(origin.settings.steps for origin in origins))  # the last thing that can fail
        self._identities.enter(rows, entries)
        self.engine.settings[rows] = [(*_codes(origin.settings), origin.network) for origin in origins]
        status["restarts"][rows] = 0
        status["seed_counter"][rows] = [seed_counter(origin.root, origin.resets) for origin in origins]
        if not origins[0].continued:
            self.engine.seed(rows, [origin.seed for origin in origins])
        self.engine.start(rows)
        chosen = np.zeros(self.count, bool)
        chosen[rows] = True
        self._forget(chosen)
        self._ended_early = {game: reason for game, reason in self._ended_early.items() if not chosen[game]}
        self.started = self._identities.all_started
        self._note_ends(status["over"])

    def step(self, actions: Indices) -> tuple[Observations, NDArray[np.float64], NDArray[np.bool_], bool]:
        """Play valid actions, an array that the core may keep. A game that is over restarts instead.

        Gives the observations, the rewards, which games are over now, and whether any has crashed.
        """
        restarting, engine, memory = self.ended, self.engine, self.memory
        if restarting is not None:
            self._draw(restarting)
        played = memory.translate(actions)
        rewards, ends, any_ended, crashed = engine.step(played)
        observations = engine.observations()
        memory.record(played, observations)
        if restarting is not None:
            self._forget(restarting)
        self.ended = ends.copy() if any_ended else None
        bits = memory.observe(observations)
        return bits.astype(np.float32) if self.boxed else bits, rewards, ends, crashed

    def restart(self) -> None:
        """Restart the games that are over now, without waiting for the next step."""
        if self.ended is not None:
            self._draw(self.ended)
            self.engine.restart()
            self._forget(self.ended)
            self.ended = None

    def terminate(self, game: int, reason: TerminalReason) -> None:
        self._ended_early[game] = reason
        self.engine.status["over"][game] = True
        self._note_ends(self.engine.status["over"])

    def fork(self, games: Sequence[int], seeds: Sequence[int] | None = None) -> Self:
        """An independent core with a copy of each of these games, on fresh streams if there are ``seeds``."""
        fork, rows = copy.copy(self), list(games)
        fork.count = len(rows)
        fork.engine, fork.memory = self.engine.select(rows), self.memory.select(rows)
        fork._identities = self._identities.select(rows)
        fork._ended_early = {new: self._ended_early[old] for new, old in enumerate(rows) if old in self._ended_early}
        status = fork.engine.status
        fork._note_ends(status["over"])
        if seeds is not None:
            fresh = [check_count("seed", seed, 0) for seed in seeds]
            for game, (restarts, seed) in enumerate(zip(status["restarts"].tolist(), fresh, strict=True)):
                fork._identities.reseed(game, restarts, seed)
            status["restarts"], status["seed_counter"] = 0, [seed_counter(seed, 0) for seed in fresh]
            fork.engine.seed(range(fork.count), fresh)
        return fork

    @property
    def kind(self) -> tuple[object, ...]:
        """Its size, engine, networks and spaces. A core can stand in for another of its kind."""
        spaces = self.imprint["observation"], self.imprint["actions"], self.networks.slots, self.boxed
        return self.count, self.engine.name, self.networks.scenarios, spaces

    def game(self, game: int) -> Game:
        return self.networks.game(self._network(game))

    def action_names(self, game: int) -> tuple[str, ...]:
        return self.memory.names(self._scenario(game).host_names)

    def observations(self) -> Observations:
        bits = self.memory.observe(self.engine.observations())
        return bits.astype(np.float32) if self.boxed else bits

    def masks(self) -> NDArray[np.bool_]:
        note_masks(self.imprint)
        return self.memory.masks()

    def episode(self, game: int) -> Episode:
        status = self.engine.status[game]
        reason = self._ended_early.get(game, "interrupted" if status["crash"] else "truncated")
        return self._identities.episode(game, int(status["restarts"]), reason if status["over"] else None)

    def score(self, game: int) -> Score:
        status = self.engine.status[game]
        losses = [int(status[part]) for part in _PARTS]
        return Score(*[-tenths / 10 for tenths in (sum(losses), *losses)])

    def scores(self, games: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.float64]:
        """``score`` for many games at once, a row for each."""
        losses = [self.engine.status[part][games] for part in _PARTS]
        return -np.stack([sum(losses), *losses], axis=1) / 10

    def truth(self, game: int) -> Truth:
        if not self.started:
            raise EpisodeError("there is no episode yet; call reset first")
        hosts = zip(self._scenario(game).host_names, self.engine.truth(game), strict=True)
        return Truth(dict(hosts), self._red_action(game))

    def frame(self, game: int) -> Frame:
        step, unpadded = int(self.engine.status[game]["steps_taken"]), Game(self._scenario(game))
        return Frame(
            scenario=unpadded.scenario,
            view=unpadded.project(self.engine.observations()[game, : unpadded.observation_size]),
            truth=self.truth(game),
            step=step,
            settings=self.episode(game).settings,
            blue_action=unpadded.actions[self.memory.last_actions[game]] if step else None,
            score=self.score(game),
        )

    def crashes(self) -> dict[int, str]:
        """What was going on in each game that has just crashed."""
        return {game: self._crash(game) for game in np.flatnonzero(self.engine.status["crash"]).tolist()}

    def _crash(self, game: int) -> str:
        status, action = self.engine.status[game], self._red_action(game)
        red = f"red ({self.episode(game).settings.red})"
        doing = {
            Crash.BLUE_ACTING: f"in blue's action, after {red} played '{action}'",
            Crash.RED_CHOOSING: f"as {red} finds no next move after '{action}'",
            Crash.RED_ACTING: f"as {red} plays '{action}'",
        }[Crash(status["crash"])]
        return f"CybORG crashes at step {status['steps_taken']}, {doing}"

    def _red_action(self, game: int) -> str:
        status, scenario = self.engine.status[game], self._scenario(game)
        verb = RedVerb(status["red_verb"])
        objects = scenario.subnets if verb == RedVerb.SWEEP else scenario.hosts
        return "sleep" if verb == RedVerb.SLEEP else f"{verb.name.lower()} {objects[status['red_object']].name}"

    def _note_ends(self, over: NDArray[np.bool_]) -> None:
        self.ended = over.copy() if over.any() else None

    def _draw(self, restarting: NDArray[np.bool_]) -> None:
        """Give these games the settings and networks of their next seeds."""
        if self._mixture.values or len(self.networks) > 1:
            games = np.flatnonzero(restarting)
            seeds = advance(self.engine.status["seed_counter"][games])[1]
            self._mixture.write(self.engine.settings, games, seeds)
            self.engine.settings["network"][games] = network_for(seeds, len(self.networks))

    def _forget(self, begun: NDArray[np.bool_]) -> None:
        self.memory.forget(begun, self.engine.settings["network"] if len(self.networks) > 1 else None)

    def _network(self, game: int) -> int:
        if len(self.networks) == 1:  # known before the first reset
            return 0
        return self._identities.network(game, int(self.engine.status["restarts"][game]))

    def _scenario(self, game: int) -> Scenario:
        return self.networks.scenarios[self._network(game)]


def _codes(settings: Settings) -> tuple[int, ...]:
    return tuple(SETTINGS[name].code(value) for name, value in vars(settings).items())


def row_of(observations: Observations, game: int) -> Observations:
    """One game's observation. A graph's is copied, or it would keep a whole batch's large arrays alive."""
    if isinstance(observations, dict):
        return {name: part[game].copy() for name, part in observations.items()}
    return observations[game]
