"""The weights among which `benchmarks/tune_guardian.py` searches."""

from aces_gym.agents.builtin.guardian.agent import ROUTES

SERVERS, USERS = ("enterprise0", "enterprise1", "enterprise2", "op_server0"), ("user1", "user2", "user3", "user4")
OP_HOSTS = ("op_host0", "op_host1", "op_host2")

# A first guess and the values to try, for each weight. Weights with one value are not searched.
SPACE: dict[str, tuple[float, ...]] = {
    "decoy limit enterprise0": (3,),
    "decoy limit enterprise1": (1,),
    "decoy limit enterprise2": (1,),
    "decoy limit op_server0": (3,),
    "decoy limit user2": (3, 2, 4),
    "decoy limit user1": (0, 1),
    "decoy blind user2": (12, 7),
    "decoy blind user1": (11,),
    "decoy blind enterprise0": (8, 11),
    "decoy blind enterprise1": (6, 11),
    "decoy via_enterprise0 enterprise0": (30,),
    "decoy via_enterprise0 enterprise1": (1, 10),
    "decoy via_enterprise0 user2": (0, 20, 40),
    "decoy via_enterprise1 enterprise1": (30, 10),
    "decoy via_enterprise1 enterprise0": (1, 10),
    "decoy via_enterprise1 user2": (0, 20, 40),
    "decoy everywhere enterprise0": (10, 5),
    "decoy everywhere enterprise1": (8, 12),
    "decoy everywhere user2": (12, 20),
    "decoy unsure enterprise0": (25, 10),
    "decoy unsure enterprise1": (15, 24.5, 30),
    "decoy unsure user2": (10, 20),
    "decoy decline enterprise0": (1,),
    "decoy decline user2": (2, 0.5),
    **{f"decoy {route} {host}": (0.5,) for route in ROUTES for host in SERVERS[2:]},
    "decoys to keep user2 a target": (9, 3, 2),
    "doubt after analysis": (0.25, 0.05, 0.5),
    "background doubt": (0.01, 0.002, 0.04),
    **{f"analyse {host}": (4, 1.5, 8) for host in SERVERS[:2]},
    **{f"analyse {host}": (4,) for host in SERVERS[2:]},
    **{f"analyse {host}": (1, 2.5) for host in USERS},
    **{f"analyse {host}": (1,) for host in OP_HOSTS},
    **{f"restore {host}": (6, 15) for host in USERS},
    **{f"restore {host}": (6,) for host in OP_HOSTS},
    "trap": (50, 20),
    "trap failures": (-1, -3, 0),
    "remove user2": (20, 0, 50),
}
