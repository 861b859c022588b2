"""Blue's observation: for each watched host, two bits of activity and then two of known compromise."""

from typing import Literal

BITS_PER_HOST = 4
Activity = Literal["none", "scan", "exploit"]
Compromise = Literal["no", "unknown", "user", "privileged"]
ACTIVITY: dict[Activity, tuple[int, int]] = {"none": (0, 0), "scan": (1, 0), "exploit": (1, 1)}
COMPROMISE: dict[Compromise, tuple[int, int]] = {"no": (0, 0), "unknown": (1, 0), "user": (0, 1), "privileged": (1, 1)}
