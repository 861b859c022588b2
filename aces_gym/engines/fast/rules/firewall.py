"""Which of red's traffic gets into a subnet."""

from aces_gym.engines.fast.records import REPAIRED, GameRecords
from aces_gym.engines.jit import rule


@rule
def is_open(game: GameRecords, subnet: int) -> bool:
    """Tell whether every port is open. Under repaired rules no guard opens: red must come from another subnet."""
    facts, state = game.subnets[subnet], game.state
    if facts.open_to & state.sources:
        return True
    return (
        facts.guarded_from & state.sources != 0 and state.enterprise_sessions > 0 and state.settings.rules != REPAIRED
    )


@rule
def admits_sweep(game: GameRecords, subnet: int) -> bool:
    return is_open(game, subnet) or game.subnets[subnet].filtered_from & game.state.sources != 0


@rule
def filter_admits(game: GameRecords, subnet: int, port: int) -> bool:
    ranges = game.subnets[subnet].port_ranges
    for index in range(ranges.count):
        admitted = game.port_ranges[ranges.first + index]
        if (game.state.sources >> admitted.source) & 1 and admitted.first <= port <= admitted.last:
            return True
    return False


@rule
def update_source(game: GameRecords, subnet: int) -> None:
    """A red that pivots sends from each subnet in which it has a session."""
    hosts = game.subnets[subnet].hosts
    game.state.sources &= ~(1 << subnet)
    for index in range(hosts.count):
        if game.hosts[game.lists[hosts.first + index]].red_sessions:
            game.state.sources |= 1 << subnet
            return
