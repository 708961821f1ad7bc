"""A simulator's functions as Python runs them, with a check of all that they return."""

import math
import numbers
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchq.errors import InputError
from torchq.mdp.columns import MAX_REWARD

type State = Any  # as the user's functions have it: a number, or a tuple of numbers
type Numbers = tuple[float, ...]  # a state as torchq has it
type Step = Callable[[State, int, Any], tuple[State, float, bool]]
type Start = State | Callable[[Any], State]
type Allowed = Callable[[State, int], bool]


@dataclass(frozen=True)
class Functions:
    """States lie from `low` to `high`, which are whole numbers if the states are finite."""

    step: Step
    start: Start
    allowed: Allowed | None
    actions: int
    low: Numbers
    high: Numbers
    finite: bool
    is_a_tuple: bool  # otherwise a state is a single number

    def as_given(self, state: Numbers) -> State:
        """In the form that the user's functions take."""
        return state if self.is_a_tuple else state[0]

    def numbered(self, state: Numbers) -> int:
        """A finite state's index, in row-major order."""
        number = 0
        for digit, high in zip(state, self.high, strict=True):
            number = number * (int(high) + 1) + int(digit)
        return number

    def at(self, number: int) -> Numbers:
        """Undoes `numbered`."""
        digits = []
        for high in reversed(self.high):
            number, digit = divmod(number, int(high) + 1)
            digits.append(digit)
        return tuple(reversed(digits))

    def first_state(self, rng: object) -> Numbers:
        try:
            state = self.start(rng) if callable(self.start) else self.start
        except Exception as error:
            raise _failure("start failed", error) from error
        return self._checked(state, lambda: "start gives")

    def outcome(self, state: Numbers, action: int, rng: object) -> tuple[Numbers | None, float, bool]:
        """The next state, which is None after a termination, the reward, and whether it terminated."""

        def place() -> str:
            return f"step(state={self.as_given(state)}, action={action})"

        try:
            returned = self.step(self.as_given(state), action, rng)
        except Exception as error:
            raise _failure(f"{place()} failed", error) from error
        if not (isinstance(returned, tuple) and len(returned) == 3 and np.ndim(returned[2]) == 0):
            raise InputError(f"{place()} must return (next state, reward, terminated); it returned {returned!r}")
        after, reward, terminated = returned
        if not (_is_a_number(reward) and abs(reward) <= MAX_REWARD):
            raise InputError(f"{place()} returned the reward {reward}, which is not a finite number up to {MAX_REWARD}")
        if terminated:
            return None, float(reward), True
        return self._checked(after, lambda: f"{place()} returned"), float(reward), False

    def mask(self, state: Numbers) -> list[bool]:
        """Which actions are allowed."""
        if self.allowed is None:
            return [True] * self.actions
        try:
            return [bool(self.allowed(self.as_given(state), action)) for action in range(self.actions)]
        except Exception as error:
            raise _failure(f"allowed failed in the state {self.as_given(state)}", error) from error

    def _checked(self, given: State, source: Callable[[], str]) -> Numbers:
        values = tuple(given) if isinstance(given, tuple | list) or np.ndim(given) else (given,)
        fault = self._fault(values)
        if not fault:
            state = tuple(map(int if self.finite else float, values))
            if self.allowed is None or any(self.mask(state)):
                return state
            fault = "allows no action; only a step that terminates may lead there"
        shown = tuple(getattr(value, "tolist", lambda value=value: value)() for value in values)
        raise InputError(f"{source()} the state {shown if len(shown) != 1 else shown[0]!r}, which {fault}")

    def _fault(self, values: tuple[Any, ...]) -> str | None:
        if len(values) != len(self.low) or not all(map(_is_a_number, values)):
            return f"is not a tuple of {len(self.low)} numbers" if self.is_a_tuple else "is not a number"
        for axis, value in enumerate(values):
            is_within = self.low[axis] <= value <= self.high[axis] and math.isfinite(value)
            if not is_within or (self.finite and value != int(value)):
                which = f"entry {axis}" if self.is_a_tuple else "it"
                kind = "a whole number" if self.finite else "a finite number"
                return f"is out of range: {which} must be {kind} from {self.low[axis]} to {self.high[axis]}"
        return None


def _is_a_number(value: object) -> bool:
    return isinstance(value, int | float | np.bool_ | numbers.Real)


def _failure(what: str, error: Exception) -> InputError:
    """Names the line of the user's function that was running."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return InputError(f"{what}{place}: {type(error).__name__}: {error}")
