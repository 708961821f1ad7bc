"""Turns a Gymnasium environment's batched observations into states or points, and finds its action masks."""

import contextlib
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints
from torchq.mdp.space import Space
from torchq.sources import lattices

UNBOUNDED = 1e6  # a Box's bound past this counts as missing
MAX_REMEMBERED = 10**6  # observations
MASK = "action_mask"


class Observation(NamedTuple):
    """One for each copy of an environment."""

    state: Floats | Ints  # points, or state indices
    mask: Flags | None


class ObservationReader:
    """Discrete, MultiDiscrete, MultiBinary, and Tuples and Dicts of them index a table. A Box is passed on as it is.

    A mask comes from `info["action_mask"]`, or from that key of a Dict observation.
    """

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise InputError(f"Q-learning needs Discrete actions; this environment has {action_space}")
        self.actions = range(int(action_space.start), int(action_space.start + action_space.n))
        self.mask_is_observed = isinstance(observation_space, spaces.Dict) and MASK in observation_space.spaces
        self.observed = self.without_mask(observation_space, spaces.Dict)
        self.continuous = isinstance(self.observed, spaces.Box)
        self.ranges = [] if self.continuous else _ranges(self.observed)
        self.is_flat = self.continuous and len(self.observed.shape) == 1
        self.known: dict[Hashable, int] = {}

    def space(self, sample: Callable[[], Floats]) -> Space:
        """The environment's space. `sample()` gives some observations, from which missing bounds are guessed."""
        if self.continuous:
            bounds = lattices.closed(np.array([self.observed.low, self.observed.high], float), sample, UNBOUNDED)
            return Space(None, len(self.actions), actions=self.actions, bounds=bounds)
        return lattices.space(self.ranges, len(self.actions), actions=self.actions)

    def state_of(self, observation: Any) -> int:
        """The index of one observation, less its mask. Most can be remembered, which is far quicker."""
        try:
            return self.known[observation]
        except KeyError, TypeError:
            state = int(self._states(_columns(self.observed, observation, 1))[0])
        if isinstance(observation, Hashable) and len(self.known) < MAX_REMEMBERED:
            with contextlib.suppress(TypeError):  # a tuple that holds an array
                self.known[observation] = state
        return state

    def label(self, state: int) -> object:
        """Its numbers: one, or a tuple."""
        digits = np.unravel_index(state, [len(digit) for digit in self.ranges])
        numbers = tuple(each[int(digit)] for each, digit in zip(self.ranges, digits, strict=True))
        return numbers if len(numbers) > 1 else numbers[0]

    def read(self, observations: Any, infos: dict[str, Any]) -> Observation:
        """From what a vector environment's `reset` or `step` returns."""
        mask = self._mask(observations[MASK], None) if self.mask_is_observed else None
        if not self.mask_is_observed and infos.get(MASK) is not None:
            mask = self._mask(infos[MASK], infos.get(f"_{MASK}"))
        observations = self.without_mask(observations, dict)
        if self.continuous:
            return Observation(np.array(observations, float), mask)
        return Observation(self._states(_columns(self.observed, observations, None)), mask)

    def _states(self, columns: list[Ints]) -> Ints:
        try:
            digits = [column - digit.start for column, digit in zip(columns, self.ranges, strict=True)]
            return np.asarray(np.ravel_multi_index(digits, [len(digit) for digit in self.ranges]))
        except ValueError:
            raise InputError(f"the environment gave an observation outside its own space {self.observed}") from None

    def _mask(self, rows: Ints, given: Flags | None) -> Flags:
        """`given` marks the copies that gave a mask, if not all did. The others allow everything."""
        given = np.ones(len(rows), bool) if given is None else given
        if rows.dtype == object:  # lists are not batched
            everything = [1] * len(self.actions)
            rows = np.array([row if known else everything for row, known in zip(rows, given, strict=True)])
        return (rows != 0) | ~given[:, None]

    def without_mask(self, whole: Any, kind: type) -> Any:
        """A space or a batch, less its mask. A single other member stands for itself."""
        if not self.mask_is_observed:
            return whole
        rest = [(key, whole[key]) for key in whole if key != MASK]
        return rest[0][1] if len(rest) == 1 else kind(rest)


def _ranges(space: spaces.Space) -> list[range]:
    """The values that each number in an observation can take."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [digit for key in _keys(space) for digit in _ranges(space[key])]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return [
            range(int(start), int(start) + int(count))
            for start, count in zip(np.ravel(space.start), np.ravel(counts), strict=True)
        ]
    raise InputError(
        "observations must be a Box, or Discrete, MultiDiscrete, MultiBinary or a Tuple or Dict of those; "
        f"this environment has {space}"
    )


def _keys(space: spaces.Tuple | spaces.Dict) -> Iterable[str | int]:
    return space.spaces if isinstance(space, spaces.Dict) else range(len(space))


def _columns(space: spaces.Space, observations: Any, count: int | None) -> list[Ints]:
    """The numbers of a batch, or with the count 1 of a single observation, in the order of `_ranges`."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [column for key in _keys(space) for column in _columns(space[key], observations[key], count)]
    return list(np.reshape(observations, (count or len(observations), -1)).T.astype(np.int64))
