"""The one step loop. The single envs, the batches and the SB3 adapter are its faces."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, get_args

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.engines import create_engine
from aces_gym.engines.protocol import SETTING_CODES, Crash, RedVerb, Truths
from aces_gym.engines.seeds import advance, episode_seed, seed_counter, seed_counters
from aces_gym.envs.episode import Episode, Frame, Score, TerminalReason, Truth
from aces_gym.envs.features.core import ActionKind, Indices, MemoryCore, ObservationKind, Observations
from aces_gym.envs.features.red import RedFeatures
from aces_gym.envs.game import Game, slot_names
from aces_gym.envs.identity import EpisodeIdentities
from aces_gym.envs.mixture import Mixture, MixtureSpec, network_for
from aces_gym.envs.networks import Networks
from aces_gym.envs.opponents import Opponents
from aces_gym.envs.players import Players
from aces_gym.envs.rewards import PARTS, Weights, weighted
from aces_gym.envs.spaces import note_masks, spaces_for, with_masks
from aces_gym.errors import EpisodeError, InputError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side, red_action_names
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import BITS_PER_HOST
from aces_gym.scenario.settings import SCRIPTED, check_choice, check_count

SpaceKind = Literal["bits", "box", "masked"]
InfoKind = Literal["events", "flat"]
FLAT_SCORES = ("score", *PARTS)
Step = tuple[Observations, NDArray[np.float64], NDArray[np.bool_], bool]


class EnvCore:
    """An engine's games, with the identity of each episode and blue's memory of it.

    Where a method takes a ``side``, it is one that the caller plays.
    """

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
        players: Players,
        weights: Weights | None,
        threads: int | None,
    ) -> None:
        check_choice("space", space, get_args(SpaceKind))
        check_choice("actions", actions, get_args(ActionKind))
        if (space, observation) == ("masked", "graph"):
            raise InputError("space='masked' needs a flat observation; for a graph, take the masks from info='flat'")
        self.count, self.networks = count, networks
        self.space: SpaceKind = "bits" if observation == "graph" else space
        self.first_settings, self.players, self._weights = settings, players, weights
        metadata: dict[str, Any] = {
            "observation": observation,
            "actions": actions,
            "space": space,
            "steps": settings.steps,
        }
        metadata |= {"slots": networks.slots} if networks.slots else {}
        self._space_metadata: dict[Side, dict[str, Any]] = {"blue": metadata, "red": metadata | {"side": "red"}}
        if "red" in players.sides:
            self._red = RedFeatures(networks.scenarios, observation, networks.slots, threads)
        if "blue" not in players.sides:  # the memory then serves only to show blue's last action
            observation, actions = "challenge", "challenge"
        self.memory = MemoryCore(networks.scenarios, count, observation, actions, networks.slots, threads=threads)
        has_defender = bool(players.opponents)
        self.mixture = Mixture({} if mixture is None else mixture, players)
        if "blue" not in players.sides and ("blue" in self.mixture.spec) == has_defender:
            raise InputError("give blue either as a keyword or in the mixture")
        self._opponents = Opponents(players, networks.scenarios, count) if players.opponents else None
        self._identities = EpisodeIdentities(networks, settings, self.mixture, count)
        self.engine = create_engine(engine, networks.scenarios, count, threads)
        self.started = False
        self.ended: NDArray[np.bool_] | None = None  # the games that are over, if any is
        self._ended_early: dict[int, TerminalReason] = {}

    def checked_mixture(self, spec: MixtureSpec) -> Mixture:
        """For ``reset``. Its agents become opponents of this env."""
        players = copy.copy(self.players)
        players.opponents = list(players.opponents)
        mixture = self._identities.checked_mixture(Mixture(spec, players))
        if players.opponents != self.players.opponents:
            fresh = Opponents(players, self.networks.scenarios, self.count)
            self._opponents = self._opponents.among(fresh) if self._opponents else fresh
            self.players = players
        return mixture

    def reset(
        self,
        games: Sequence[int],
        seeds: Sequence[int | None],
        options: Mapping[str, Any],
        mixture: Mixture | None = None,
    ) -> None:
        """A ``mixture`` holds from these episodes on."""
        status = self.engine.status
        entries = self._identities.prepare(games, seeds, options, status, mixture)
        rows, origins = np.array(games), [entry[0] for entry in entries]
        roots, resets, _, settings, *_ = zip(*origins, strict=True)
        distinct = {id(one): one for one in settings}  # a hash of each would take longer than all the rest
        codes = np.array([(*self._codes(one), 0) for one in distinct.values()], SETTING_CODES)
        self.engine.reserve(max(one.steps for one in distinct.values()))  # the last thing that can fail
        self._identities.enter(games, entries)
        places = {key: place for place, key in enumerate(distinct)}
        self.engine.settings[rows] = codes[[places[id(one)] for one in settings]]
        status["restarts"][rows], status["seed_counter"][rows] = 0, seed_counters(roots, resets)
        episode_seeds = list(map(episode_seed, roots, resets))
        defenders = self._write_draws(rows, np.array([seed % 2**64 for seed in episode_seeds], np.uint64))
        streams = None
        if not origins[0].continued:
            self.engine.seed(games, episode_seeds)
        elif self._opponents and self._opponents.see_cyborg:
            streams = {game: self.engine.stream_state(game) for game in games}
        self.engine.start(games)
        chosen = np.zeros(self.count, bool)
        chosen[rows] = True
        self._forget(chosen)
        if self._opponents:
            self._opponents.end(chosen)
            self._opponents.begin(list(games), episode_seeds, defenders, self.engine.settings, streams)
        self._ended_early = {game: reason for game, reason in self._ended_early.items() if not chosen[game]}
        self.started = self._identities.all_started
        self._note_ends(status["over"])

    def play_red(self, actions: Indices) -> Step:
        """``play`` for a caller that plays only red, with red's observations and rewards."""
        _, rewards, ends, crashed = self.play(None, actions)
        return self.observations("red"), self.red_rewards(rewards), ends, crashed

    def play(self, blue: Indices | None, red: Indices | None = None) -> Step:
        """Play the caller's valid actions, in arrays that the core may keep. A game that is over restarts instead.

        Gives blue's observations and rewards, which games are over now, and whether any has crashed.
        """
        restarting, engine, memory, opponents = self.ended, self.engine, self.memory, self._opponents
        if red is not None:
            red = self._red.translate(red, self._places())
        elif opponents:
            red = opponents.act(engine.red_observations)
        if blue is not None:
            played = memory.translate(blue)
        elif opponents:
            played = opponents.act(engine.observations)
        if opponents:
            opponents.note(played if opponents.side == "red" else red)
        if restarting is not None:
            self._draw(restarting)
        if weights := self._weights:
            before = {side: self._gains(side) for side in self.players.sides}
        rewards, ends, any_ended, crashed = engine.step(played, red)
        if weights:
            self._weighted = {side: weighted(weights, self._gains(side) - before[side], restarting) for side in before}
            rewards = self._weighted.get("blue", rewards)
        observations = engine.observations()
        memory.record(played, observations)
        if restarting is not None:
            self._forget(restarting)
        self.ended = ends.copy() if any_ended else None
        if opponents and any_ended:
            opponents.finish(ends)
        bits = memory.observe(observations)
        return bits if self.space == "bits" else self._in_space(bits, memory.masks), rewards, ends, crashed

    def red_rewards(self, blue_rewards: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of the last step."""
        if self._weights:
            return self._weighted["red"]
        return 0.0 - blue_rewards if self.players.zero_sum else self.engine.status["red_reward"] / 10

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
        if self._opponents:
            self._opponents.end(self.engine.status["over"])

    def fork(self, games: Sequence[int], seeds: Sequence[int] | None = None) -> Self:
        """An independent core with a copy of each of these games, on fresh streams if there are ``seeds``."""
        fork, rows = copy.copy(self), list(games)
        fork.count = len(rows)
        fork.engine, fork.memory = self.engine.select(rows), self.memory.select(rows)
        fork._identities = self._identities.select(rows)
        fork._ended_early = {new: self._ended_early[old] for new, old in enumerate(rows) if old in self._ended_early}
        status = fork.engine.status
        fork._note_ends(status["over"])
        fresh = None if seeds is None else [check_count("seed", seed, 0) for seed in seeds]
        fork._opponents = self._opponents and self._opponents.select(rows, fresh)
        if fresh is not None:
            for game, (restarts, seed) in enumerate(zip(status["restarts"].tolist(), fresh, strict=True)):
                fork._identities.reseed(game, restarts, seed)
            status["restarts"], status["seed_counter"] = 0, [seed_counter(seed, 0) for seed in fresh]
            fork.engine.seed(range(fork.count), fresh)
        return fork

    @property
    def kind(self) -> tuple[object, ...]:
        """Its size, engine, networks, sides, spaces and reward. A core can stand in for another of its kind."""
        metadata = self._space_metadata["blue"]
        spaces = metadata["observation"], metadata["actions"], self.networks.slots, self.space
        return self.count, self.engine.name, self.networks.scenarios, self.players.sides, spaces, self._weights

    def features(self, side: Side) -> MemoryCore | RedFeatures:
        return self.memory if side == "blue" else self._red

    def spaces(self, side: Side) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return spaces_for(self.features(side), self._space_metadata[side])

    def game(self, game: int) -> Game:
        return self.networks.game(self._network(game))

    def action_names(self, game: int | None, side: Side) -> tuple[str, ...]:
        """Without a game, they name slots in place of hosts."""
        if side == "blue":
            return self.memory.names(() if game is None else self._scenario(game).host_names)
        slots = slot_names((), self.networks.slots)
        return red_action_names(slots, slots) if game is None else self.game(game).red_actions

    def observations(self, side: Side) -> Observations:
        if side == "blue":
            return self._in_space(self.memory.observe(self.engine.observations()), self.memory.masks)
        bits, places = self.engine.red_observations(), self._places()
        return self._in_space(self._red.observe(bits, places), lambda: self._red.masks(bits, places))

    def project(self, side: Side, game: Game, observation: Observations) -> Any:
        is_masked = self.space == "masked" and isinstance(observation, dict)
        return self.features(side).project(game, observation["observation"] if is_masked else observation)

    def flat_infos(self, side: Side) -> dict[str, NDArray[Any]]:
        """Those of ``info="flat"``, with a row for each game."""
        masks = self.memory.masks() if side == "blue" else self.red_view()[1]
        infos = {"action_mask": masks.view(np.int8), **dict(zip(FLAT_SCORES, self.scores(side).T, strict=True))}
        return infos | ({"succeeded": self.engine.status["red_succeeded"].copy()} if side == "red" else {})

    @cached_property
    def _red_bits(self) -> RedFeatures:
        return RedFeatures(self.networks.scenarios, "challenge", self.networks.slots)

    def states(self) -> NDArray[np.float32]:
        """A row for each game: blue's and red's plain observations, the hidden state, and the share of steps taken."""
        truths, hosts, status = self.truths(), self._width(), self.engine.status
        blue = np.zeros((self.count, BITS_PER_HOST * hosts), np.int8)
        blue[:, : self.engine.observations().shape[1]] = self.engine.observations()
        red = self._red_bits.observe(self.engine.red_observations(), self._places())
        hidden = [truths.red_access > 0, truths.red_access > 1, truths.red_knows, truths.service_stopped]
        decoys, time = np.minimum(truths.decoys / len(DECOYS), 1), status["steps_taken"] / self.engine.settings["steps"]
        return np.concatenate([blue, red, *hidden, decoys, time[:, None]], axis=1, dtype=np.float32)

    def state_space(self) -> gym.spaces.Box:
        return gym.spaces.Box(
            0, 1, ((BITS_PER_HOST + 5) * self._width() + self._red_bits.observation_size + 1,), np.float32
        )

    def masks(self, side: Side) -> NDArray[np.bool_]:
        note_masks(self._space_metadata[side])
        return self.memory.masks() if side == "blue" else self.red_view()[1]

    def red_view(self) -> tuple[Observations, NDArray[np.bool_]]:
        """Red's observations and masks, for the price of one."""
        bits, places = self.engine.red_observations(), self._places()
        masks = self._red.masks(bits, places)
        return self._in_space(self._red.observe(bits, places), lambda: masks), masks

    def episode(self, game: int) -> Episode:
        status = self.engine.status[game]
        reason = self._ended_early.get(game, "interrupted" if status["crash"] else "truncated")
        return self._identities.episode(game, int(status["restarts"]), reason if status["over"] else None)

    def defender(self, game: int) -> str:
        """The label of the episode's opponent, where the caller plays red."""
        if not self.started or not self._opponents:
            raise EpisodeError("there is no episode yet; call reset first")
        return self.players.opponents[self._opponents.places[game]].label

    def score(self, game: int, side: Side) -> Score:
        status = self.engine.status[game]
        gains = [sign * int(status[part]) for part, sign in self._parts(side)]
        return Score(*[tenths / 10 for tenths in (sum(gains), *gains)])

    def scores(self, side: Side, games: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.float64]:
        """``score`` for many games at once, a row for each."""
        gains = self._gains(side, games)
        return np.stack([sum(gains), *gains], axis=1) / 10

    def _gains(self, side: Side, games: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.int64]:
        """A row for each part of the scores so far, in tenths."""
        return np.array([sign * self.engine.status[part][games] for part, sign in self._parts(side)])

    def _parts(self, side: Side) -> list[tuple[str, int]]:
        """The field and the sign of each part of a score."""
        parts = [(part, -1 if side == "blue" else 1) for part in PARTS]
        return parts if side == "blue" or self.players.zero_sum else [*parts[:-1], ("red_action_cost", -1)]

    def truth(self, game: int) -> Truth:
        if not self.started:
            raise EpisodeError("there is no episode yet; call reset first")
        hosts = zip(self._scenario(game).host_names, self.engine.truth(game), strict=True)
        return Truth(dict(hosts), self._red_action(game))

    def truths(self) -> Truths:
        if not self.started:
            raise EpisodeError("not every sub-env has an episode; call reset first")
        return self.engine.truths(self._width())

    def draws(self) -> tuple[Indices, Indices]:
        settings, agents = self.engine.settings, self._opponents.places if self._opponents else -1
        return settings["network"].astype(np.int64), np.where(agents < 0, settings["red"], len(SCRIPTED) + agents)

    def frame(self, game: int) -> Frame:
        step, unpadded = int(self.engine.status[game]["steps_taken"]), Game(self._scenario(game))
        return Frame(
            scenario=unpadded.scenario,
            view=unpadded.project(self.engine.observations()[game, : unpadded.observation_size]),
            truth=self.truth(game),
            step=step,
            settings=self.episode(game).settings,
            blue_action=unpadded.actions[self.memory.last_actions[game]] if step else None,
            score=self.score(game, "blue"),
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
        """Give these games the settings, networks and opponents of their next seeds."""
        if self._identities.mixtures or len(self.networks) > 1 or self._opponents:
            games = np.flatnonzero(restarting)
            seeds = advance(self.engine.status["seed_counter"][games])[1]
            defenders = self._write_draws(games, seeds)
            if self._opponents:
                self._opponents.begin(games.tolist(), seeds.tolist(), defenders, self.engine.settings)

    def _write_draws(self, games: NDArray[np.intp], seeds: NDArray[np.uint64]) -> Indices:
        """Also gives each one's defender, by its place among the opponents."""
        defenders = np.zeros(len(games), np.int64)
        for mixture, is_its in self._identities.mixtures.items():
            own = is_its[games]
            mixture.write(self.engine.settings, games[own], seeds[own])
            if "blue" in mixture.spec:
                defenders[own] = mixture.defenders(seeds[own])
        if len(self.networks) > 1:
            self.engine.settings["network"][games] = network_for(seeds, len(self.networks))
        return defenders

    def _forget(self, begun: NDArray[np.bool_]) -> None:
        self.memory.forget(begun, self.engine.settings["network"] if len(self.networks) > 1 else None)

    def _network(self, game: int) -> int:
        if len(self.networks) == 1:  # known before the first reset
            return 0
        return self._identities.network(game, int(self.engine.status["restarts"][game]))

    def _scenario(self, game: int) -> Scenario:
        return self.networks.scenarios[self._network(game)]

    def _places(self) -> Indices:
        """Of each game's network."""
        return self.engine.settings["network"].astype(np.int64)

    def _width(self) -> int:
        """The hosts that an array for all games has room for."""
        return self.networks.slots or len(self.networks.scenarios[0].hosts)

    def _in_space(self, observations: Observations, masks: Callable[[], NDArray[np.bool_]]) -> Observations:
        if self.space == "masked":
            return with_masks(observations, masks())
        return observations.astype(np.float32) if self.space == "box" else observations

    def _codes(self, settings: Settings) -> tuple[int, ...]:
        return tuple(self.players.code(name, value) for name, value in vars(settings).items())


def info_of(infos: Mapping[str, NDArray[Any]], game: int) -> dict[str, Any]:
    """One game's row of ``flat_infos``."""
    return {name: part[game] if part.ndim > 1 else part[game].item() for name, part in infos.items()}


def row_of(observations: Observations, game: int) -> Observations:
    """One game's observation. A graph's is copied, or it would keep a whole batch's large arrays alive."""
    if isinstance(observations, dict):
        return {name: part[game].copy() for name, part in observations.items()}
    return observations[game]
