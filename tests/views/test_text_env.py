import re

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from aces_gym import InputError
from aces_gym.envs import Game
from aces_gym.envs.text import TextEnv, UnparsableReplyError, briefing
from aces_gym.scenario import CAGE2
from tests.views.networks import network


def make(**keywords):
    return gym.make("aces_gym/Cage2-v0", engine="cyborg", **keywords)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_it_passes_gymnasiums_checker():
    check_env(TextEnv(make()))


def test_it_plays_the_same_episode_as_the_plain_env():
    text, plain = TextEnv(make(steps=25)), make(steps=25)
    text.reset(seed=4)
    plain.reset(seed=4)
    text.action_space.seed(4)
    prompts = []
    for _ in range(25):
        name = text.action_space.sample()
        prompt, *outcome, info = text.step(f"Thinking\u2026\n**Action:** {name.title()}")
        observation, *expected, _ = plain.step(text.game.action_index(name))
        assert outcome == expected and (info["action"], info["parse_error"]) == (name, "")
        assert text.game.project(observation).text in prompt and prompt in text.observation_space
        prompts.append(prompt)
    assert "activity exploit" in "".join(prompts)


def test_an_unparsable_reply_is_counted_and_shown():
    env = TextEnv(make())
    env.reset(seed=0)
    env.step("monitor")
    prompt, *_, info = env.step("restore " + "\u00fc" * 100)
    assert info["action"] == "sleep" and "not the name of one host" in info["parse_error"]
    assert info["counters"] == {"replies": 2, "unparsable_replies": 1, "forfeited_steps": 1}
    assert "could not be read" in prompt and info["parse_error"] in prompt and prompt in env.observation_space
    assert "could not be read" not in env.step("sleep")[0]
    env.reset()
    assert env.step("sleep")[4]["counters"] == {"replies": 1, "unparsable_replies": 0, "forfeited_steps": 0}


def test_nothing_stands_in_for_a_reply_where_blue_cant_idle():
    env = TextEnv(make(scenario=network({"net": ["a", "b"]}, verbs=("restore",)), red="sleep"))
    env.reset(seed=0)
    with pytest.raises(UnparsableReplyError, match="no action that does nothing"):
        env.step("hm")
    assert "Step 2." in env.step("restore b")[0]


def test_the_text_tells_neither_attacker_nor_seed_nor_horizon():
    texts = set()
    for seed, keywords in enumerate([{}, {"red": "meander", "steps": 7}, {"red": "sleep", "rules": "leaderboard"}]):
        env = TextEnv(make(**keywords))
        texts.add((env.briefing, str(env.tool), env.reset(seed=seed)[0], env.step("sleep")[0]))
    assert len(texts) == 1


def test_the_briefing_lists_the_decoys_that_cyborg_lets_each_host_take():
    env = make(red="sleep").unwrapped
    lines = dict(re.findall(r"^- (\w+): (.*)$", briefing(env.game), re.M))
    for verb in (verb for verb in CAGE2.blue.verbs if verb.startswith("decoy")):
        env.reset(seed=0)
        for host in env.game.hosts:
            env.step(env.game.action_index(f"{verb} {host}"))
        placed = {host for host, truth in env.truth().hosts.items() if truth.decoys}
        assert placed == {host for host in env.game.hosts if verb in lines[host]}


def test_the_briefing_follows_the_scenario():
    text = briefing(Game(network({"lab": ["pc", "attic"]}, unwatched=["attic"], verbs=("sleep", "restore"))))
    assert "Subnet lab:" in text and re.search(r"- attic: .*can't see it", text) and "restore <host>" in text
    assert not re.search("user0|decoy_|analyse", text)


@pytest.mark.parametrize(
    "build", [lambda: gym.make("CartPole-v1"), lambda: make(observation="memory"), lambda: make(actions="compact")]
)
def test_another_kind_of_env_is_refused(build):
    with pytest.raises(InputError, match="TextEnv"):
        TextEnv(build())


def test_every_action_of_a_generated_network_is_briefed_and_read():
    env = TextEnv(gym.make("aces_gym/Cage2-v0", scenario="suite:large/10", steps=1000))
    env.reset(seed=0)
    assert all(f"- {host}: " in env.briefing for host in env.game.hosts)
    for action in env.game.actions:
        observation, *_, info = env.step(f"Action: {action}")
        assert (info["action"], observation in env.observation_space) == (action, True)
