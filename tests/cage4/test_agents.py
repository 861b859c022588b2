"""Users' agents in a CAGE-4 study: a class for each of the five, and the challenge's submissions."""

from pathlib import Path

import numpy as np
import pytest

import aces_gym
from aces_gym import InputError, cage4
from aces_gym.cage4 import AGENTS
from tests.cage4.agents.talking import BatchTalker, Talker

FOLDER = Path(__file__).with_name("agents")


def rows_of(agent, **keys):
    return aces_gym.evaluate(agent, scenario="cage4", **{"episodes": 3, "steps": 20} | keys).episodes.to_pylist()


def played(rows):
    return [[row[name] for name in ("actions", "messages", "score", "counters", "notes")] for row in rows]


@pytest.mark.parametrize("shown", [{}, {"observation": "hosts"}, {"space": "masked", "pad": True}])
def test_each_of_the_five_gets_its_own_observation_and_the_others_messages(shown):
    seen = {agent: [] for agent in AGENTS}

    class Recorder:
        def __init__(self, game, rng):
            self.game, self.rng = game, rng

        def act(self, observation):
            seen[self.game.agent].append(observation)
            self.message = self.rng.integers(2, size=8)
            return self.rng.integers(len(self.game.actions))

    (row,) = rows_of(type("Recorder", (Recorder,), shown), episodes=1)
    env = cage4.parallel_env(steps=20, **shown)
    observations, _ = env.reset(seed=row["seed"])
    for step, (actions, messages) in enumerate(zip(row["actions"], row["messages"], strict=True)):
        for agent in AGENTS:
            np.testing.assert_equal(own := seen[agent][step], observations[agent])
            assert all(part.base is None for part in (own.values() if isinstance(own, dict) else [own]))
        bits = np.unpackbits(np.array(messages, np.uint8)[:, None], axis=1)
        observations, *_ = env.step(dict(zip(AGENTS, actions, strict=True)), dict(zip(AGENTS, bits, strict=True)))
    assert not env.agents and row["score"] == env.score.challenge_total
    assert len({tuple(own) for own in zip(*row["messages"], strict=True)}) == 5  # each has a generator of its own
    assert max(actions[0] for actions in row["actions"]) < 82  # padding is stored as sleep


def test_a_batch_agent_and_an_agent_in_a_file_play_as_the_plain_class():
    rows = rows_of(Talker)
    assert played(rows) == played(rows_of(BatchTalker)) == played(rows_of(f"{FOLDER}/talking.py:Talker"))
    sent = sum(int(number).bit_count() for messages in rows[0]["messages"][:-1] for number in messages)
    assert rows[0]["counters"] == [("heard", 4 * sent)]
    notes = [line for row in rows for note in filter(None, row["notes"] or ()) for line in note.splitlines()]
    assert notes and all(line.partition(": heard ")[0] in AGENTS for line in notes)


def test_warden_plays_by_its_name_and_as_a_class():
    class Careless(cage4.Warden):
        def act_batch(self, observations):
            return super().act_batch(observations) * 0

    class Lazy(cage4.Warden):
        def act(self, observation):
            return super().act(observation) * 0

    by_name = rows_of("warden", steps=40)
    assert [row["actions"] for row in rows_of(cage4.Warden, steps=40)] == [row["actions"] for row in by_name]
    assert np.any(by_name[0]["actions"]) and not any(np.any(rows_of(kind)[0]["actions"]) for kind in (Careless, Lazy))


@pytest.mark.parametrize(
    ("action", "message", "reason"),
    [
        (82, None, "blue_agent_2: invalid action: an action is a whole number from 0 to 81, not 82"),
        (0, [1, 0], "blue_agent_2: a message must be bits of shape (8,)"),
        (0, [2] * 8, "blue_agent_2: a message must have only 0 and 1"),
    ],
)
def test_a_fault_of_one_agent_fails_the_episode_and_names_it(action, message, reason):
    class Faulty:
        def __init__(self, game, rng):
            self.steps_left = 3 if game.agent == "blue_agent_2" else 100

        def act(self, observation):
            self.steps_left -= 1
            self.message = None if self.steps_left else message
            return 0 if self.steps_left else action

    results = aces_gym.evaluate(Faulty, scenario="cage4", episodes=1, steps=10)
    (row,) = results.episodes.to_pylist()
    assert row["error"].startswith(reason)
    assert (row["score"], row["actions"], len(results.steps())) == (None, [[0] * 5] * 2, 2)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"green": True}, "cage4 has no setting green; it has red, steps"),
        ({"restore_cost": 2}, "cage4 has no setting restore_cost"),
        ({"red": "b_line"}, "there is no attacker 'b_line'"),
        ({"red": "pathfinder"}, "no agent plays red"),
        ({"steps": 2001}, "from 2 to 2,000"),
        ({"scenario": ["cage4", "cage2"]}, "can't be listed with other scenarios"),
        ({"engine": "cyborg"}, "only on the fast engine"),
        ({"agent": "guardian"}, "guardian plays only cage2"),
        ({"agent": "warden", "scenario": "cage2"}, "warden plays only cage4"),
        ({"agent": f"{FOLDER}/wide_submission.py:Submission", "scenario": "cage2"}, "give the scenario cage4"),
        ({"agent": {"agent": Talker, "sees": "cyborg"}}, "takes no sees"),
        ({"agent": type("Odd", (Talker,), {"observation": "graph"})}, "attribute observation can't be 'graph'"),
        ({"agent": Path(aces_gym.__file__).with_name("agents") / "builtin/sentinel.safetensors"}, "trained on cage2"),
    ],
)
def test_what_the_game_lacks_is_refused_by_name(keys, cause):
    with pytest.raises(InputError, match=cause):
        aces_gym.evaluate(**{"agent": "sleep", "scenario": "cage4", "episodes": 1} | keys)


def test_a_submission_scores_as_in_the_challenges_own_script():
    """The scores are those that ``benchmarks.cage4_on_official`` got from that script, for the same seeds."""
    rows = rows_of(f"{FOLDER}/wide_submission.py:Submission", steps=500)
    assert [row["score"] for row in rows] == [-5941, -8124, -6730]
    assert np.any(rows[0]["messages"])


SUBMISSION = """
from CybORG.Agents import SleepAgent
from CybORG.Agents.Wrappers import BlueFixedActionWrapper, BlueFlatWrapper

class Own(BlueFlatWrapper):
    def observation_change(self, agent, observation):
        {}
        return super().observation_change(agent, observation)

class Submission:
    AGENTS = {{"blue_agent_0": SleepAgent()}}
    wrap = {}
"""


@pytest.mark.parametrize(
    ("line", "wrap", "used"),
    [
        ("observation.get('success')", "Own", "a raw observation"),
        ("try: self.env.environment_controller\n        except Exception: pass", "Own", "environment_controller"),
        ("pass", "BlueFixedActionWrapper", "BlueFixedActionWrapper"),
        ("pass", "type('Quiet', (Own,), {'_get_connections': lambda *_: []})", "its own _get_connections"),
        ("self.actions(agent)[0].duration = 1", "Own", "an action with its own duration"),
    ],
)
def test_a_submission_that_needs_raw_observations_is_refused_with_advice(tmp_path, line, wrap, used):
    (tmp_path / "submission.py").write_text(SUBMISSION.format(line, wrap))
    with pytest.raises(InputError, match=f"it uses .*{used}.*write an agent with observation = 'hosts'"):
        rows_of(f"{tmp_path}/submission.py:Submission")


def test_a_wrapper_that_does_not_reset_cyborg_is_refused(tmp_path):
    (tmp_path / "submission.py").write_text(
        SUBMISSION.format("pass", "type('Stale', (Own,), {'reset': lambda _: ({}, {})})")
    )
    with pytest.raises(InputError, match="does not reset CybORG"):
        rows_of(f"{tmp_path}/submission.py:Submission")


def test_an_action_object_plays_the_host_that_it_names_by_then(tmp_path):
    line = "self.actions(agent)[49] = one = self.actions(agent)[33]; one.hostname = self.hosts(agent)[one.duration + 2]"
    text = SUBMISSION.format(line, "Own").replace("SleepAgent()", "type('One', (), {'get_action': lambda *_: 49})()")
    (tmp_path / "submission.py").write_text(text)
    (row,) = rows_of(f"{tmp_path}/submission.py:Submission", episodes=1, steps=3)
    assert cage4.Game().actions[AGENTS[0]][row["actions"][0][0]] == "restore restricted_zone_a_subnet_user_host_0"
