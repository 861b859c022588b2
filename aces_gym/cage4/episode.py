"""An episode's score and true state, as plain frozen records."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Score(NamedTuple):
    """An episode's rewards so far.

    The ``total`` has four parts: users' failed ``local_work`` and ``access`` to servers, red's ``impact`` and blue's
    ``restore``. ``challenge_total`` leaves out the episode's last step, as the challenge's evaluation does.
    """

    total: float
    local_work: float
    access: float
    impact: float
    restore: float
    challenge_total: float


class HostTruth(NamedTuple):
    """One host's hidden state. ``reliability`` is the chance that a user's local work succeeds there."""

    red_access: Literal["none", "user", "privileged"]
    service_stopped: bool
    reliability: float
    decoys: int


class Activity(NamedTuple):
    """A player's latest ``action``. It takes effect after ``steps_left`` more steps, or just has if that is 0."""

    action: str
    steps_left: int


class Truth(NamedTuple):
    """The hidden state of the ``hosts``, and what each attacker of ``red`` does. Never give it to an agent."""

    hosts: dict[str, HostTruth]
    red: dict[str, Activity]


class Truths(NamedTuple):
    """The hidden state of a batch, with a row for each game and a column for each of ``HOSTS``.

    ``red_access`` is 0 for none, 1 for a user's and 2 for privileged. A host that does not exist has zeros.
    """

    exists: NDArray[np.bool_]
    red_access: NDArray[np.int8]
    service_stopped: NDArray[np.bool_]
    reliability: NDArray[np.float32]
    decoys: NDArray[np.int16]
