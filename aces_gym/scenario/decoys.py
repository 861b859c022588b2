"""Where each decoy can run."""

from typing import Literal, NamedTuple

from aces_gym.scenario.model import Image, Verb
from aces_gym.scenario.settings import Rulebook


class Decoy(NamedTuple):
    port: int
    needs_free: int  # the port that must be unused
    os: Literal["linux", "windows"] | None = None

    def fits(self, image: Image) -> bool:
        return self.os in (None, image.os) and not any(self.needs_free in process.ports for process in image.processes)


DECOYS: dict[Verb, Decoy] = {
    "decoy_apache": Decoy(80, 80),
    "decoy_femitter": Decoy(21, 21, "windows"),
    "decoy_haraka": Decoy(25, 25, "linux"),
    "decoy_smss": Decoy(139, 139, "windows"),
    "decoy_sshd": Decoy(22, 22),
    "decoy_svchost": Decoy(3389, 3389, "windows"),
    "decoy_tomcat": Decoy(443, 443),
    "decoy_vsftpd": Decoy(80, 21, "linux"),  # it does listen on port 80
}
_REPAIRED: dict[Verb, Decoy] = DECOYS | {"decoy_vsftpd": Decoy(21, 21, "linux")}


def decoys_under(rulebook: Rulebook) -> dict[Verb, Decoy]:
    return _REPAIRED if rulebook.is_repaired else DECOYS
