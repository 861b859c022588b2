"""An episode's beginning, and the order of a step."""

from aces_gym.cage4.actions import RED_IMPACT, RED_SLEEP, SLEEP
from aces_gym.cage4.engine import attackers
from aces_gym.cage4.engine.prefetch import prefetch_attackers, prefetch_ports, prefetch_workers
from aces_gym.cage4.engine.records import AGENT_COUNT, ATTACKER_COUNT, HOST_COUNT, NOTHING, UNKNOWN
from aces_gym.cage4.engine.rules import blue, green, red
from aces_gym.cage4.engine.rules.knowledge import check_sessions, hand_over_sessions
from aces_gym.cage4.engine.rules.losses import charge
from aces_gym.cage4.engine.rules.network import generate
from aces_gym.cage4.engine.rules.sessions import find_session
from aces_gym.cage4.engine.rules.sightings import begin_row
from aces_gym.cage4.engine.rules.stream import skip_shuffle
from aces_gym.cage4.scenario import IMPACT, PHASES
from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import rule, subroutine

_PHASE_COUNT = len(PHASES)


@subroutine
def begin(game: Record) -> None:
    """Draw a network from the game's stream. Its ``red`` and ``steps`` must be set."""
    game.over = False
    game.steps_taken = game.step_loss = game.phase = game.phase_end = 0
    game.part_losses[:] = 0
    game.last_step_losses[:] = 0
    game.losses[:] = 0
    game.messages[:] = 0
    game.alerts[:] = 0
    game.blocked[:] = False
    for defender in game.defenders:
        defender.verb, defender.steps_left = SLEEP, 0
    for attacker in game.attackers:
        attacker.verb, attacker.steps_left, attacker.has_woken = RED_SLEEP, 0, False
        attacker.session_count = attacker.session_id_count = attacker.target_count = 0
        for at in range(HOST_COUNT):
            attacker.stages[at], attacker.swept[at], attacker.named[at] = UNKNOWN, False, False
    generate(game)
    for at in range(HOST_COUNT):
        begin_row(game, at)
    _begin_phase(game)
    _settle_sessions(game)


@rule
def step(game: Record, actions: Records) -> None:
    """All choose, and then blue, green and red act in that order. ``step_loss`` has what it has cost."""
    if game.steps_taken == game.phase_end:
        game.phase += 1
        _begin_phase(game)
    game.steps_taken += 1
    game.step_loss = 0
    game.alerts[:] = 0

    for agent in range(AGENT_COUNT):
        blue.give(game, agent, actions[agent])
    prefetch_attackers(game)
    workers = green.choose(game)
    prefetch_workers(game, workers)
    acting, dropped = _choose_red(game)
    skip_shuffle(game.stream, AGENT_COUNT + game.user_count + ATTACKER_COUNT - dropped)  # which changes no order

    for agent in range(AGENT_COUNT):
        blue.act(game, agent)
    prefetch_ports(game, workers)
    green.act(game, workers)
    for index in range(ATTACKER_COUNT):
        if acting >> index & 1:
            red.act(game, index)
    _settle_sessions(game)

    for attacker in game.attackers:  # an impact costs blue whether or not it works
        if attacker.verb == RED_IMPACT and attacker.steps_left == 0 and attacker.session_count:
            charge(game, attacker.target, IMPACT)
    game.over = game.steps_taken == game.steps - 1


@subroutine
def _begin_phase(game: Record) -> None:
    """Each has a third of ``steps``, and the earlier ones share what is left over."""
    game.phase_end += game.steps // _PHASE_COUNT + (game.phase < game.steps % _PHASE_COUNT)
    green.list_reachable_servers(game)


@rule
def _choose_red(game: Record) -> tuple[int, int]:
    """Gives a bit for each attacker that acts now, and the number whose action is dropped for want of its session."""
    acting = dropped = 0
    for index in range(ATTACKER_COUNT):
        attacker = game.attackers[index]
        if attacker.steps_left == 0:
            attackers.choose(game, attacker)
        attacker.steps_left -= 1
        if attacker.steps_left == 0 and attacker.verb != RED_SLEEP:
            if find_session(attacker, attacker.session_id) == NOTHING:
                dropped += 1
            else:
                acting |= 1 << index
    return acting, dropped


@subroutine
def _settle_sessions(game: Record) -> None:
    for index in range(ATTACKER_COUNT):
        if game.attackers[index].sessions_changed:
            hand_over_sessions(game, index)
    for index in range(ATTACKER_COUNT):
        if game.attackers[index].sessions_changed:
            check_sessions(game, index)
            game.attackers[index].sessions_changed = False
