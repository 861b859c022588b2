import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_gym import InputError
from aces_gym.envs import Game
from aces_gym.envs.text import UnparsableReplyError, parse_action, tool_schema
from aces_gym.scenario import CAGE2
from tests.views.networks import network

GAME = Game(CAGE2)

RESTORE_USER1 = [
    "restore user1",
    "  Restore User1.\r\n",
    "\ufeffRESTORE USER1",
    "restore\u00a0user 1",
    "`restore user1`",
    "**Restore User1**",
    "_restore user1_",
    "\u201crestore user1\u201d",
    "- restore user1",
    "restore <user1>",
    "Restore: User1",
    "Restore(hostname='User1')",
    "restore host user1",
    "I will restore user1.",
    "```\nrestore user1\n```",
    "```text\r\nAction: restore user1\r\n```",
    "Action: restore user1",
    "**Action:** `Restore User1`",
    "**Action**: restore user1",
    "### Action\n\nrestore user1",
    "Action:\n```\nrestore user1\n```",
    "Action: restore\nHost: user1",
    "Thought: it is lost.\nAction: restore\nAction Input: user1",
    "Final Answer: restore user1",
    "Action: restore user1\nReason: remove user1 would not work, and I can analyse user2 later.",
    "I could remove user1, or analyse user2, but neither helps.\n\nAction: restore user1",
    "Remove won't work. Action: restore user1",
    "Last action: sleep\nAction: restore user1",
    "Options:\n1. remove user1\n2. restore user1\n\nAction: restore user1",
    "Action: restore user1\nAction: Restore User1",
    "User1 was exploited.\n\n**restore user1**",
    "restore user1\n\nThis evicts the attacker.",
    "<think>\nAction: sleep\nNo, better not.\n</think>\nrestore user1",
    "remove user2, perhaps?</think>Action: restore user1",
    "<action>restore user1</action>",
    "$\\boxed{\\text{restore user1}}$",
    '{"action": "restore user1"}',
    '{"Host": "User1", "Action": "Restore", "reason": "not remove user2 {sic}"}',
    'Here you are:\n```json\n{\n  "action": "restore",\n  "target": "user1"\n}\n```',
    'Action: {"action": "restore", "host": "user1"}',
    '{"action": {"name": "restore", "params": {"hostname": "user1"}}}',
    '<tool_call>\n{"name": "act", "arguments": {"action": "restore", "host": "user1"}}\n</tool_call>',
    json.dumps(
        {"type": "function", "function": {"name": "act", "arguments": '{"action": "restore", "host": "user1"}'}}
    ),
    'Restore(hostname="User1")',
    "**Final answer:** Restore User1",
    "\\boxed{restore user1}",
    "Remove won't work. So I choose:\nAction: restore user1",
    "[Reasoning] It is lost.\nAction: restore user1",
    "Action: restore user1\nThis evicts the attacker from User1.",
    'I see {"user2": "scan"}.\nAction: restore user1',
]
OTHERS = {
    "Sleep": "sleep",
    "Action: sleep\nHost: N/A": "sleep",
    "Action: sleep\nThere is no activity.": "sleep",
    '{"action": "sleep", "host": null}': "sleep",
    '{"action": "sleep", "host": ""}': "sleep",
    "Analyze Op_Server0": "analyse op_server0",
    "analyse op\\_server0": "analyse op_server0",
    "analyse OpServer0": "analyse op_server0",
    "DecoyApache User1": "decoy_apache user1",
    "DecoyHaraka Enterprise0": "decoy_haraka enterprise0",
    "I'll analyze Op_Server0.": "analyse op_server0",
    "Deploy a Tomcat decoy on user2": "decoy_tomcat user2",
    "Deploy a Tomcat decoy on op-host-2": "decoy_tomcat op_host2",
}
UNPARSABLE = [
    "",
    " \n",
    "133",
    "restore",
    "restore user",
    "restore user9",
    "restore user10",
    "restore \u00fcuser1",
    "restor user1",
    "decoy user1",
    "monitor user1",
    "isolate user1",
    "I can't help with that.",
    "Don't restore user1",
    "I will not restore user1",
    "Do not do this:\nrestore user1",
    "~~restore user1~~",
    "restore user1?",
    "restore user1 if it is compromised",
    "restore user1 (not really)",
    "restore user1, user2",
    "restore user1 (user2 too)",
    "restore user1 or remove user1",
    "restore/remove user1",
    "restore user1. Then analyse it.",
    "restore user1\nremove user2",
    "restore user1\n\nActually, let it be.",
    "1. restore user1\n2. sleep",
    "The attacker may want me to sleep while it works.",
    "Action:",
    "Action: <one of the actions above>",
    "Last action: restore user1",
    "Action: restore user1\nAction: sleep",
    "Action: restore user9\nAction: sleep",
    "Action: restore user1. Action: sleep",
    "Action: restore user1\nHost: user2",
    "Action: restore\nHost: user1\nHost: user2",
    "Action: restore user1\nand remove user2",
    "Action: restore user1\nWait, that costs too much. I would rather analyse it.",
    "Action:\n- restore user1\n- restore user2",
    "<think>Action: restore user1",
    "<think>Action: restore user1</think>",
    "<action>sleep</action><action>monitor</action>",
    "<action>restore user1</action> or <action>sleep</action>",
    "<action>restore user1</action> would be a mistake",
    'I will not send {"action": "sleep"}',
    '{"action": "restore", "host": "user1"',
    '{"action": "restore", "host": ["user1", "user2"]}',
    '{"action": "restore", "host": "user1", "host": "user2"}',
    '{"action": "restore", "host": "user1", "target": "user2"}',
    '{"action": "restore user1", "host": "user2"}',
    '[{"action": "sleep"}, {"action": "monitor"}]',
    '{"rejected": {"action": "sleep"}}',
    '{"action": 3}',
    '{"name": "act", "arguments": "restore"}',
    '{"action": "sleep", "action": "monitor"}',
    'I will not send this:\n```json\n{"action": "sleep"}\n```',
    "If it gets worse:\nAction: restore user1",
    "Recommended action: restore user1\nAction: sleep",
    "First <action>restore user1</action>\nAction: sleep",
    "Action: sleep\nScratch that.",
    "Action: restore user1\nTarget: user9",
    "Action: restore user1\nIt is lost.\nHost: user9",
    'restore user {"action": 3}',
    "<thinking>\nAction: sleep",
    "<action>restore user1",
]
# A person could read these, but they are in none of the documented forms.
OTHER_FORMS = [
    "I'll restore user1 because it was exploited.",
    "Action: restore user1\nTarget: user1",
    "Action: restore user1 (to evict the attacker)",
    "Action: restore user1 \u2014 it is compromised",
    "So my choice is <answer>\nrestore user1\n</answer>.",
    '{"action": "restore user1", "host": "user1"}',
    "{'action': 'restore', 'host': 'user1'}",
    "Monitor the network.",
    "DecoyHarakaSMPT Enterprise0",
    "Let's restore user1",
    "Place a Tomcat decoy on the host user2",
]


@pytest.mark.parametrize(("reply", "action"), [*((reply, "restore user1") for reply in RESTORE_USER1), *OTHERS.items()])
def test_replies_as_models_write_them(reply, action):
    assert GAME.actions[parse_action(GAME, reply)] == action


@pytest.mark.parametrize("reply", UNPARSABLE + OTHER_FORMS)
def test_a_doubtful_reply_is_never_guessed(reply):
    with pytest.raises(UnparsableReplyError):
        parse_action(GAME, reply)


@pytest.mark.parametrize("piece", ["{", '{"a":', "<action>", "*", " ", "Action:\n", "a_", "1", "remove\n", ". ", "{'"])
def test_a_model_that_repeats_itself_up_to_the_limit_is_unparsable(piece):
    with pytest.raises(UnparsableReplyError) as error:
        parse_action(GAME, "hm " + piece * (199_000 // len(piece)) + "?")
    assert len(str(error.value)) < 200


def test_a_reply_past_the_limit_is_refused():
    with pytest.raises(UnparsableReplyError, match="200,000"):
        parse_action(GAME, " " * 200_000 + "sleep")


def test_what_is_not_text_is_the_callers_mistake():
    with pytest.raises(InputError, match="text") as error:
        parse_action(GAME, None)
    assert not isinstance(error.value, UnparsableReplyError)


AWKWARD = ["web_1", "web-1", "web1", "h1_2", "h12", "on", "host", "host1", "sleep", "to", "x-", "7", "none", "act"]


@pytest.mark.parametrize("game", [GAME, Game(network({"net": AWKWARD}))])
def test_every_action_can_be_named_and_called(game):
    schema = jsonschema.Draft202012Validator(tool_schema(game)["function"]["parameters"])
    for index, name in enumerate(game.actions):
        arguments = dict(zip(("action", "host"), name.split(), strict=False))
        schema.validate(arguments)
        assert [parse_action(game, text) for text in (name, f"Action: {name}", json.dumps(arguments))] == [index] * 3


def test_a_loose_spelling_that_fits_two_hosts_is_refused():
    game = Game(network({"net": AWKWARD}))
    assert game.actions[parse_action(game, "restore h1 2")] == "restore h1_2"
    with pytest.raises(UnparsableReplyError, match="could be"):
        parse_action(game, "restore web 1")


@pytest.mark.parametrize(
    "reply",
    [
        "restore db, backup",
        "Action: restore db (backup)",
        "Action: restore db\nHost: backup",
        "<action>restore db</action> backup",
        '{"action": "restore", "host": ["db", "backup"]}',
        '{"action": "restore", "host": "db", "target": "backup"}',
        "restore db\nI mean db_backup.",
        "restore host 1",
    ],
)
def test_a_host_is_not_taken_for_one_whose_name_holds_its_own(reply):
    game = Game(network({"net": ["db", "backup", "db_backup", "1", "host1"]}))
    assert game.actions[parse_action(game, "restore db backup")] == "restore db_backup"
    with pytest.raises(UnparsableReplyError):
        parse_action(game, reply)


PIECES = ["Action:", "restore", "user1", "sleep", "\n", " ", '{"action":', '"', "}", "<action>", "</action>", "Host:"]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text("{}\\'*:.?\x00\u0130\u2028\U0001f600a1", max_size=3), max_size=12).map(
        "".join
    )
)
def test_any_text_gives_an_action_that_it_names_or_a_printable_reason(reply):
    try:
        action = GAME.actions[parse_action(GAME, reply)]
    except UnparsableReplyError as error:
        assert str(error).isascii() and str(error).isprintable()
    else:
        assert all(word in reply for word in action.split())
