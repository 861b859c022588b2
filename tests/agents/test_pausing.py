import threading

import pytest

from aces_gym import InputError
from aces_gym.agents.pausing import Pauses


def test_a_paused_call_gets_the_reply_and_leaves_its_result():
    pauses = Pauses("the env")
    call = pauses.run(lambda: pauses.pause(pauses.pause("first") + 1))
    assert (next(call), call.send(1)) == ("first", 2)
    with pytest.raises(StopIteration):
        call.send("last")
    assert pauses.result == "last"


def test_a_dropped_call_ends_its_thread():
    pauses, threads = Pauses("the env"), threading.active_count()
    call = pauses.run(lambda: pauses.pause(None))
    next(call)
    assert threading.active_count() == threads + 1
    del call
    assert threading.active_count() == threads


def test_only_the_running_call_may_pause():
    with pytest.raises(InputError, match="may step or reset the env"):
        Pauses("the env").pause(None)
