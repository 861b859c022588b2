"""The CybORG that an agent written for it looks at. It plays the scored game's seed and actions, and gives no score."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.cyborg.binding import Results, actions
from aces_gym.engines.cyborg.simulation import Simulation
from aces_gym.engines.protocol import FREE, SETTING_CODES, STATUS_FIELDS
from aces_gym.scenario import Scenario, Settings, action_table
from aces_gym.scenario.actions import Side
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.cyborg.written import as_written
from aces_gym.scenario.settings import SCRIPTED, SETTINGS

_BLUE_CLASSES = {verb: getattr(actions, native) for native, verb in names.VERBS.items()}


class Twin:
    """It is given indices only, so nothing in an agent's action objects can make it play another game.

    Until ``begin`` it holds a practice game, for wrappers that reset or step the env as they are built.
    """

    def __init__(self, scenario: Scenario, side: Side) -> None:
        self._scenario, self.name = scenario, side.title()
        self._game = Simulation(as_written(scenario))
        self.main, self.controller = self._game.main, self._game.controller
        self._status = np.zeros(1, STATUS_FIELDS)[0]
        self.true_state_reads = 0  # calls that told the side more than its observations do
        self._note_start()

    def practise(self, agent: str | None, action: Any) -> None:
        self._has_practised = True
        with self._game.context.active():
            self.controller.step(agent, action)

    def rewind(self) -> None:
        """Show the first observation again. Only a practice game may have moved on."""
        if self._has_practised:
            with self._game.context.active():
                self.controller.reset()
            self._note_start()
        self.controller.observation[self.name].data = copy.deepcopy(self._first)

    def begin(self, settings: Settings, stream: int | tuple[int, ...]) -> None:
        self.seed(stream)
        is_free = settings.red not in SCRIPTED
        codes = (
            FREE if name == "red" and is_free else SETTINGS[name].code(value) for name, value in vars(settings).items()
        )
        self.controller.action.clear()
        self._game.start(np.array([(*codes, 0)], SETTING_CODES)[0], self._status, rewards_red=True)
        self._note_start()
        self._choices = self._red_choices() if self.name == "Red" else self._blue_choices()

    def seed(self, stream: int | tuple[int, ...]) -> None:
        """With a seed, or with an engine's ``stream_state``."""
        self._game.seed(stream)

    def step(self, own: int, other: int) -> None:
        blue, red = (other, own) if self.name == "Red" else (own, other)
        self._game.step(blue, red, self._status)
        self._restore_success()

    def index_of(self, action: Any) -> int | None:
        """Of the challenge's action that has this one's class and parameters. As in CybORG, None is to sleep."""
        action = actions.Sleep() if action is None else action
        for index, choice in enumerate(self._choices):
            if type(action) is type(choice) and all(getattr(action, k, ()) == v for k, v in vars(choice).items()):
                return index
        return None

    @property
    def steps_taken(self) -> int:
        return int(self._status["steps_taken"])

    @property
    def is_over(self) -> bool:
        return bool(self._status["over"])

    @property
    def is_waiting(self) -> bool:
        """Whether red's delay holds this side back."""
        return self.name == "Red" and self._game.red.delay > 0

    def bits(self) -> NDArray[np.int8]:
        """This side's observation, as an env gives it."""
        red = self._game.free_red
        return red.observation(self.is_waiting) if self.name == "Red" and red else self._game.observation

    def score(self) -> list[float]:
        """Blue's, and its parts."""
        parts = [-int(self._status[part]) for part in ("confidentiality", "availability", "action_cost")]
        return [tenths / 10 for tenths in (sum(parts), *parts)]

    def results(self, agent: str | None = None, stepped: bool = True) -> Any:
        """What CybORG's ``step`` or ``reset`` has just given."""
        agent, controller = agent or self.name, self.controller
        found = Results(controller.observation[agent].data, action_space=controller.get_action_space(agent))
        if stepped:
            found.done, found.action = controller.done, controller.action[agent]
            found.reward = round(controller.reward[agent], 1)
        return found

    def _note_start(self) -> None:
        self._has_practised = False
        self._restore_success()
        self._first = copy.deepcopy(self.controller.observation[self.name].data)

    def _restore_success(self) -> None:
        """The wrapper that makes blue's bits takes this key away, and keeps parts of the first observation."""
        seen = self.controller.observation["Blue"]
        seen.data = copy.deepcopy({"success": self._game.wrapper.env.env.env.success} | seen.data)

    def _blue_choices(self) -> list[Any]:
        hosts = dict(zip(self._scenario.host_names, self._game.hosts, strict=True))
        return [
            actions.Sleep()
            if verb == "sleep"
            else _BLUE_CLASSES[verb](session=0, agent="Blue", **({"hostname": hosts[host]} if host else {}))
            for verb, host in action_table(self._scenario)
        ]

    def _red_choices(self) -> list[Any]:
        assert self._game.free_red
        return self._game.free_red.choices()
