"""What each rule and setting means, by numbers that follow from its description, on both engines."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import aces_gym
from aces_gym.backend.sdl.files import write_sdl
from aces_gym.envs import Cage2Env, Game, Memory
from aces_gym.scenario import CAGE2, Rulebook, Scenario
from testkit import differential
from tests.support import ENGINES, RED_ENV, ROOT, edited, make, make_vec, random_actions

PLANT = ROOT / "examples/plant.yaml"
on_both = pytest.mark.parametrize("engine", ENGINES)


class Duel:
    """Both sides by their actions' names."""

    def __init__(self, engine, scenario=CAGE2, **keywords):
        self.env = aces_gym.parallel_env(scenario, engine=engine, steps=500, **keywords)
        self.seen = self.env.reset(seed=1)[0]

    def step(self, red="sleep", blue="sleep"):
        """Gives whether red succeeded."""
        game = self.env.game
        actions = {"blue": game.action_index(blue), "red": game.red_action_index(red)}
        self.seen, self.rewards, *_, infos = self.env.step(actions)
        return infos["red"]["succeeded"]

    def ports(self, host):
        """Those that a scan finds now."""
        self.step(f"scan {host}")
        view = self.env.project(self.seen["red"], "red").hosts[host]
        return view.ports if view.answered else ()

    def enter(self, host):
        assert self.ports(host) and any(self.step(f"exploit {host}") for _ in range(40))

    def take(self, *hosts):
        for host in hosts:
            self.enter(host)
            assert self.step(f"escalate {host}")

    def shown(self, host):
        return self.env.project(self.seen["blue"]).hosts[host]


def at_the_target(engine, rules):
    duel = Duel(engine, rules=rules)
    duel.step("sweep user")
    duel.take("user1", "enterprise1")
    duel.step("sweep enterprise")
    duel.take("enterprise2", "op_server0")
    return duel


@on_both
@pytest.mark.parametrize(("rules", "from_a_server"), [("release", ()), ("repaired", (22,))])
def test_red_sends_from_where_it_has_a_session(engine, rules, from_a_server):
    duel = Duel(engine, PLANT, rules=rules)
    duel.step("sweep office")
    duel.take("desk0")
    duel.step("sweep servers")
    duel.take("erp")
    duel.step(blue="decoy_vsftpd scada"), duel.step(blue="decoy_haraka scada")  # on ports that the filter shuts
    assert duel.ports("scada") == from_a_server
    duel.step(blue="restore erp")
    assert duel.ports("scada") == () and not duel.step("exploit scada")


@on_both
@pytest.mark.parametrize("rules", ["release", "leaderboard", "repaired"])
def test_a_filter_lets_in_only_sweeps_and_its_ports(engine, rules):
    def filter_users(draft, _):
        draft["subnets"][0]["filters"] = [{"source": "user", "ranges": [[80, 139]]}]

    duel = Duel(engine, edited(filter_users), rules=rules)
    duel.step("sweep user")
    duel.take("user1", "user3")
    assert (duel.ports("enterprise1"), duel.ports("enterprise0")) == ((80, 139), ())
    assert not duel.step("exploit enterprise0")
    duel.take("enterprise1")
    assert duel.step("sweep enterprise") and duel.ports("enterprise0") == ((22,) if rules == "repaired" else ())


@on_both
@pytest.mark.parametrize("rules", ["release", "repaired"])
def test_a_restored_target_and_impact_without_privileges(engine, rules):
    duel = at_the_target(engine, rules)
    assert duel.step("impact op_server0") and duel.env.truth().hosts["op_server0"].service_stopped
    duel.step(blue="restore op_server0")
    duel.enter("op_server0")
    assert duel.step("impact op_server0") == (rules == "release")
    assert duel.env.project(duel.seen["red"], "red").hosts["op_server0"].access == "user"
    assert duel.step("escalate op_server0") and duel.step("impact op_server0")
    assert duel.env.truth().hosts["op_server0"].service_stopped == (rules == "repaired")


@on_both
@pytest.mark.parametrize(("rules", "port", "decoys"), [("release", 80, 2), ("repaired", 21, 1)])
def test_the_vsftpd_decoy(engine, rules, port, decoys):
    duel = Duel(engine, rules=rules)
    duel.step("sweep user", "decoy_vsftpd enterprise0"), duel.step(blue="decoy_vsftpd enterprise0")
    duel.take("user3")
    assert set(duel.ports("enterprise0")) == {22, port}
    assert duel.env.truth().hosts["enterprise0"].decoys == decoys
    assert duel.env.action_masks()["blue"][duel.env.game.action_index("decoy_vsftpd enterprise0")] == (decoys == 2)


@on_both
@pytest.mark.parametrize(("rules", "activity"), [("release", "none"), ("repaired", "scan")])
def test_a_scan_of_a_new_decoy(engine, rules, activity):
    duel = Duel(engine, rules=rules)
    duel.step("sweep user")
    duel.take("user3")
    duel.step("scan enterprise0", "decoy_tomcat enterprise0")
    assert duel.shown("enterprise0").activity == activity


@on_both
def test_repaired_green_leaves_decoys_alone(engine):
    """A host without a port then has nothing for green to connect to."""

    def bare_user1(draft, hosts):
        hosts["user1"]["image"] = {"name": "bare", "os": "windows"}

    for rules, is_seen in (("release", True), ("repaired", False)):
        env = make(scenario=edited(bare_user1), engine=engine, rules=rules, green=True, red="sleep")
        env.reset(seed=0), env.step(env.game.action_index("decoy_apache user1"))
        assert any(env.project(env.step(0)[0]).hosts["user1"].activity != "none" for _ in range(60)) == is_seen


@on_both
def test_a_slow_restore_and_the_costs(engine):
    duel = Duel(engine, restore_steps=3, restore_cost=2.5, decoy_cost=0.3)
    duel.step("sweep user", "decoy_apache user2")
    assert duel.rewards["blue"] == -0.3
    duel.take("user1")
    seen = []
    for action in ("restore user1", "decoy_apache user1", "restore user2", "decoy_apache user1"):
        duel.step(blue=action)
        truth, masks = duel.env.truth().hosts, duel.env.action_masks()["blue"]
        seen.append((duel.rewards["blue"], truth["user1"].red_access, truth["user1"].decoys, masks[1:].any()))
    assert seen == [
        (-2.6, "privileged", 0, False),
        (-0.1, "privileged", 0, False),
        (0, "none", 0, True),
        (-0.3, "none", 1, True),
    ]
    assert truth["user2"].decoys == 1 and duel.env.score.action_cost == -3.1


@on_both
def test_a_hosts_value_may_be_a_number(engine):
    def revalue(_, hosts):
        hosts["user0"]["confidentiality"], hosts["op_server0"]["availability"] = 2.5, 0.7

    env = make(scenario=edited(revalue), engine=engine, steps=25)
    env.reset(seed=0)
    rewards = [env.step(0)[1] for _ in range(25)]
    assert (rewards[0], rewards[-1]) == (-2.5, -(25 + 1 + 10 + 10 + 10 + 7) / 10)


def test_a_number_that_equals_a_level_is_that_level():
    assert edited(lambda _, hosts: hosts["op_server0"].update(confidentiality=1, availability=10.0)) == CAGE2
    for bad in (0.25, -1, 1000.1, True, "2", float("nan")):
        with pytest.raises(ValueError, match=r"whole tenths|no number"):
            edited(lambda _, hosts: hosts["user1"].update(confidentiality=bad))  # noqa: B023


def episodes(**keywords):
    """The activity bits, the compromise bits and the scores of 400 episodes of the same random actions."""
    envs = make_vec(400, green=True, red="meander", **keywords)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).choice([0, *range(15, 145)], (100, 400))  # all but analyse
    bits = np.array([envs.step(row)[0] for row in actions]).reshape(100, 400, 13, 4)
    return bits[..., 0] > 0, bits[..., 2:].any(axis=3), envs.scores, envs.engine.stream_state(7)


def test_the_rates_change_what_blue_is_shown_and_nothing_else():
    active, known, *game = episodes(rules="repaired")
    fewer, _, *same = episodes(rules="repaired", miss_rate=0.3)
    more, _, *again = episodes(rules="repaired", false_alarm_rate=0.05)
    assert (game[0] == same[0]).all() and (game[0] == again[0]).all() and game[1] == same[1] == again[1]
    assert not (fewer & ~active).any() and 1 - fewer[active].mean() == pytest.approx(0.3, abs=0.01)
    assert more[active].all() and more[~active].mean() == pytest.approx(0.05, abs=0.001)
    assert known.any() and not any(part.any() for part in episodes(miss_rate=1)[:2])


@on_both
def test_the_noise_follows_from_the_seed(engine):
    env = make(engine=engine, red="sleep", false_alarm_rate=0.5)

    def shown(env, steps=3):
        return [env.step(0)[0].tolist() for _ in range(steps)]

    env.reset(seed=1)
    first = shown(env)
    assert set(env.project(first[0]).hosts.values()) == {("none", "no"), ("exploit", "user")}
    forks = [shown(one) for one in (env.fork(), pickle.loads(pickle.dumps(env)), env.fork(seed=5), env.fork(seed=5))]
    assert shown(env) == forks[0] == forks[1] != forks[2] == forks[3]
    env.reset(options={"continue_stream": True})
    assert shown(env, 1) != first[:1]
    env.reset(seed=1)
    assert shown(env) == first


def test_a_mixture_draws_each_setting_and_a_batch_plays_the_single_envs_episodes():
    mixture = {"miss_rate": [0, 0.5], "false_alarm_rate": [0, 0.1], "restore_steps": [1, 4], "decoy_cost": [0, 0.2]}
    features = {"steps": 12, "rules": "repaired", "observation": "memory", "actions": "compact"}
    envs, actions, drawn = make_vec(6, mixture=mixture, **features), random_actions(12, choices=53), set()
    envs.reset(seed=0)
    for _ in range(2):
        begun = [envs.episode(game) for game in range(6)]
        assert [envs.game_of(game).rulebook for game in range(6)] == [one.settings.rulebook for one in begun]
        steps = [(*envs.step(np.full(6, action))[:2], envs.action_masks()) for action in actions]
        for game, episode in enumerate(begun):
            drawn.add(episode.settings.rulebook)
            env = make(**features | episode.settings.rulebook._asdict())
            env.reset(seed=episode.seed)
            for action, expected in zip(actions, steps, strict=True):
                assert all(
                    map(np.array_equal, (*env.step(action)[:2], env.action_masks()), (one[game] for one in expected))
                )
        envs.step(np.zeros(6, int))
    assert len(drawn) > 5


@pytest.mark.parametrize("rules", ["release", "repaired"])
def test_an_agents_memory_knows_its_decoys_under_slow_restores(rules):
    env, rng = make(rules=rules, restore_steps=3, red="sleep", steps=300), np.random.default_rng(0)
    memory = Memory(env.game, observation="memory", actions="compact")
    env.reset(seed=0)
    for _ in range(300):
        played = memory.translate([rng.integers(27, 53)])  # restores and decoys, also while a restore is under way
        memory.record(played, observation := env.step(played[0])[0][None])
        placed = memory.observe(observation)[0, 78:182].reshape(13, 8).sum(axis=1)
        assert placed.tolist() == [host.decoys for host in env.truth().hosts.values()]


def test_an_opponent_is_told_the_episodes_rulebook():
    told = []

    class Listener:
        def __init__(self, game, rng):
            told.append(game.rulebook)

        def act(self, observation):
            return 0

    env = make(red=Listener, rules="repaired", restore_cost=3)
    env.reset(seed=0, options={"miss_rate": 0.25}), env.step(0)
    assert told[-1] == env.game.rulebook == Rulebook("repaired", miss_rate=0.25, restore_cost=3)


@pytest.mark.parametrize(
    "keywords",
    [
        {"miss_rate": 1.5},
        {"miss_rate": "0.1"},
        {"false_alarm_rate": float("nan")},
        {"restore_steps": 0},
        {"restore_cost": 0.25},
        {"decoy_cost": -1},
    ],
)
def test_bad_settings_are_refused_by_name(keywords):
    with pytest.raises(aces_gym.InputError, match=f"{next(iter(keywords))} must be a"):
        make(**keywords)


def test_pathfinder_pivots_to_the_plant_unless_that_is_closed(tmp_path):
    (closed := tmp_path / "closed.yaml").write_text(PLANT.read_text().replace("{servers: [22, 80-443]}", "[]"))
    for scenario, is_stopped in ((PLANT, True), (aces_gym.load_scenario(PLANT), True), (closed, False)):
        envs = make_vec(50, scenario=scenario, engine="fast")
        envs.reset(seed=0)
        for _ in range(100):
            envs.step(np.zeros(50, int))
        assert ((envs.scores[:, 2] < 0) == is_stopped).all()


def test_a_slice_of_the_differential_run():
    *_, totals = differential.run_rulebooks(first_case=0, steps=700)
    assert totals["layered"] and totals["networks"] and 0 < totals["free"] < totals["episodes"]


def test_a_loaded_network_is_the_same_game_on_every_route(tmp_path):
    (noisy := tmp_path / "noisy.yaml").write_text(PLANT.read_text() + "miss_rate: 0.2\n")
    loaded, rulebook = aces_gym.load_scenario(noisy), Rulebook("repaired", miss_rate=0.2)
    (tmp_path / "noisy.sdl.yaml").write_text(write_sdl(loaded))
    for scenario in (loaded, aces_gym.load_scenario(tmp_path / "noisy.sdl.yaml")):
        games = [make(scenario=scenario).game, Cage2Env([scenario], red="meander").game, Game(scenario)]
        assert [game.rulebook for game in games] == [rulebook] * 3
    assert Cage2Env(loaded, rules="release").game.rulebook == Rulebook(miss_rate=0.2)
    noisy.write_text(PLANT.read_text() + "rules: release\n")
    assert make(scenario=noisy).game.rulebook == Rulebook()
    with pytest.raises(aces_gym.InputError, match=r"differ in (miss_rate|rules)"):
        Cage2Env([loaded, CAGE2])
    with pytest.warns(UserWarning, match="only by pivoting"):
        make(scenario=Scenario.model_validate(loaded.model_dump()))


def raw_steps(red, **keywords):
    """What an agent that sees CybORG is told in each step: its observation, and the ports of its action space."""
    told = []

    class Raw:
        def get_action(self, observation, action_space):
            told.append((observation, set(action_space["port"]) | set(action_space["process"])))

    env = gym.make(RED_ENV, blue={"agent": Raw, "sees": "cyborg"}, steps=len(red), **keywords).unwrapped
    env.reset(seed=1)
    for action in red:
        env.step(env.game.red_action_index(action))
    return told


def test_cyborgs_raw_observations_have_the_noise_too():
    def forms(told):
        """Of each report on user1: for each connection, its keys, and its ports that are not drawn."""
        reports = [seen["User1"] for seen, _ in told[3:] if "User1" in seen]
        return {
            (
                *sorted(report),
                *(
                    (
                        *sorted(process),
                        *sorted(link),
                        *(link[end] for end in ("local_port", "remote_port") if link[end] < 49152),
                    )
                    for process in report["Processes"]
                    for link in process["Connections"]
                ),
            )
            for report in reports
        }

    attack = ["sweep user", "scan user1", *["exploit user1"] * 14]
    assert len(false := forms(raw_steps(["sleep"] * 16, false_alarm_rate=1))) == 2  # by FTP, and by SSH
    assert false <= forms(raw_steps(attack))
    first, *later = raw_steps(attack, miss_rate=1)
    assert all(seen.keys() == {"success"} and space == first[1] for seen, space in later)
