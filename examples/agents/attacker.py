"""A short attacker: it takes whatever it can see, the most valuable first, and stops any service that it finds.

red: examples/agents/attacker.py:Greedy
"""

WORTH = {"none": 0, "low": 1, "medium": 2, "high": 3}


class Greedy:
    def __init__(self, game, rng):
        self.game, self.rng = game, rng
        self.worth = {host.name: WORTH[host.confidentiality] for host in game.scenario.hosts}

    def act(self, observation):
        view = self.game.project_red(observation)
        options = {f"sweep {name}": 2 for name, subnet in view.subnets.items() if subnet.known and not subnet.swept}
        for name, host in view.hosts.items():
            if host.access == "privileged":
                if host.service_found and not host.impacted:
                    options[f"impact {name}"] = 6
            elif host.access == "user":
                options[f"escalate {name}"] = 5
            elif host.address:
                options[f"{'exploit' if host.ports else 'scan'} {name}"] = self.worth[name]
        # A little luck keeps it from trying one hopeless host for ever.
        action = max(options, key=lambda name: options[name] + self.rng.gumbel(), default="sleep")
        return self.game.red_action_index(action)
