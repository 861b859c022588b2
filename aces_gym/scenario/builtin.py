"""The network of CAGE Challenge 2."""

from typing import get_args

from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import Blue, Green, Host, Red, Reveal, Scenario, Session, Subnet, Value, Verb

_USERS = ("user0", "user1", "user2", "user3", "user4")
_ENTERPRISE = ("enterprise0", "enterprise1", "enterprise2")
_OP_HOSTS = ("op_host0", "op_host1", "op_host2")


def _user(name: str, image: str, leads_to: str | None = None, confidentiality: Value = "low") -> Host:
    leads = (Reveal(host=leads_to),) if leads_to else ()
    return Host(
        name=name,
        image=CATALOGUE[image],
        confidentiality=confidentiality,
        availability="none",
        reveals=(*leads, Reveal(host=name, subnet=True)),
    )


def _enterprise(name: str, image: str, *leads: Reveal) -> Host:
    return Host(
        name=name,
        image=CATALOGUE[image],
        confidentiality="medium",
        availability="medium",
        roles=("enterprise",),
        reveals=(Reveal(host=name, subnet=True), *leads),
    )


CAGE2 = Scenario(
    hosts=(
        Host(name="defender", image=CATALOGUE["velociraptor_server"]),
        _enterprise("enterprise0", "gateway"),
        _enterprise("enterprise1", "internal"),
        _enterprise("enterprise2", "internal", Reveal(host="op_server0")),
        *(
            Host(
                name=name,
                image=CATALOGUE["gateway"],
                roles=("operational",),
                reveals=(Reveal(host=name, subnet=True),),
            )
            for name in _OP_HOSTS
        ),
        Host(
            name="op_server0",
            image=CATALOGUE["op_server"],
            confidentiality="medium",
            availability="high",
            roles=("operational",),
            reveals=(Reveal(host="op_server0", subnet=True, service=True),),
        ),
        _user("user0", "windows_user_host1", confidentiality="none"),
        _user("user1", "windows_user_host1", leads_to="enterprise1"),
        _user("user2", "windows_user_host2", leads_to="enterprise1"),
        _user("user3", "linux_user_host1", leads_to="enterprise0"),
        _user("user4", "linux_user_host2", leads_to="enterprise0"),
    ),
    subnets=(
        Subnet(name="enterprise", hosts=(*_ENTERPRISE, "defender")),
        Subnet(name="operational", hosts=("op_server0", *_OP_HOSTS), guarded_from=("user",)),
        Subnet(name="user", hosts=_USERS),
    ),
    blue=Blue(
        verbs=tuple(verb for verb in get_args(Verb) if verb != "misinform"),
        server=Session(host="defender", user="ubuntu"),
        sensors=tuple(
            Session(host=name, user="SYSTEM" if name in ("enterprise1", "enterprise2") else "ubuntu")
            for name in (*_USERS, *_ENTERPRISE, "defender", "op_server0", *_OP_HOSTS)
        ),
    ),
    green=Green(sessions=_USERS + _OP_HOSTS, targets=_USERS + _ENTERPRISE),
    red=Red(
        foothold=Session(host="user0", user="SYSTEM"),
        knows=(Reveal(host="user0", subnet=True, name=True),),
        entry="user0",
        target="op_server0",
    ),
)
