"""Passes transitions from outside, such as a user's loop, to a rule."""

import dataclasses
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.engine.eager import Eager
from torchq.engine.interaction import Told
from torchq.engine.loop import Loop
from torchq.errors import InputError
from torchq.hints import ArrayLike, Flags, Ints
from torchq.kernel.parts import rebind, tensors
from torchq.mdp.policies import NO_ACTION
from torchq.protocols import Observed
from torchq.runtime.state import RuleState
from torchq.values.continuous import DenseLayout
from torchq.values.functions import Observations
from torchq.values.observed import SLOTS, Dense


class TransitionBuffer:
    """Holds one transition per run, checked, where a loop can read it. It is a rule's `Player`.

    `told` has the NumPy arrays that the host writes. On the CPU the loop reads those same arrays.
    """

    def __init__(self, state: RuleState, masked: bool, loop_type: type[Loop]) -> None:
        self.state = state
        self.masked = masked
        self.loop_type = loop_type
        self.space = state.plan.space
        self.runs = state.plan.options.runs

        def column(dtype: torch.dtype) -> torch.Tensor:
            return torch.zeros(self.runs, dtype=dtype)

        self.on_host = Told(
            here=Observations.new(self.space, self.runs),
            there=Observations.new(self.space, self.runs),
            action=column(torch.long),
            reward=column(torch.float64),
            terminated=column(torch.bool),
            truncated=column(torch.bool),
            real=~column(torch.bool),
            learns=torch.tensor([False]),
            end=self.space.n_states,
        )
        self.told = rebind(self.on_host, lambda _, tensor: tensor.numpy())
        self.refresh()

    def refresh(self) -> None:
        """Makes the loop for the rule as it now is."""
        state = self.state
        rule = state.rule()
        values = state.plan.layout.observing(rule.values.weights, self.runs, self.masked)
        self.rule = dataclasses.replace(rule, values=values)
        self.sampler = rebind(self.on_host, lambda _, tensor: tensor.to(state.device))
        try:
            self.loop = self.loop_type(self.rule, self.sampler, state.keys())
        except InputError:  # a user's rule that cannot be compiled still runs as torch
            self.loop = Eager(self.rule, self.sampler, state.keys())
        self.version = state.version

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        """[runs], the exploring actions."""
        self._catch_up()
        self._observe("state", state, self.told.here, 0, self._mask("mask", mask), np.ones(self.runs, bool))
        self.told.learns[0] = False
        self._step()
        return self.sampler.action.clone()

    def update(self, observed: Observed) -> None:
        """Checks the transitions, and only then learns from them."""
        self._catch_up()
        space = self.space
        told = self.told
        real = self._each("real", np.asarray(observed.real))
        action = self._each("action", checks.indices("action", observed.action, space.n_actions))
        reward = self._each("reward", checks.reals("reward", observed.reward))
        terminated = self._each("terminated", checks.flags("terminated", observed.terminated))
        truncated = self._each("truncated", checks.flags("truncated", observed.truncated))
        next_mask = self._mask("next_mask", observed.next_mask)
        self._observe("state", observed.state, told.here, 0, None, real)
        self._require_admissible(told.here.position, action, real)
        self._observe("next_state", observed.next_state, told.there, 1, next_mask, ~terminated)
        if observed.next_action is not None:
            self._force(observed.next_action, ~terminated)

        self.state.note_reward(np.abs(reward).max())
        told.action[:] = action
        told.reward[:] = space.sign * reward
        told.terminated[:] = terminated
        told.truncated[:] = truncated
        told.real[:] = real
        told.learns[0] = True
        self._step()
        told.real[:] = True
        if self.masked:  # the next update may come with no `act` before it
            told.here.allowed[:] = told.there.allowed | (terminated | truncated)[:, None]
        if observed.next_action is not None:
            self.state["forced"].fill_(NO_ACTION)
        self.state.count_steps(self.state.steps + 1)

    def _catch_up(self) -> None:
        if self.version != self.state.version:
            self.refresh()

    def _step(self) -> None:
        if not self.sampler.action.is_cpu:
            for (_, target, _), (_, written, _) in zip(tensors(self.sampler), tensors(self.on_host), strict=True):
                target.copy_(written)
        done = self.state.steps
        self.loop(done, done + 1)

    def _observe(
        self, name: str, observation: ArrayLike, seen: Observations, slot: int, mask: Flags | None, needed: Flags
    ) -> None:
        """Writes down an observation and its mask. `needed` marks the runs that will act in it."""
        space = self.space
        if space.bounds is None:
            given = self._each(name, checks.indices(name, observation, space.n_states))
            allowed = space.admissible[given] if mask is None else space.admissible[given] & mask
            seen.position[:] = given
        else:
            given = self._each(name, checks.reals(name, observation), *space.bounds.shape[1:])
            allowed = np.ones((self.runs, space.n_actions), bool) if mask is None else mask
            seen.point[:] = given.reshape(self.runs, -1)
            self._write_features(given, slot)
        stuck = needed & ~allowed.any(1)
        if stuck.any():
            raise InputError(
                f"{name} {given[stuck.argmax()]} has no admissible action, "
                "so only a terminated transition can lead to it"
            )
        if mask is not None:
            seen.allowed[:] = allowed | ~needed[:, None]
            if space.finite:
                self.state.note_masks(given[needed], allowed[needed])

    def _write_features(self, observations: NDArray[np.generic], slot: int) -> None:
        """Those that compiled code cannot work out."""
        layout = self.state.plan.layout
        if not layout.compiled:
            assert isinstance(layout, DenseLayout)
            assert isinstance(self.rule.values, Dense)
            by_state = self.rule.values.features.unflatten(0, (-1, self.space.n_actions))
            features = layout.of_observations(torch.tensor(observations, device=self.state.device))
            by_state[1 + slot :: SLOTS, :, : layout.size] = features

    def _force(self, next_action: ArrayLike, going: Flags) -> None:
        """A rule that samples its next action has a buffer `forced`, from which it takes that action instead."""
        plan = self.state.plan
        actions = self._each("next_action", checks.indices("next_action", next_action, self.space.n_actions))
        if not plan.traits.samples_next_action:
            raise InputError(f"{plan.algorithm} does not use next_action; only Sarsa does")
        self._require_admissible(self.told.there.position, actions, going)
        self.state["forced"].copy_(torch.from_numpy(np.where(going, actions, NO_ACTION)))

    def _require_admissible(self, state: Ints, action: Ints, needed: Flags) -> None:
        space = self.space
        if space.finite:
            inadmissible = needed & ~space.admissible[state, action]
            if inadmissible.any():
                pair = (state * space.n_actions + action)[inadmissible.argmax()]
                raise InputError(f"{space.pair_name(pair)} is inadmissible")

    def _mask(self, name: str, mask: ArrayLike | None) -> Flags | None:
        return None if mask is None else self._each(name, checks.flags(name, mask), self.space.n_actions)

    def _each(self, name: str, values: NDArray[Any], *shape: int) -> NDArray[Any]:
        """[runs, *shape], from that or from one value for all runs."""
        if values.shape == (self.runs, *shape):
            return values
        if values.shape != shape:
            raise InputError(
                f"{name} must have shape {[self.runs, *shape]} (one per run) or {list(shape)}; got {list(values.shape)}"
            )
        return values[None].repeat(self.runs, 0)
