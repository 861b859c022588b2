"""The one step loop. The single envs, the batches and the SB3 adapter are its faces."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.engines import create_engine
from aces_gym.engines.protocol import SETTING_CODES, Crash, RedVerb, Truths, rulebook_of
from aces_gym.engines.seeds import advance, seed_counter, seed_counters
from aces_gym.envs.config import EnvConfig, SpaceKind
from aces_gym.envs.episode import Episode, Frame, Score, SlowRestore, TerminalReason, Truth
from aces_gym.envs.features import make_features
from aces_gym.envs.features.protocol import FLAT, Bits, Features, FeatureSpec, Indices, Masks, Observations
from aces_gym.envs.game import Game
from aces_gym.envs.identity import EpisodeIdentities
from aces_gym.envs.mixture import Mixture, MixtureSpec, network_for
from aces_gym.envs.networks import Networks
from aces_gym.envs.opponents import Opponents
from aces_gym.envs.players import Players
from aces_gym.envs.rewards import PARTS, checked_weights, weighted
from aces_gym.envs.spaces import note_masks, spaces_for, with_masks
from aces_gym.errors import EpisodeError, InputError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.observation import BITS_PER_HOST
from aces_gym.scenario.settings import SCRIPTED, SETTINGS, check_count

FLAT_SCORES = ("score", *PARTS)
BySide = dict[Any, Any]  # with a key for each side that the caller plays


class EnvCore:
    """An engine's games, with the identity of each episode and the features of each side that the caller plays."""

    def __init__(self, config: EnvConfig) -> None:
        count = self.count = int(config.num_envs)
        players = self.players = Players(config.sides, config.blue, config.zero_sum)
        networks = self.networks = Networks(config.scenario, config.slots, needs_slots=config.observation == "graph")
        stated = networks.completed(config.settings, config.mixture if isinstance(config.mixture, Mapping) else ())
        settings = self.first_settings = Settings(red=players.enter_attacker(config.red), **stated)
        self._weights = checked_weights(config.reward)
        self._space: SpaceKind = config.space if config.observation in FLAT else "bits"
        spec = FeatureSpec("blue", networks.scenarios, config.observation, config.actions, networks.slots)
        spec = spec._replace(rulebook=settings.rulebook, threads=config.threads)
        self.features = {side: make_features(spec._replace(side=side), count) for side in config.sides}
        metadata = {name: getattr(config, name) for name in ("observation", "actions", "space")}
        metadata["steps"] = settings.steps
        if networks.slots and config.observation != "shortlist":  # whose spaces have no slots
            metadata["slots"] = networks.slots
        self._space_metadata = {"blue": metadata, "red": metadata | {"side": "red"}}
        self.mixture = Mixture({} if config.mixture is None else config.mixture, players)
        if "blue" not in config.sides and ("blue" in self.mixture.spec) == (config.blue is not None):
            raise InputError("give blue either as a keyword or in the mixture")
        self._opponents = (
            Opponents(players, networks.scenarios, settings.rulebook, count) if players.opponents else None
        )
        is_usual = config.observation in FLAT and self._space == "bits" and not self._weights
        self.is_plain = is_usual and config.sides == ("blue",) and not self._opponents  # for `step_only_game`
        self._identities = EpisodeIdentities(networks, settings, self.mixture, count)
        self.engine = create_engine(config.engine, networks.scenarios, count, config.threads)
        self.engine.settings[:] = (*self._codes(settings), 0)
        self._blue_actions = np.zeros(count, np.int64)  # the latest, for pictures
        self.started = False
        self.ended: NDArray[np.bool_] | None = None  # the games that are over, if any is
        self._ended_early: dict[int, TerminalReason] = {}

    def checked_mixture(self, spec: MixtureSpec) -> Mixture:
        """For ``reset``. Its agents become opponents of this env."""
        players = copy.copy(self.players)
        players.opponents = list(players.opponents)
        mixture = self._identities.checked_mixture(Mixture(spec, players))
        if players.opponents != self.players.opponents:
            fresh = Opponents(players, self.networks.scenarios, self.first_settings.rulebook, self.count)
            self._opponents = self._opponents.among(fresh) if self._opponents else fresh
            self.players, self.is_plain = players, False
        return mixture

    def reset(
        self,
        games: Sequence[int],
        seeds: Sequence[int | None],
        options: Mapping[str, Any],
        mixture: Mixture | None = None,
    ) -> None:
        """Begin an episode in these games. A ``mixture`` holds from then on. Call ``observe`` next."""
        status = self.engine.status
        entries = self._identities.prepare(games, seeds, options, status, mixture)
        rows, origins = np.array(games), [entry[0] for entry in entries]
        roots, resets, _, settings, *_ = zip(*origins, strict=True)
        distinct = {id(one): one for one in settings}  # a hash of each would take longer than all the rest
        codes = np.array([(*self._codes(one), 0) for one in distinct.values()], SETTING_CODES)
        self.engine.reserve(max(one.steps for one in distinct.values()))  # the last thing that can fail
        self._identities.enter(games, entries)
        index = {key: number for number, key in enumerate(distinct)}
        self.engine.settings[rows] = codes if len(codes) == 1 else codes[[index[id(one)] for one in settings]]
        status["restarts"][rows], status["seed_counter"][rows] = 0, seed_counters(roots, resets)
        episode_seeds = [origin.seed for origin in origins]
        if self._has_draws:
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

    def step(self, choices: Mapping[Side, Indices]) -> tuple[BySide, BySide, Masks, bool]:
        """Play each side's valid choices, in arrays that the core may keep. A game that is over restarts instead.

        Gives each side's observations and rewards, which games are over now, and whether any has crashed.
        """
        restarting, opponents, weights = self.ended, self._opponents, self._weights
        actions, observations, rewards = {}, {}, {}
        for side, features in self.features.items():
            actions[side] = features.translate(choices[side])
        if weights:
            before = self._all_gains()
        if opponents:
            actions[opponents.side] = opponents.act(partial(self._bits, opponents.side))
            opponents.note(actions[self.players.sides[0]])
        if restarting is not None:
            self._draw(restarting)
        self._blue_actions = actions["blue"]
        blue_rewards, ends, any_ended, crashed = self.engine.step(actions["blue"], actions.get("red"))
        self.ended = ends.copy() if any_ended else None
        for side, features in self.features.items():
            features.record(actions[side], bits := self._bits(side))
            if restarting is not None:
                features.forget(restarting, self.engine.settings)
            observations[side] = features.observe(bits) if self._space == "bits" else self._in_space(features, bits)
            if weights:
                rewards[side] = weighted(weights, self._gains(side) - before[side], restarting)
            elif side == "blue":
                rewards[side] = blue_rewards
            else:
                rewards[side] = 0.0 - blue_rewards if self.players.zero_sum else self.engine.status["red_reward"] / 10
        if opponents and any_ended:
            opponents.finish(ends)
        return observations, rewards, ends, crashed

    def step_only_game(self, choices: Indices) -> tuple[Observations, float, bool]:
        """``step`` in half the time, for one running game that ``is_plain``. Also gives whether it has crashed."""
        features, engine = self.features["blue"], self.engine
        actions = self._blue_actions = features.translate(choices)
        bits, reward, ended = engine.step_only_game(actions)
        features.record(actions, bits)
        if ended:
            self.ended = np.ones(1, bool)
        return features.observe(bits)[0], reward, ended and engine.status["crash"][0] != Crash.NONE

    def observe(self) -> BySide:
        """Give each side's observations, and bring its masks up to date."""
        return {side: self._in_space(features, self._bits(side)) for side, features in self.features.items()}

    def restart(self) -> None:
        """Restart the games that are over now, without waiting for the next step. Call ``observe`` next."""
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
        fork.engine, fork._blue_actions = self.engine.select(rows), self._blue_actions[rows]
        fork.features = {side: features.select(rows) for side, features in self.features.items()}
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
        is_repaired = self.first_settings.rulebook.is_repaired  # which changes the features
        spaces = metadata["observation"], metadata["actions"], self.networks.slots, self._space, is_repaired
        return self.count, self.engine.name, self.networks.scenarios, self.players.sides, spaces, self._weights

    def spaces(self, side: Side) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return spaces_for(self.features[side], self._space_metadata[side])

    def game(self, game: int) -> Game:
        return self.networks.game(self._network(game), rulebook_of(self.engine.settings[game].item()))

    def action_names(self, game: int | None, side: Side) -> tuple[str, ...]:
        """Without a game, they name slots in place of hosts."""
        return self.features[side].names(None) if game is None else self.features[side].names(self.game(game), game)

    def project(self, side: Side, game: Game, observation: Observations) -> Any:
        is_masked = self._space == "masked" and isinstance(observation, dict)
        return self.features[side].project(game, observation["observation"] if is_masked else observation)

    def infos(self, side: Side, is_flat: bool) -> dict[str, NDArray[Any]]:
        """Give the masks, red's ``succeeded``, and for ``info="flat"`` the scores. Each has a row for each game."""
        infos: dict[str, NDArray[Any]] = {"action_mask": self.features[side].masks()}
        if is_flat:
            infos["action_mask"] = infos["action_mask"].view(np.int8)
            infos |= dict(zip(FLAT_SCORES, self.scores(side).T, strict=True))
        if side == "red":
            infos["succeeded"] = self.engine.status["red_succeeded"].copy()
        return infos

    @cached_property
    def _red_bits(self) -> Features:
        return make_features(FeatureSpec("red", self.networks.scenarios, slots=self.networks.slots), 1)

    def states(self) -> NDArray[np.float32]:
        """A row for each game: blue's and red's plain observations, the hidden state, and the share of steps taken."""
        truths, hosts, status = self.truths(), self._width(), self.engine.status
        blue = np.zeros((self.count, BITS_PER_HOST * hosts), np.int8)
        blue[:, : self.engine.observations().shape[1]] = self.engine.observations()
        red = self._red_bits.begun_on(self.engine.settings["network"]).observe(self._bits("red"))
        hidden = [truths.red_access > 0, truths.red_access > 1, truths.red_knows, truths.service_stopped]
        decoys, time = np.minimum(truths.decoys / len(DECOYS), 1), status["steps_taken"] / self.engine.settings["steps"]
        return np.concatenate([blue, red, *hidden, decoys, time[:, None]], axis=1, dtype=np.float32)

    def state_space(self) -> gym.spaces.Box:
        return gym.spaces.Box(
            0, 1, ((BITS_PER_HOST + 5) * self._width() + self._red_bits.observation_size + 1,), np.float32
        )

    def masks(self, side: Side) -> Masks:
        note_masks(self._space_metadata[side])
        return self.features[side].masks()

    def episode(self, game: int) -> Episode:
        status = self.engine.status[game]
        reason = self._ended_early.get(game, "interrupted" if status["crash"] else "truncated")
        return self._identities.episode(game, int(status["restarts"]), reason if status["over"] else None)

    def defender(self, game: int) -> str:
        """The label of the episode's opponent, where the caller plays red."""
        if not self.started or not self._opponents:
            raise EpisodeError("there is no episode yet; call reset first")
        return self.players.opponents[self._opponents.indices[game]].label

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

    def _all_gains(self) -> BySide:
        return {side: self._gains(side) for side in self.features}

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
        settings, agents = self.engine.settings, self._opponents.indices if self._opponents else -1
        return settings["network"].astype(np.int64), np.where(agents < 0, settings["red"], len(SCRIPTED) + agents)

    def frame(self, game: int) -> Frame:
        status, unpadded, truth = self.engine.status[game], Game(self._scenario(game)), self.truth(game)
        step, settings, restore = int(status["steps_taken"]), self.episode(game).settings, None
        if status["restore_step"] and settings.restore_steps > 1:
            restore = SlowRestore(unpadded.scenario.host_names[status["restoring"]], int(status["restore_step"]))
        return Frame(
            scenario=unpadded.scenario,
            view=unpadded.project(self.engine.observations()[game, : unpadded.observation_size]),
            truth=truth,
            step=step,
            settings=settings,
            blue_action=unpadded.actions[self._blue_actions[game]] if step else None,
            score=self.score(game, "blue"),
            restore=restore,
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
        self.ended = over.copy() if np.count_nonzero(over) else None

    @property
    def _has_draws(self) -> bool:
        return bool(self._identities.mixtures or len(self.networks) > 1 or self._opponents)

    def _draw(self, restarting: NDArray[np.bool_]) -> None:
        """Give these games the settings, networks and opponents of their next seeds."""
        if self._has_draws:
            games = np.flatnonzero(restarting)
            seeds = advance(self.engine.status["seed_counter"][games])[1]
            defenders = self._write_draws(games, seeds)
            if self._opponents:
                self._opponents.begin(games.tolist(), seeds.tolist(), defenders, self.engine.settings)

    def _write_draws(self, games: NDArray[np.intp], seeds: NDArray[np.uint64]) -> Indices:
        """Also gives each one's defender, by its index among the opponents."""
        defenders = np.zeros(len(games), np.int64)
        for mixture, is_its in self._identities.mixtures.items():
            own = is_its[games]
            mixture.write(self.engine.settings, games[own], seeds[own])
            if "blue" in mixture.spec:
                defenders[own] = mixture.defenders(seeds[own])
        if len(self.networks) > 1:
            self.engine.settings["network"][games] = network_for(seeds, len(self.networks))
        return defenders

    def _forget(self, begun: Masks) -> None:
        for features in self.features.values():
            features.forget(begun, self.engine.settings)

    def _bits(self, side: Side) -> Bits:
        return self.engine.observations() if side == "blue" else self.engine.red_observations()

    def _network(self, game: int) -> int:
        if len(self.networks) == 1:  # known before the first reset
            return 0
        return self._identities.network(game, int(self.engine.status["restarts"][game]))

    def _scenario(self, game: int) -> Scenario:
        return self.networks.scenarios[self._network(game)]

    def _width(self) -> int:
        """The hosts that an array for all games has room for."""
        return self.networks.slots or len(self.networks.scenarios[0].hosts)

    def _in_space(self, features: Features, bits: Bits) -> Observations:
        observations = features.observe(bits)
        if self._space == "masked":
            return with_masks(observations, features.masks())
        return observations.astype(np.float32) if self._space == "box" else observations

    def _codes(self, settings: Settings) -> tuple[int, ...]:
        return self.players.code("red", settings.red), *_codes_after_red(settings)


@lru_cache(maxsize=256)
def _codes_after_red(settings: Settings) -> tuple[int, ...]:
    return tuple(SETTINGS[name].code(value) for name, value in vars(settings).items() if name != "red")


def info_of(infos: Mapping[str, NDArray[Any]], game: int) -> dict[str, Any]:
    """One game's row of ``EnvCore.infos``."""
    return {name: part[game] if part.ndim > 1 else part[game].item() for name, part in infos.items()}


def row_of(observations: Observations, game: int) -> Observations:
    """One game's observation. A graph's is copied, or it would keep a whole batch's large arrays alive."""
    if isinstance(observations, dict):
        return {name: part[game].copy() for name, part in observations.items()}
    return observations[game]
