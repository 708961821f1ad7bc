"""A simulator, a live environment or a model, as compiled code steps it: each run has a copy, and acts in it.

These parts run only compiled. A world pays in the user's sign. It raises `Fault` before it keeps a bad state.
"""

import abc
import math

from torchq.engine.alias import Alias
from torchq.engine.samplers import first_state
from torchq.kernel import Array, Num, Part, fold_in, index, integer, length, real
from torchq.kernel.bits import RESTART, word
from torchq.kernel.draws import Random, on_the_stack
from torchq.kernel.foreign import as_numbers, call_back, replaced
from torchq.kernel.primitives import Static
from torchq.mdp.columns import MAX_REWARD
from torchq.rules.transition import Moment
from torchq.values.functions import Observations

BETWEEN_EPISODES = -1  # as an age
NO_TIME_LIMIT = 2**62

# In place of an action.
STARTING = -1
IDLE = -2

# The bits of a callback's answer. It gives 0 if it failed.
DONE = 1
TERMINATED = 2
TRUNCATED = 4


class Fault(Exception):
    """A step has failed. The host finds out why."""


class World(Part):
    """`seen` is where each run stands. It stays at the last state before a termination."""

    seen: Observations
    age: Array  # [runs]: the steps of the episode so far
    time_limit: int

    @abc.abstractmethod
    def restart(self, run: Num, bits: Num) -> None:
        """Puts the run in a first state."""

    @abc.abstractmethod
    def move(self, run: Num, action: Num, bits: Num) -> tuple[Num, Num, Num]:
        """Takes the action, and returns the reward and whether it terminated or was truncated."""

    def begin(self, now: Moment) -> None:
        """Starts an episode."""
        self.restart(now.run, fold_in(now.bits, RESTART))
        self.age[index(now.run)] = 0

    def step(self, now: Moment, action: Num) -> tuple[Num, Num, Num]:
        """`move`, under the time limit."""
        reward, terminated, truncated = self.move(now.run, action, now.bits)
        age = self.age[index(now.run)] + 1
        truncated = truncated or age >= self.time_limit
        self.age[index(now.run)] = BETWEEN_EPISODES if terminated or truncated else age
        return reward, terminated, truncated

    def calls_python(self) -> bool:
        """Whether a step leaves the compiled code."""
        return False


class Modelled(World):
    """A finite model."""

    outcomes: Alias  # by pair
    starts: Alias
    actions: int
    end: int
    sign: float

    def restart(self, run: Num, bits: Num) -> None:
        self.seen.position[index(run)] = first_state(self.starts, bits)

    def move(self, run: Num, action: Num, bits: Num) -> tuple[Num, Num, Num]:
        pair = self.seen.position[index(run)] * self.actions + action
        entry = self.outcomes.draw(pair, bits)
        landing = self.outcomes.landing(entry)
        if landing != self.end:
            self.seen.position[index(run)] = landing
        return self.sign * self.outcomes.reward(entry, pair) + 0.0, landing == self.end, False


class CalledBack(World):
    """Python takes each step: `callback(run, action, bits)` writes what the run sees, and its reward."""

    callback: int  # its address
    reward: Array  # [runs]

    def restart(self, run: Num, bits: Num) -> None:
        self.move(run, STARTING, bits)

    def move(self, run: Num, action: Num, bits: Num) -> tuple[Num, Num, Num]:
        answer = call_back(self.callback, run, action, integer(bits))
        is_sound = (answer & DONE) > 0 and abs(self.reward[index(run)]) <= MAX_REWARD
        for axis in range(self.seen.point.shape[1]):
            is_sound = is_sound and math.isfinite(self.seen.point[index(run), index(axis)])
        if not is_sound:
            raise Fault
        return self.reward[index(run)], (answer & TERMINATED) > 0, (answer & TRUNCATED) > 0

    def calls_python(self) -> bool:
        return True


class Dynamics(Part):
    """A user's functions and limits, compiled in. Each simulator has a subclass. States come to it as tuples."""

    @abc.abstractmethod
    def step(self, state: Num, action: Num, rng: Random) -> tuple[Num, Num, Num]: ...

    @abc.abstractmethod
    def start(self, rng: Random) -> Num: ...

    @abc.abstractmethod
    def allows(self, state: Num, action: Num) -> Num: ...

    @abc.abstractmethod
    def limits(self) -> tuple[Num, Num]:
        """The lowest and the highest state."""


class Simulated(World):
    """A compiled simulator. If a step fails in any way, `attempt` still holds its action and bits."""

    dynamics: Dynamics
    attempt: Array  # [runs, 2]
    restricted: Static  # whether some actions are not allowed

    @abc.abstractmethod
    def state(self, run: Num) -> Num:
        """Where the run stands, as a tuple."""

    @abc.abstractmethod
    def keep(self, run: Num, state: Num) -> None:
        """Puts the run in a state that is within the limits."""

    def restart(self, run: Num, bits: Num) -> None:
        self.note(run, STARTING, bits)
        self.enter(run, as_numbers(self.dynamics.start(on_the_stack(word(bits)))))
        self.attempt[index(run), 0] = IDLE

    def move(self, run: Num, action: Num, bits: Num) -> tuple[Num, Num, Num]:
        self.note(run, action, bits)
        after, reward, terminated = self.dynamics.step(self.state(run), action, on_the_stack(word(bits)))
        if not abs(real(reward)) <= MAX_REWARD:
            raise Fault
        if not terminated:
            self.enter(run, as_numbers(after))
        self.attempt[index(run), 0] = IDLE
        return real(reward), bool(terminated), False

    def note(self, run: Num, action: Num, bits: Num) -> None:
        self.attempt[index(run), 0] = action
        self.attempt[index(run), 1] = integer(bits)

    def enter(self, run: Num, state: Num) -> None:
        low, high = self.dynamics.limits()
        if len(state) != len(low):
            raise Fault
        is_within = True
        for axis in range(len(low)):
            is_within &= (low[axis] <= state[axis]) & (state[axis] <= high[axis])
        if not is_within:
            raise Fault
        self.keep(run, state)


class FiniteSimulated(Simulated):
    """States are numbered in row-major order."""

    has_an_action: Array  # [states]

    def state(self, run: Num) -> Num:
        state, high = self.dynamics.limits()
        left = index(self.seen.position[index(run)])
        for axis in range(len(high) - 1, 0, -1):
            state = replaced(state, axis, integer(left % index(high[axis] + 1)))
            left = left // index(high[axis] + 1)
        return replaced(state, 0, integer(left))

    def keep(self, run: Num, state: Num) -> None:
        _, high = self.dynamics.limits()
        number = 0
        for axis in range(len(high)):
            if state[axis] != integer(state[axis]):
                raise Fault
            number = number * (high[axis] + 1) + integer(state[axis])
        if length(self.restricted) and not self.has_an_action[index(number)]:
            raise Fault
        self.seen.position[index(run)] = number


class ContinuousSimulated(Simulated):
    """States are points."""

    def state(self, run: Num) -> Num:
        state, _ = self.dynamics.limits()
        for axis in range(len(state)):
            state = replaced(state, axis, self.seen.point[index(run), index(axis)])
        return state

    def keep(self, run: Num, state: Num) -> None:
        point, _ = self.dynamics.limits()
        for axis in range(len(point)):
            point = replaced(point, axis, real(state[axis]))
        if length(self.restricted):
            has_an_action = False
            for action in range(self.seen.allowed.shape[1]):
                self.seen.allowed[index(run), index(action)] = bool(self.dynamics.allows(point, action))
                has_an_action |= self.seen.allowed[index(run), index(action)]
            if not has_an_action:
                raise Fault
        for axis in range(len(point)):
            self.seen.point[index(run), index(axis)] = point[axis]
