"""A rule-based defender, to copy and change. In an experiment file: `agent: agents/heuristic.py:Heuristic`."""

DECOYS = [
    "decoy_femitter user2",
    "decoy_tomcat user2",
    "decoy_haraka enterprise0",
    "decoy_femitter enterprise1",
    "decoy_femitter enterprise2",
    "decoy_haraka op_server0",
    "decoy_tomcat enterprise0",
    "decoy_apache op_server0",
    "decoy_vsftpd enterprise0",
    "decoy_tomcat op_server0",
]
SERVERS = ["op_server0", "enterprise2", "enterprise1", "enterprise0", "defender"]


class Heuristic:
    """Restores a server that red has broken into, and spends quiet steps on laying decoys."""

    def __init__(self, game, rng, decoys=True):
        self.game = game
        self.planned = list(DECOYS) if decoys else []
        self.counters = {"restores": 0}  # stored with the episode, and shown in the report

    def act(self, observation):
        hosts = self.game.project(observation).hosts
        for name in SERVERS:
            if hosts[name].compromise != "no":
                self.counters["restores"] += 1
                return self.game.action_index(f"restore {name}")
        return self.game.action_index(self.planned.pop(0) if self.planned else "sleep")
