"""From a ``Scenario`` to the dictionary that CybORG plays."""

from typing import Any

from aces_gym.scenario import Scenario
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.cyborg.document import Translation, fixed_host_names, image_content


def native_host_names(scenario: Scenario) -> dict[str, str]:
    """For each host, a name from which CybORG's rules read the host's roles."""
    native = {
        host.name: "_".join([f"Host{index}", *(names.ROLE_MARKS[role] for role in host.roles)])
        for index, host in enumerate(scenario.hosts)
    }
    return native | fixed_host_names(scenario)


def native_scenario(scenario: Scenario) -> dict[str, Any]:
    subnets = {subnet.name: f"Net{index}" for index, subnet in enumerate(scenario.subnets)}
    return Translation(scenario, native_host_names(scenario), subnets, image_content).document()
