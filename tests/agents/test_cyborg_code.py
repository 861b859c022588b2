"""Agents with ``sees: cyborg``, in this process. A study of them is in tests/study/test_cyborg_study.py."""

import copy
import importlib
import random
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml

from aces_gym import InputError, load_scenario
from aces_gym.agents import AgentError, Policy, load_agent, provide_cyborg
from aces_gym.engines.cyborg.binding import Context, Main, actions, agents
from aces_gym.engines.cyborg.native import native_scenario
from aces_gym.envs import Game
from aces_gym.scenario import CAGE2, Settings
from aces_gym.scenario.cyborg import save_cyborg
from aces_gym.scenario.cyborg.written import as_written
from aces_gym.study.results.env_route import EnvRoute
from aces_gym.study.run.playing import play_batch
from tests.support import DEAD_END, RED_ENV, edited, make, make_vec

FIELD = Path(__file__).with_name("cyborg_code") / "field.py"
SCRIPTS = {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent}


@pytest.fixture(autouse=True, scope="module")
def _without_a_lasting_gym():
    finders = list(sys.meta_path)
    yield
    sys.meta_path[:] = finders
    for name in [name for name in sys.modules if name.partition(".")[0] == "gym"]:
        del sys.modules[name]


def seeing(agent, wrap=None, side="blue", scenario=CAGE2):
    agent, wrap = (f"{FIELD}:{one}" if isinstance(one, str) and ":" not in one else one for one in (agent, wrap))
    return Policy(load_agent(agent, sees="cyborg", wrap=wrap, side=side), Game(scenario), side)


def episode(blue, red=None, seed=3, scenario=CAGE2, **settings):
    random.seed(0)  # as a study does for its agents
    players = {"blue": blue} | ({"red": red} if red and not isinstance(red, str) else {})
    settings = Settings(**{"steps": 12, "red": "mine" if "red" in players else red or "b_line"} | settings)
    return play_batch(EnvRoute(scenario, "fast"), players, settings, [seed], [0])[0][0]


def acting(choose):
    return type("Agent", (), {"get_action": lambda self, observation, space: choose(observation)})


class Passing:
    """A wrapper in CybORG's own form, with hooks."""

    def __init__(self, env, **hooks):
        self.env = env
        vars(self).update({name: hook.__get__(self) for name, hook in hooks.items()})

    def reset(self, agent=None):
        return self.env.reset(agent)

    def step(self, agent=None, action=None):
        return self.env.step(agent, action)

    def get_action_space(self, agent):
        return self.env.get_action_space(agent)


def restore(host="User1", **more):
    return actions.Restore(**{"session": 0, "agent": "Blue", "hostname": host} | more)


SLEEPER = acting(lambda _: actions.Sleep())


@pytest.mark.parametrize("name", ["BlueReactRestoreAgent", "BlueReactRemoveAgent"])
@pytest.mark.parametrize(("red", "green", "seed"), [("b_line", False, 1), ("meander", True, 2**52)])
def test_cyborgs_own_defenders_score_what_a_plain_loop_gives(name, red, green, seed):
    others = {"Red": SCRIPTS[red]} | ({"Green": agents.GreenAgent} if green else {})
    cyborg, agent, total, played = Main(as_written(CAGE2), "sim", agents=others), getattr(agents, name)(), 0, []
    random.seed(seed)
    results = cyborg.reset("Blue")
    for _ in range(40):
        results = cyborg.step("Blue", agent.get_action(results.observation, results.action_space))
        total += results.reward
        played.append(str(results.action).lower())

    outcome = episode(seeing(f"CybORG.Agents:{name}"), red, seed, steps=40, green=green)
    assert outcome.score[0] == pytest.approx(total)
    assert [Game(CAGE2).actions[index] for index in outcome.actions["blue"]] == played
    assert len(set(played)) > 2


@pytest.mark.parametrize("wrap", ["OwnTable", "NewerTable"])
def test_a_wrapper_over_the_stock_ones_plays_like_the_bits_and_changes_no_reward(wrap):
    wrapped = episode(seeing("Restorer", wrap), rules="leaderboard")
    agent = Policy(load_agent(f"{FIELD}:Restorer"), Game(CAGE2))
    agent.end = lambda: [{}]  # it has no end_episode of its own
    plain = episode(agent, rules="leaderboard")
    assert (wrapped.score, wrapped.counters) == (plain.score, {})
    assert wrapped.actions["blue"].tolist() == plain.actions["blue"].tolist()
    assert max(plain.actions["blue"]) > 132


def test_a_graph_wrapper_reads_the_raw_observation_beside_the_bits():
    outcome = episode(seeing("linker", "Graph"))
    assert (outcome.error, outcome.counters) == (None, {})
    assert {1, 133} <= set(outcome.actions["blue"].tolist())


def test_an_agent_may_play_a_cyborg_of_its_own():
    assert (
        episode(seeing("Planner"), steps=5).score
        == episode(seeing(acting(lambda _: restore("Op_Host1"))), steps=5).score
    )


def test_it_sees_the_challenges_names_and_details():
    seen = []
    episode(seeing(acting(seen.append)), steps=1)
    assert list(seen[0])[:7] == ["success", "Defender", *(f"Enterprise{n}" for n in range(3)), "Op_Host0", "Op_Host1"]
    assert seen[0]["User3"]["System info"]["OSDistribution"].name == "UBUNTU"
    assert "pi" in [user["Username"] for user in seen[0]["User3"]["User Info"]]


def test_it_sees_the_names_and_images_of_the_users_file(tmp_path):
    own_image = edited(lambda _, hosts: hosts["op_host0"]["image"].update(name="printer", idle_pids=[7]))
    save_cyborg(own_image, path := tmp_path / "network.yaml")
    path.write_text(path.read_text().replace("Op_Host0", "OpPRINTER-a").replace("Operational", "OT_zone"))
    image = next(file for file in (tmp_path / "images").glob("*.yaml") if "printer" in file.name)
    content = yaml.safe_load(image.read_text())
    content["Test_Host"]["Processes"][0]["Process Name"] = "cupsd"
    image.write_text(yaml.safe_dump(content))
    scenario, seen = make(scenario=path).game.scenario, []

    def wrap(env):
        seen.append(env.get_agent_state("True")["OpPRINTER-a"]["Processes"][0]["Process Name"])
        seen.append(list(env.environment_controller.subnet_cidr_map)[1])
        return env

    outcome = episode(seeing(acting(lambda _: restore("OpPRINTER-a")), wrap, scenario=scenario), scenario=scenario)
    assert seen == ["cupsd", "OT_zone"]
    assert Game(scenario).actions[outcome.actions["blue"][0]] == "restore opprinter-a"
    assert outcome.score is not None
    path.write_text(path.read_text().replace("OpPRINTER-a", "Opprinter-A"))
    assert (load_scenario(path), load_scenario(path).digest) == (scenario, scenario.digest)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (restore("Nowhere"), "Restore(agent=Blue, session=0, hostname=Nowhere) has no index"),
        (restore(session=3), "has no index"),
        (restore(agent="Red"), "has no index"),
        (type("Restore", (actions.Restore,), {})(0, "Blue", "User1"), "has no index"),
        (
            actions.Misinform(session=0, agent="Blue", hostname="User1"),
            "Misinform(agent=Blue, ",
        ),
        (7, "CybORG takes an action object, not 7"),
    ],
)
def test_an_action_without_an_index_fails_its_episode(action, reason):
    outcome = episode(seeing(acting(lambda _: action)))
    assert outcome.score is None
    assert reason in outcome.error


def test_an_exploit_of_the_attackers_own_choice_has_no_index():
    def exploit(seen):
        return actions.ExploitRemoteService(0, "Red", seen["User0"]["Interface"][0]["IP Address"], actions.HarakaRCE)

    error = episode(seeing(SLEEPER), seeing(acting(exploit), side="red")).error
    assert error.startswith("attacker mine: invalid action: ExploitRemoteService(")
    assert "priority=HarakaRCE) has no index" in error


def test_a_wrapper_may_step_and_reset_on_its_own():
    def reset(self, agent=None):
        self.env.reset(), self.env.reset(agent).observation.clear()
        assert "User0" in self.env.reset(agent).observation
        return self.env.step(agent, restore("User2"))

    def step(self, agent=None, action=None):
        return [self.env.step(agent, action) for _ in range(2)][-1]

    def wrap(env):
        env.step("Blue", restore()), env.reset("Blue"), env.step("Blue", restore()), env.set_seed(1)
        return Passing(env, reset=reset, step=step)

    threads = threading.active_count()
    attacker = Policy(load_agent("pathfinder", side="red"), Game(CAGE2), "red")
    outcome = episode(seeing(acting(lambda _: restore()), wrap), attacker, steps=6)
    assert (outcome.error, outcome.counters) == (None, {})
    assert outcome.actions["blue"].tolist() == [142] + [141] * 5
    assert threading.active_count() == threads


def _swallowing(self, agent=None, action=None):
    try:
        return self.env.step(agent, restore("Nowhere"))
    except Exception:
        return self.env.step(agent, action)


def _tampering(self, agent=None, action=None):
    for number in range(1, 5):
        self.env.environment_controller.execute_action(restore(f"User{number}"))
    return self.env.step(agent, action)


def _rescoring(self, agent=None, action=None):
    self.env.environment_controller.scenario.get_host("User0")["ConfidentialityValue"] = "High"
    return self.env.step(agent, action)


@pytest.mark.parametrize(
    ("hooks", "reason"),
    [
        ({"step": lambda self, agent, action: (self.env.step(agent, action), self.env.reset(agent))}, "after step 1"),
        ({"step": lambda self, agent, action: None}, "did not step CybORG"),
        ({"step": lambda self, agent, action: self.env.step("Red", action)}, "stepped CybORG as 'Red'"),
        ({"reset": lambda self, agent: None}, "did not reset CybORG"),
        ({"step": lambda self, agent, action: 1 / 0}, "ZeroDivisionError: division by zero (test_cyborg_code.py"),
        ({"step": _swallowing}, "has no index"),
        ({"step": _tampering}, "is not the scored game: they differ after step"),
        ({"step": _rescoring}, "is not the scored game: its score is"),
    ],
)
def test_an_episode_that_the_agent_did_not_see_gets_no_score(hooks, reason):
    threads = threading.active_count()
    outcome = episode(policy := seeing(SLEEPER, lambda env: Passing(env, **hooks)), steps=8)
    policy.end()
    assert outcome.score is None
    assert reason in outcome.error
    assert threading.active_count() == threads


def test_only_a_look_beyond_its_own_side_is_counted():
    looks = {
        "get_last_action('Blue'), env.get_action_space('Blue'), env.get_observation('Blue')": 0,
        "get_ip_map(), env.get_rewards(), env.get_agent_state('Blue'), env.get_attr('get_ip_map')()": 0,
        "get_agent_state('True')": 1,
        "get_true_state({})": 1,
        "get_rewards(), copy.copy(env).get_true_state({})": 1,
        "get_last_action('Red')": 1,
        "get_observation('Red')": 1,
        "get_action_space('Red')": 1,
        "get_reward_breakdown('Blue')": 1,
        "get_attr('environment_controller')": 2,  # which first asks whether there is one
    }
    counted = {}

    def step(self, agent=None, action=None):
        results = self.env.step(agent, action)
        for call in looks:
            before = self.env._twin.true_state_reads
            eval(f"env.{call}", {"env": self.env, "copy": copy})
            counted[call] = self.env._twin.true_state_reads - before
        return results

    def reset(self, agent=None):
        self.env.reset().observation  # noqa: B018
        return self.env.reset(agent)

    outcome = episode(seeing(SLEEPER, lambda env: Passing(env, step=step, reset=reset)), steps=1)
    assert counted == looks
    assert outcome.counters == {"true_state_reads": 1 + sum(looks.values())}


def test_a_crash_of_cyborg_is_the_games_and_not_the_agents():
    outcome = episode(seeing(SLEEPER, lambda env: env, scenario=DEAD_END), scenario=DEAD_END, steps=40)
    assert outcome.error.startswith("CybORG crashes at step")


def test_an_agent_that_needs_the_key_is_told_of_it():
    for agent in ("CybORG.Agents:BlueReactRestoreAgent", SLEEPER):
        assert "sees: cyborg" in episode(Policy(load_agent(agent), Game(CAGE2))).error
    with pytest.raises(InputError, match="sees: cyborg"):
        make(red="CybORG.Agents:B_lineAgent")
    with pytest.raises(InputError, match="sees: cyborg"):
        load_agent(SLEEPER, wrap=f"{FIELD}:OwnTable")
    with pytest.raises(InputError, match="written for CybORG, which guardian is not"):
        load_agent("guardian", sees="cyborg")


def test_a_file_inside_a_checkout_of_the_challenge_loads(tmp_path, monkeypatch):
    (package := tmp_path / "challenge/CybORG/CybORG").mkdir(parents=True)
    (package / "__init__.py").write_text("open('version.txt')")
    (package / "evaluation.py").write_text("from CybORG import CYBORG_VERSION\ndef wrap(env): return env")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert episode(seeing(SLEEPER, "challenge/CybORG/CybORG/evaluation.py:wrap"), steps=1).score == [0] * 4


def test_another_cyborg_in_the_process_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "CybORG", type(sys)("CybORG"))
    with pytest.raises(InputError, match="provide_cyborg"):
        provide_cyborg()


def test_an_attacker_plays_as_it_would_inside_cyborg():
    """There it would share the game's stream. Here it has its own, which the plain loop gives it too."""
    outcome = episode(seeing(SLEEPER), seeing("Wanderer", side="red"), steps=25, red_delay=2)

    class OnItsOwnStream(agents.RedMeanderAgent):
        def get_action(self, observation, action_space):
            with own.active():
                return super().get_action(observation, action_space)

    own, game = Context(random.Random(0)), Context()
    with game.active():
        cyborg = Main(native_scenario(CAGE2), "sim", agents={"Red": OnItsOwnStream})
        game.stream.seed(3)
        cyborg.reset()
        total = sum(cyborg.step("Blue", actions.Sleep()).reward for _ in range(23))
    assert outcome.score[0] == pytest.approx(total)
    assert total < -1
    assert outcome.actions["red"][:2].tolist() == [0, 0]
    assert outcome.counters == {"red.trained": 23}


def test_two_wrapped_agents_meet():
    outcome = episode(seeing("Restorer", "OwnTable"), seeing("Sweeper", "red_table", "red"), steps=8)
    assert (outcome.error, outcome.counters) == (None, {})
    assert [Game(CAGE2).red_actions[index] for index in outcome.actions["red"][:3]] == [
        "sweep user",
        "scan user1",
        "exploit user1",
    ]
    assert Game(CAGE2).action_index("restore user1") in outcome.actions["blue"]


ATTACKER = {"agent": f"{FIELD}:Dawdler", "sees": "cyborg", "label": "dawdler"}


def moves(env, steps=8):
    return [(env.step(action)[1], env.truth().red_action) for action in ([141, 3, 50, 142] * steps)[:steps]]


def test_an_envs_attacker_repeats_and_leaves_the_callers_generators_alone():
    env, episodes = make(red=ATTACKER, green=True, rules="leaderboard", red_delay=1), []
    for outer, seed in enumerate([1, 2, 1]):
        random.seed(outer), np.random.seed(outer)
        env.reset(seed=seed)
        episodes.append(moves(env, 14))
        assert (random.random(), np.random.rand()) == (
            random.Random(outer).random(),
            np.random.RandomState(outer).rand(),
        )
    assert episodes[0] == episodes[2] != episodes[1]


def test_an_envs_attacker_repeats_wherever_it_is_in_a_batch():
    envs = make_vec(3, red=ATTACKER)
    envs.reset(seed=[1, 2, 1])
    played = [(envs.step([0] * 3), [envs.truth(index).red_action for index in range(3)])[1] for _ in range(14)]
    first, other, again = zip(*played, strict=True)
    assert first == again != other


def test_an_envs_attacker_follows_forks_and_a_continued_stream():
    env = make(red=ATTACKER | {"agent": f"{FIELD}:Wanderer"})
    env.reset(seed=1)
    moves(env, 3)
    copied, fresh, other = copy.deepcopy(env), env.fork(seed=9), env.fork(seed=0)
    assert moves(copied, 12) == moves(env, 12) != moves(fresh, 12)  # a twin that went astray would raise
    for _ in range(25):  # long enough for a twin with other luck to show it
        other.step(0)
    env.reset(options={"continue_stream": True})
    assert any(move.startswith("escalate") for _, move in moves(env, 14))


def test_an_envs_attacker_is_built_once_and_told_of_each_episode_once_as_in_cyborg():
    calls = []

    class Counting(agents.B_lineAgent):
        def __init__(self):
            calls.append("built")

        def end_episode(self):
            calls.append("end")
            agents.B_lineAgent.__init__(self)

    env = make(red={"agent": Counting, "sees": "cyborg"}, steps=2)
    for seed in range(2):
        env.reset(seed=seed), moves(env, 2)
    assert calls == ["built", "end", "end"]


def test_a_batch_plays_the_single_envs_episodes():
    batch, env = make_vec(2, red=ATTACKER, steps=4), make(red=ATTACKER, steps=4)
    batch.reset(seed=[5, 6])
    env.reset(seed=6)
    for step in range(9):
        seen = batch.step(np.array([0, 141]))[0][1]
        assert seen.tolist() == (env.reset() if step == 4 else env.step(141))[0].tolist()
        assert batch.unwrapped.truth(1) == env.truth()


def test_reds_env_takes_a_defender_that_sees_cyborg():
    env = gym.make(RED_ENV, blue={"agent": "CybORG.Agents:BlueReactRestoreAgent", "sees": "cyborg"}).unwrapped
    env.reset(seed=1)
    for name in ("sweep user", "scan user1", "exploit user1", "sleep"):
        env.step(env.game.red_action_index(name))
        held = env.truth().hosts["user1"].red_access
        assert (held != "none") == (name == "exploit user1")


def test_an_envs_failing_attacker_raises_with_its_label():
    env = make(red={"agent": acting(lambda _: restore()), "sees": "cyborg", "label": "lost"})
    env.reset(seed=1)
    with pytest.raises(AgentError, match=r"red \(lost\): invalid action: Restore"):
        env.step(0)


@pytest.mark.parametrize(("look", "reads"), [("None", None), ("len(scans)", 3), ("list(scans.copy())", 3)])
def test_a_look_at_the_scans_that_a_stock_wrapper_notes_is_counted(look, reads):
    def wrap(env):
        from CybORG.Agents.Wrappers import TrueTableWrapper

        table = TrueTableWrapper(env)
        table.observation_change(None)  # the first stands for the reset

        def step(self, agent=None, action=None):
            results = self.env.step(agent, action)
            table.observation_change(None)
            eval(look, {"scans": table.scanned_ips})
            return results

        return Passing(env, step=step)

    assert episode(seeing(SLEEPER, wrap), steps=3).counters.get("true_state_reads") == reads


def test_a_class_with_a_stock_wrappers_name_gets_no_free_look():
    class TrueTableWrapper(Passing):
        def _update_scanned(self):
            self.env.get_last_action("Red")

        def step(self, agent=None, action=None):
            self._update_scanned()
            return self.env.step(agent, action)

    method = TrueTableWrapper._update_scanned
    method.__code__ = method.__code__.replace(co_qualname="TrueTableWrapper._update_scanned")
    assert episode(seeing(SLEEPER, TrueTableWrapper), steps=3).counters == {"true_state_reads": 3}


@pytest.mark.parametrize("library", ["gym", "gymnasium"])
def test_a_gym_wrapper_around_the_challenges_wrapper_plays(library):
    provide_cyborg()
    from CybORG.Agents.Wrappers import ChallengeWrapper

    class Flipped(importlib.import_module(library).ObservationWrapper):
        def observation(self, observation):
            return 1 - observation

    def counting(flipped):
        return acting(lambda seen: 133 + int(52 - seen.sum() if flipped else seen.sum()) % 12)

    plain = episode(seeing(counting(False), lambda env: ChallengeWrapper(env=env, agent_name="Blue")))
    wrapped = episode(seeing(counting(True), lambda env: Flipped(ChallengeWrapper(env=env, agent_name="Blue"))))
    assert (wrapped.error, wrapped.actions["blue"].tolist()) == (None, plain.actions["blue"].tolist())
    assert len(set(plain.actions["blue"])) > 1


@pytest.mark.parametrize("line", ["import CybORG.Agents.NoSuchAgent", "from CybORG.Shared.Actions import NoSuchAction"])
def test_a_name_that_cyborg_lacks_does_not_import(line):
    provide_cyborg()
    with pytest.raises(ImportError, match="NoSuch"):
        exec(line)
