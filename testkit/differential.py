"""Both engines side by side, on random cases."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from aces_gym import SimulationError, generate_scenario, load_scenario
from aces_gym.envs import Cage2Env, Game, PortableRedObservation
from aces_gym.envs.parallel import Cage2ParallelEnv
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.cyborg import save_cyborg
from aces_gym.scenario.model import MAX_HOSTS
from aces_gym.scenario.settings import SCRIPTED
from testkit.cyborg import play_file, scenarios_folder
from testkit.topologies import layered_scenario, random_scenario, with_bound_addresses, with_port_rules

Policy = Callable[[Cage2Env, random.Random], int]
Attacker = Callable[[Game, np.ndarray, random.Random], int]


class EnginesDiffer(AssertionError):
    pass


def on_red(env: Cage2Env, rng: random.Random, verbs: str) -> int:
    """One of these verbs, mostly where red is at work. The policies cheat, so that they reach deep states."""
    truth = env.truth()
    held = [name for name, host in truth.hosts.items() if host.red_access != "none"]
    host = truth.red_action.split()[-1] if rng.random() < 0.6 else rng.choice(held + list(truth.hosts)[:2] + held)
    verb = rng.choice(verbs.split())
    matching = [
        index for index, name in enumerate(env.game.actions) if name.startswith(verb) and name.endswith(f" {host}")
    ]
    return rng.choice(matching) if matching else 0


POLICIES: dict[str, Policy] = {
    "uniform": lambda env, rng: rng.randrange(len(env.game.actions)),
    "stack decoys": lambda env, rng: on_red(env, rng, "decoy decoy decoy_vsftpd decoy analyse"),
    "restore mid-attack": lambda env, rng: on_red(env, rng, "restore analyse analyse sleep decoy"),
    "remove repeatedly": lambda env, rng: on_red(env, rng, "remove remove remove analyse"),
    "late": lambda env, rng: on_red(env, rng, "restore remove decoy") if env.score.total < -40 else 0,
    # Many shells and decoys on one host, until a decoy comes by a suspect pid and remove kills it.
    "churn": lambda env, rng: on_red(env, rng, "remove remove restore decoy decoy decoy_vsftpd"),
}


def next_move(view: PortableRedObservation, host: str, rng: random.Random) -> str:
    """Mostly what takes red further on this host, and now and then out of order."""
    seen = view.hosts[host]
    if not seen.answered or rng.random() < 0.1:
        return f"scan {host}"
    if seen.access == "none" or rng.random() < 0.15:
        return f"exploit {host}"
    return f"impact {host}" if rng.random() < (0.2 if seen.access == "user" else 0.7) else f"escalate {host}"


def pushing(game: Game, observation: np.ndarray, rng: random.Random) -> int:
    """It keeps at one host for a while, and prefers the valuable ones, so that it reaches deep states."""
    view = game.project_red(observation)
    unswept = [name for name, subnet in view.subnets.items() if subnet.known and not subnet.swept]
    if unswept and rng.random() < 0.5:
        return game.red_action_index(f"sweep {rng.choice(unswept)}")
    verb, _, last = view.last_action.partition(" ")
    if verb not in ("sleep", "sweep") and view.hosts[last].access != "privileged" and rng.random() < 0.8:
        return game.red_action_index(next_move(view, last, rng))
    known = [host for host in game.scenario.hosts if view.hosts[host.name].address]
    weights = [
        1 + 8 * (view.hosts[host.name].access != "privileged") * len(host.roles) + 30 * (host.availability == "high")
        for host in known
    ]
    return game.red_action_index(next_move(view, rng.choices(known, weights)[0].name, rng))


def any_valid(game: Game, observation: np.ndarray, rng: random.Random) -> int:
    return int(rng.choice(np.flatnonzero(game.red_mask(observation))))


def careless(game: Game, observation: np.ndarray, rng: random.Random) -> int:
    return rng.randrange(len(game.red_actions)) if rng.random() < 0.3 else pushing(game, observation, rng)


# A case whose red is one of these labels is played with both sides free.
ATTACKERS: dict[str, Attacker] = {"pushing": pushing, "any valid": any_valid, "careless": careless}


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def everything(env: Cage2Env, call: Callable[..., Any], *args: Any, **keywords: Any) -> dict[str, Any]:
    try:
        observation, *rest = call(*args, **keywords)
    except SimulationError as error:
        return {"crash": str(error), "episode": env.episode}
    return {
        "observation": plain(observation),
        "reward, flags and info": list(map(plain, rest)),
        "score": env.score,
        "red's action and hidden state": env.truth(),
        "what each side achieved": env.engine.status[["red_succeeded", "red_stayed"]].tolist(),
        "each host's loss": env.engine.status["steps_taken"][0] and env.engine.host_losses(MAX_HOSTS).tolist(),
        "random stream": env.engine.stream_state(0),
    }


def compare_episode(scenario: Scenario, settings: Settings, seed: int, policy: Policy) -> tuple[int, bool]:
    """Gives the number of steps, and whether both engines crashed at the last."""
    face = Cage2Env if settings.red in SCRIPTED else Cage2ParallelEnv
    envs = [face(scenario, engine=engine, **asdict(settings)) for engine in ("fast", "cyborg")]
    rng = random.Random(seed)
    results, doing = [everything(env, env.reset, seed=seed) for env in envs], "reset"
    for step in range(settings.steps + 1):
        fast, cyborg = results
        for key in {**cyborg, **fast}:
            if fast.get(key) != cyborg.get(key):
                raise EnginesDiffer(
                    f"{key} differs at step {step} ({doing}), seed {seed}, {settings}\n"
                    f"fast:   {fast.get(key)!s:.3000}\ncyborg: {cyborg.get(key)!s:.3000}"
                )
        if "crash" in fast or step == settings.steps:
            break
        game, action = envs[0].game, policy(envs[0], rng)
        doing = game.actions[action]
        if face is Cage2ParallelEnv:
            action = {"blue": action, "red": ATTACKERS[settings.red](game, np.array(fast["observation"]["red"]), rng)}
            doing += f", {game.red_actions[action['red']]}"
        results = [everything(env, env.step, action) for env in envs]
    return step, "crash" in fast


def compare_converted(scenario: Scenario, settings: Settings, seed: int, policy: Policy, images: Path | None) -> int:
    """The fast engine on a network and on its converted file, and CybORG alone on that file. Gives the steps."""
    settings, rng, actions = replace(settings, red_delay=0), random.Random(seed), []

    def choose(env: Cage2Env) -> int:
        actions.append(policy(env, rng))
        return actions[-1]

    with scenarios_folder(images) as folder:
        save_cyborg(scenario, path := folder / "network.yaml")
        expected = _fast_steps(scenario, settings, seed, choose)
        again = iter(actions)
        if _fast_steps(load_scenario(path), settings, seed, lambda _: next(again, 0)) != expected:
            raise EnginesDiffer(f"the file reads back as another game, seed {seed}, {settings}")
        if play_file(path, settings, seed, actions[: len(expected)]) != expected:
            raise EnginesDiffer(f"CybORG plays another game on the file, seed {seed}, {settings}")
    return len(expected)


def _fast_steps(scenario: Scenario, settings: Settings, seed: int, choose: Callable[[Cage2Env], int]) -> list[Any]:
    """Each step's observation, reward and random stream, up to any crash."""
    env, steps = Cage2Env(scenario, engine="fast", **asdict(settings)), []
    env.reset(seed=seed)
    with suppress(SimulationError):
        for _ in range(settings.steps):
            observation, reward, *_ = env.step(choose(env))
            steps.append((observation.tolist(), reward, env.engine.stream_state(0)))
    return steps


def random_case(case: int) -> tuple[Scenario, Settings, int, str]:
    rng = random.Random(case)
    seed = rng.getrandbits(rng.choice([8, 32, 53, 53, 64, 200]))
    scenario = CAGE2 if rng.random() < 0.3 else random_scenario(rng, 55 if rng.random() < 0.02 else None)
    if rng.random() < 0.1:
        scenario = with_bound_addresses(scenario, seed, rng)
    settings = Settings(
        red=rng.choices(["b_line", "meander", "sleep"], [10, 10, 1])[0],
        steps=rng.choices([30, 50, 100, 400], [3, 3, 10, 1])[0],
        green=rng.random() < 0.4,
        rules=rng.choice(["release", "leaderboard"]),
        red_delay=rng.choice([0, 0, 0, 1, 3, 7]),
    )
    return scenario, settings, seed, rng.choice(list(POLICIES))


def run(first_case: int, steps: int) -> Iterator[Counter[str]]:
    """Play case after case. Gives the running totals after each."""
    totals: Counter[str] = Counter()
    while totals["steps"] < steps:
        case = first_case + totals["episodes"]
        scenario, settings, seed, policy = random_case(case)
        try:
            played, crashed = compare_episode(scenario, settings, seed, POLICIES[policy])
        except EnginesDiffer as difference:
            raise EnginesDiffer(f"case {case}, policy {policy!r}: {difference}") from None
        totals.update(steps=played, episodes=1, edited=int(scenario != CAGE2), crashed=int(crashed))
        yield totals


def run_duels(first_case: int, steps: int) -> Iterator[Counter[str]]:
    """Like ``run``, with a free red, and on a generated network in every other case."""
    totals: Counter[str] = Counter()
    while totals["steps"] < steps:
        case = first_case + totals["episodes"]
        scenario, settings, seed, policy = random_case(case)
        rng = random.Random(f"duel {case}")
        scenario = generate_scenario(case, rng.randint(6, 40 if rng.random() < 0.1 else 14)) if case % 2 else scenario
        settings = replace(settings, red=rng.choices(list(ATTACKERS), [4, 1, 2])[0])
        try:
            played, crashed = compare_episode(scenario, settings, seed, POLICIES[policy])
        except EnginesDiffer as difference:
            raise EnginesDiffer(f"case {case}, policy {policy!r}: {difference}") from None
        totals.update(steps=played, episodes=1, networks=case % 2, crashed=int(crashed))
        totals.update(edited=int(not case % 2 and scenario != CAGE2))
        yield totals


def random_rulebook(rng: random.Random) -> dict[str, Any]:
    return {
        "rules": rng.choice(["repaired", "repaired", "repaired", "release", "leaderboard"]),
        "miss_rate": rng.choice([0, 0.1, rng.random(), 1]),
        "false_alarm_rate": rng.choice([0, 0, 0.02, rng.random()]),
        "restore_steps": rng.choice([1, 1, 2, 5]),
        "restore_cost": rng.choice([1, 0, 3.7]),
        "decoy_cost": rng.choice([0, 0.1, 2]),
    }


def run_rulebooks(first_case: int, steps: int) -> Iterator[Counter[str]]:
    """Like ``run``, under random rulebooks and port rules, with a script or a free red, on three kinds of network."""
    totals: Counter[str] = Counter()
    while totals["steps"] < steps:
        case = first_case + totals["episodes"]
        scenario, settings, seed, policy = random_case(case)
        rng, kind = random.Random(f"rulebook {case}"), ("edited", "networks", "layered")[case % 3]
        if kind == "layered":
            scenario = layered_scenario(rng)
        else:
            scenario = generate_scenario(case, rng.randint(6, 16)) if kind == "networks" else scenario
            scenario = with_port_rules(scenario, rng) if rng.random() < 0.6 else scenario
        is_free = rng.random() < (0.8 if kind == "layered" else 0.4)
        red = rng.choices(list(ATTACKERS), [4, 1, 2])[0] if is_free else settings.red
        settings = replace(settings, red=red, **random_rulebook(rng))
        settings = settings if "sleep" in scenario.blue.verbs else replace(settings, restore_steps=1)
        try:
            played, crashed = compare_episode(scenario, settings, seed, POLICIES[policy])
        except EnginesDiffer as difference:
            raise EnginesDiffer(f"case {case}, policy {policy!r}: {difference}") from None
        totals.update({kind: 1}, steps=played, episodes=1, crashed=int(crashed), free=int(is_free))
        yield totals


def run_generated(first_case: int, networks: int, images: Path | None = None) -> Iterator[Counter[str]]:
    """Compare an episode on each of these generated networks, and one on its file. Gives the running totals."""
    totals: Counter[str] = Counter()
    for case in range(first_case, first_case + networks):
        rng = random.Random(case)
        scenario = generate_scenario(case, rng.randint(41, 200) if rng.random() < 0.03 else rng.randint(6, 40))
        settings = Settings(
            red=rng.choice(["b_line", "meander"]),
            green=rng.random() < 0.5,
            rules=rng.choice(["release", "leaderboard"]),
            red_delay=rng.choice([0, 0, 3]),
        )
        policy = POLICIES[rng.choice(list(POLICIES))]
        try:
            played, crashed = compare_episode(scenario, settings, case, policy)
            played += compare_converted(scenario, settings, case + 1, policy, images)
        except EnginesDiffer as difference:
            raise EnginesDiffer(f"case {case}: {difference}") from None
        totals.update(steps=played, episodes=2, networks=1, crashed=int(crashed))
        yield totals
