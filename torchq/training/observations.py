"""Turns a Gymnasium environment's batched observations into states or points, and finds its action masks."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from torchq.errors import InputError
from torchq.mdp.space import Space

UNBOUNDED = 1e6
MAX_LABELLED = 100_000


class Reader:
    """Discrete, MultiDiscrete, MultiBinary, and Tuples and Dicts of them index a table. A Box is passed on as it is.

    A mask comes from `info["action_mask"]`, or from that key of a Dict observation.
    """

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise InputError(f"Q-learning needs Discrete actions; this environment has {action_space}")
        self.actions = range(int(action_space.start), int(action_space.start + action_space.n))
        self.wrapped = isinstance(observation_space, spaces.Dict) and "action_mask" in observation_space.spaces
        self.observed = self._without_mask(observation_space, spaces.Dict)
        self.continuous = isinstance(self.observed, spaces.Box)
        self.ranges = [] if self.continuous else _ranges(self.observed)

    def space(self, sample: Any) -> Space:
        """`sample()` gives some observations, from which a Box's missing bounds are guessed."""
        if self.continuous:
            bounds = np.array([self.observed.low, self.observed.high], float)
            if (missing := np.abs(bounds) > UNBOUNDED).any():
                seen = sample()
                bounds[missing] = np.array([seen.min(0) - np.ptp(seen, 0) / 4, seen.max(0) + np.ptp(seen, 0) / 4])[
                    missing
                ]
            return Space(None, len(self.actions), actions=self.actions, bounds=bounds)
        count = math.prod(map(len, self.ranges))
        grid = list(itertools.product(*self.ranges)) if count <= MAX_LABELLED and len(self.ranges) > 1 else None
        return Space(
            count,
            len(self.actions),
            states=self.ranges[0] if len(self.ranges) == 1 else grid,
            actions=self.actions,
            coordinates=grid,
        )

    def __call__(self, observations: Any, infos: dict[str, Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        mask = observations["action_mask"] if self.wrapped else infos.get("action_mask")
        if mask is not None:
            given = infos["_action_mask"] if "_action_mask" in infos and not self.wrapped else np.ones(len(mask), bool)
            if mask.dtype == object:  # lists are not batched
                mask = np.array(
                    [row if known else [1] * len(self.actions) for row, known in zip(mask, given, strict=True)]
                )
            mask = (mask != 0) | ~given[:, None]
        observations = self._without_mask(observations, dict)
        if self.continuous:
            return np.array(observations, float), mask
        try:
            columns = _columns(self.observed, observations)
            digits = [column - digit.start for column, digit in zip(columns, self.ranges, strict=True)]
            return np.ravel_multi_index(digits, [len(digit) for digit in self.ranges]), mask
        except ValueError:
            raise InputError(f"the environment gave an observation outside its own space {self.observed}") from None

    def _without_mask(self, whole: Any, kind: type) -> Any:
        """A space or a batch, less its mask. A single other member stands for itself."""
        if not self.wrapped:
            return whole
        rest = [(key, whole[key]) for key in whole if key != "action_mask"]
        return rest[0][1] if len(rest) == 1 else kind(rest)


def _ranges(space: Any) -> list[range]:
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


def _keys(space: Any) -> Any:
    return space.spaces if isinstance(space, spaces.Dict) else range(len(space))


def _columns(space: Any, observations: Any) -> list[NDArray[np.int64]]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [column for key in _keys(space) for column in _columns(space[key], observations[key])]
    return list(np.reshape(observations, (len(observations), -1)).T.astype(np.int64))
