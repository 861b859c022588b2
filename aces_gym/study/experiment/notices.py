"""What a reader must know of a study's games: where they aren't the challenge's, and where red can't get on."""

from collections.abc import Callable, Iterator

from aces_gym.backend.sdl.variables import FIRST_RULES, later_settings
from aces_gym.challenge import challenge_with
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.diagnosis import check_script, listed, notices, script_verdict
from aces_gym.study.experiment.inputs import Inputs, Network

Scenarios = Callable[[str], Scenario]  # by digest
_UNNAMED = "without a name"  # earlier releases stored none for a study's only network
_MOST_NETWORKS = 3  # on which a script's fault is described


def network_name(network: Network) -> str:
    """Give the name by which people know a network, as far as its study has stored one."""
    challenge = challenge_with(network.digest)
    is_its_own = network.digest == challenge.digest
    return network.title or (challenge.name if is_its_own else network.goals.get("name", _UNNAMED))


def other_game(inputs: Inputs) -> str:
    """Say in a sentence how the study departs from the challenge's game. It is empty if the study doesn't."""
    challenge = inputs.challenge
    others = {(one.digest, network_name(one)) for one in inputs.networks if one.digest != challenge.digest}
    parts = [f"the network {name}" for _, name in others]
    if len(others) > 1:
        parts = [f"{len(others):,} other networks"]
    parts += [f"the {rules} rules" for rules in inputs.settings.get("rules", ()) if rules not in FIRST_RULES]
    for name in later_settings(inputs.settings):
        levels = inputs.levels(name)
        parts.append(f"{name} {levels[0]:g}" + (f" to {levels[-1]:g}" if len(levels) > 1 else ""))
    if not parts:
        return ""
    own = [one for one in inputs.networks if one.digest == challenge.digest]
    books = {game.rulebook for one in own for game in inputs.games_of(one)}
    is_mixed = any(book.rules in FIRST_RULES and book == Rulebook(book.rules) for book in books)
    opening = "Not all of this is" if is_mixed else "This is not"
    return f"{opening} the game of {challenge.title}: the study has {listed(parts)}."


def check_scripts(inputs: Inputs, scenarios: Scenarios) -> None:
    """Raise InputError if a script can't play one of its networks."""
    for name, scenario, rulebook, red in _pairings(inputs, scenarios):
        check_script(scenario, rulebook, red, name)


def unplayable_scripts(inputs: Inputs, scenarios: Scenarios, scripts: tuple[str, ...]) -> dict[str, str]:
    """Give those of ``scripts`` that can't play all the study's networks, each with the first reason."""
    reasons: dict[str, str] = {}
    for name, scenario, rulebook, _ in _pairings(inputs, scenarios):
        for script in scripts:
            if not (verdict := script_verdict(scenario, rulebook, script)).can_play:
                reasons.setdefault(script, f"on {name} it lacks {verdict.fault}")
    return reasons


def network_notices(inputs: Inputs, scenarios: Scenarios) -> list[str]:
    """Say which hosts red can never reach, and where a script crashes."""
    pairings = list(_pairings(inputs, scenarios))
    lines = notices(list({(name, book): (name, scenario, book) for name, scenario, book, _ in pairings}.values()))
    faults: dict[str, dict[str, str]] = {}  # by script and network
    for name, scenario, rulebook, red in pairings:
        if (verdict := script_verdict(scenario, rulebook, red)).fault:
            harm = "crashes in some episodes, which count as failed" if verdict.can_play else "can't play"
            faults.setdefault(red, {})[name] = f"{name}: {red} {harm}: it lacks {verdict.fault}"
    for red, found in faults.items():
        count = f"{red} can crash on {len(found):,} networks; `aces-gym inspect` says why"
        lines += found.values() if len(found) <= _MOST_NETWORKS else [count]
    return lines


def _pairings(inputs: Inputs, scenarios: Scenarios) -> Iterator[tuple[str, Scenario, Rulebook, str]]:
    """Yield each network with each of its rule sets and attackers. No other setting changes what red can reach."""
    for network in inputs.networks if inputs.challenge.has_networks else ():
        name = network_name(network)
        name = "this network" if name == _UNNAMED else name
        for rules, red in sorted({(game.rulebook.rules, game.red) for game in inputs.games_of(network)}):
            yield name, scenarios(network.digest), Rulebook(rules), red
