"""Steps that all runs take together, for a learner or a policy that works on the host."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from torchq.engine import playing
from torchq.engine.policies import Policy
from torchq.engine.worlds import BETWEEN_EPISODES
from torchq.hints import Flags, Floats, Ints
from torchq.kernel.calls import prepared
from torchq.mdp.space import Space
from torchq.sources.copies import Copies


class Step(NamedTuple):
    """What came of one action in each copy."""

    reward: Floats
    next_state: Floats | Ints  # the episode's last observation, never that of a reset
    next_mask: Flags | None
    terminated: Flags
    truncated: Flags
    real: Flags  # false where the step only reset the environment


class Batch(abc.ABC):
    """Copies of an environment that start a new episode by themselves."""

    @abc.abstractmethod
    def reset(self, keys: torch.Tensor) -> None:
        """Starts an episode in each copy, with the random numbers of its key."""

    @abc.abstractmethod
    def observe(self) -> tuple[Floats | Ints, Flags | None]:
        """Where the next step starts, and the actions allowed there."""

    @abc.abstractmethod
    def step(self, action: Ints) -> Step:
        """Takes an action in each copy, by its index."""

    def best_action(self, scorer: Callable[[Floats | Ints], Floats]) -> Ints:
        """Each copy's first best action under its mask."""
        state, mask = self.observe()
        return np.asarray((scorer(state) if mask is None else np.where(mask, scorer(state), -np.inf)).argmax(1))


class WorldBatch(Batch):
    """A world's copies, on the CPU. From the step after `time`, they get the bits that a fused loop would give them."""

    def __init__(
        self, copies: Copies, space: Space, masked: bool, followed: Policy, keys: torch.Tensor, time: int
    ) -> None:
        self.copies = copies
        self.shape = None if space.bounds is None else space.bounds.shape[1:]
        self.masked = masked
        self.keys = keys.cpu().clone()
        self.time = time
        self.rows = playing.Rows.new(len(keys), 0)
        self.step_each = prepared(playing.step_each, copies.world, followed, self.keys, self.rows, later=(0, False))

    def reset(self, keys: torch.Tensor) -> None:
        self.keys.copy_(keys)
        self.copies.world.age.fill_(BETWEEN_EPISODES)
        self.time = 0

    def observe(self) -> tuple[Floats | Ints, Flags | None]:
        self._half_step(moves=False)
        return self._seen()

    def step(self, action: Ints) -> Step:
        rows = self.rows
        rows.actions[:] = action
        self._half_step(moves=True)
        self.time += 1
        flags = rows.terminated.copy(), rows.truncated.copy(), np.ones(len(action), bool)
        return Step(rows.rewards.copy(), *self._seen(), *flags)

    def _half_step(self, moves: bool) -> None:
        with self.copies.explained():
            self.step_each(self.time + 1, moves)

    def _seen(self) -> tuple[Floats | Ints, Flags | None]:
        seen = self.copies.world.seen
        state = seen.position if self.shape is None else seen.point.view(-1, *self.shape)
        return state.numpy().copy(), seen.allowed.numpy().copy() if self.masked else None
