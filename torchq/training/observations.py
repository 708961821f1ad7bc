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
    """Discrete, MultiDiscrete, MultiBinary and Tuples of them index a table. A Box is passed on as it is.

    A mask comes from `info["action_mask"]`, or from a Dict observation with the keys "observation" and "action_mask".
    """

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise InputError(f"Q-learning needs Discrete actions; this environment has {action_space}")
        self.actions = range(int(action_space.start), int(action_space.start + action_space.n))
        self.wrapped = isinstance(observation_space, spaces.Dict) and set(observation_space) == {
            "observation",
            "action_mask",
        }
        self.observed = observation_space["observation"] if self.wrapped else observation_space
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
        observations = observations["observation"] if self.wrapped else observations
        if self.continuous:
            return np.array(observations, float), mask
        try:
            digits = [column - digit.start for column, digit in zip(_columns(observations), self.ranges, strict=True)]
            return np.ravel_multi_index(digits, [len(digit) for digit in self.ranges]), mask
        except ValueError:
            raise InputError(f"the environment gave an observation outside its own space {self.observed}") from None


def _ranges(space: Any) -> list[range]:
    if isinstance(space, spaces.Tuple):
        return [digit for member in space for digit in _ranges(member)]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return [
            range(int(start), int(start) + int(count))
            for start, count in zip(np.ravel(space.start), np.ravel(counts), strict=True)
        ]
    raise InputError(
        "observations must be a Box, or Discrete, MultiDiscrete, MultiBinary or a Tuple of those; "
        f"this environment has {space}"
    )


def _columns(observations: Any) -> list[NDArray[np.int64]]:
    if isinstance(observations, tuple):
        return [column for member in observations for column in _columns(member)]
    return list(np.reshape(observations, (len(observations), -1)).T.astype(np.int64))
