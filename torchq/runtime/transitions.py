"""Passes transitions from outside (a user's loop, or a live environment) to a rule."""

import dataclasses
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.engine.eager import Eager
from torchq.engine.loop import Loop
from torchq.engine.samplers import Acting, Replay, Walk
from torchq.errors import InputError
from torchq.hints import ArrayLike, Flags, Ints
from torchq.mdp.policies import NO_ACTION
from torchq.protocols import Observed
from torchq.rules.exploration import Randomized
from torchq.rules.explorers import Explorer
from torchq.rules.rule import Rule
from torchq.runtime.state import RuleState
from torchq.values.features import FeatureLayout
from torchq.values.functions import Linear, MaskedTabular


class TransitionBuffer:
    """Holds one transition per run, checked, where a loop can read it. It is a rule's `Player`.

    With continuous observations, or features under a mask, the rule sees a small stand-in space: state
    `run` has the features of that run's observation, and state `runs + run` those of its next one.
    """

    def __init__(self, state: RuleState, masked: bool, loop_type: type[Loop] = Eager) -> None:
        self.state = state
        self.masked = masked
        self.loop_type = loop_type
        self.space = state.plan.space
        self.runs = state.plan.options.runs
        self.stands_in = not state.plan.layout.tabular and (masked or not self.space.finite)
        self.end = 2 * self.runs if self.stands_in else self.space.n_states

        def column(dtype: torch.dtype) -> torch.Tensor:
            return torch.zeros(self.runs, dtype=dtype, device=state.device)

        self.replay = Replay(
            state=column(torch.long),
            action=column(torch.long),
            reward=column(torch.float64),
            landing=column(torch.long),
            cut=column(torch.bool),
            real=column(torch.bool),
            end=self.end,
            first_time=0,
            time_stride=0,
            run_stride=1,
        )
        self.acting = Acting(self.replay.state, self.replay.action)
        self.rule = self._rule()
        self.loops: dict[Walk, Loop] = {}

    def compile(self) -> None:
        """Makes both loops now, and not on first use."""
        self._loop(self.acting)
        self._loop(self.replay)

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        """[runs], the exploring actions. The next call overwrites them."""
        everyone = np.ones(self.runs, bool)
        _put(self.acting.state, self._observe("state", state, 0, self._mask("mask", mask), everyone))
        self._step(self.acting)
        return self.acting.action

    def update(self, observed: Observed) -> None:
        """Checks the transitions, and only then learns from them."""
        space = self.space
        real = self._each("real", np.asarray(observed.real))
        action = self._each("action", checks.indices("action", observed.action, space.n_actions))
        reward = self._each("reward", checks.reals("reward", observed.reward))
        going = ~self._each("terminated", checks.flags("terminated", observed.terminated))
        truncated = self._each("truncated", checks.flags("truncated", observed.truncated))
        next_mask = self._mask("next_mask", observed.next_mask)
        self._require_admissible("state", observed.state, action, real)
        here = self._observe("state", observed.state, 0, None, real)
        there = self._observe("next_state", observed.next_state, self.runs, next_mask, going)
        if observed.next_action is not None:
            self._force(observed.next_action, observed.next_state, going)

        self.state.note_reward(np.abs(reward).max())
        _put(self.replay.state, here)
        _put(self.replay.action, action)
        _put(self.replay.reward, space.sign * reward)
        _put(self.replay.landing, np.where(going, there, self.end))
        _put(self.replay.cut, truncated)
        _put(self.replay.real, real)
        self._step(self.replay)
        if observed.next_action is not None:
            self.state["forced"].fill_(NO_ACTION)
        if self.state.count_steps(self.state.steps + 1):
            self.rule = self._rule()
            self.loops = {}

    def _rule(self) -> Rule:
        """The agent's rule, with a value function that can be shown each step's features and masks."""
        rule = self.state.rule()
        layout = self.state.plan.layout
        weights = rule.values.weights
        actions = self.space.n_actions
        if self.stands_in:
            assert isinstance(layout, FeatureLayout)
            if isinstance(self.state.parts.exploration, Randomized | Explorer):
                name = type(self.state.plan.options.exploration).__name__
                raise InputError(
                    f"a {name} policy cannot explore with features under action masks; use Uniform or EpsilonGreedy"
                )
            blank = weights.new_zeros(self.end, actions, layout.size)
            values = layout.function_on(weights, blank, weights.new_ones(self.end, actions))
            return dataclasses.replace(rule, values=values)
        if self.masked:
            penalties = weights.new_zeros(len(weights), actions)
            return dataclasses.replace(rule, values=MaskedTabular(weights, rule.values.actions, penalties))
        return rule

    def _loop(self, sampler: Walk) -> Loop:
        if sampler not in self.loops:
            self.loops[sampler] = self.loop_type(self.rule, sampler, self.state.keys())
        return self.loops[sampler]

    def _step(self, sampler: Walk) -> None:
        done = self.state.steps
        self._loop(sampler)(done, done + 1)

    def _observe(self, name: str, observation: ArrayLike, first: int, mask: Flags | None, needed: Flags) -> Ints:
        """Shows the rule an observation and its mask, and returns the state by which the rule knows it.

        `first` is the first of the stand-in states to use, and `needed` marks the runs that will act in it.
        """
        space = self.space
        if space.bounds is None:
            seen = self._each(name, checks.indices(name, observation, space.n_states))
            allowed = space.admissible[seen] if mask is None else space.admissible[seen] & mask
        else:
            seen = self._each(name, checks.reals(name, observation), *space.bounds.shape[1:])
            allowed = np.ones((self.runs, space.n_actions), bool) if mask is None else mask
        stuck = needed & ~allowed.any(1)
        if stuck.any():
            raise InputError(
                f"{name} {seen[stuck.argmax()]} has no admissible action, "
                "so only a terminated transition can lead to it"
            )
        if mask is not None and space.finite:
            self.state["allowed"][torch.tensor(seen[needed])] = torch.tensor(allowed[needed], device=self.state.device)
        penalties = np.where(allowed | ~needed[:, None], 0.0, -np.inf)
        values = self.rule.values
        if self.stands_in:
            assert isinstance(values, Linear)
            pairs = slice(first * space.n_actions, (first + self.runs) * space.n_actions)
            values.features[pairs, : self.state.plan.layout.size] = self._features(torch.tensor(seen)).flatten(0, 1)
            _put(values.penalties[pairs], penalties.ravel())
            return first + np.arange(self.runs)
        if isinstance(values, MaskedTabular):
            _put(values.penalties, penalties.repeat(self.state.plan.traits.tables, 0))
        return seen

    def _features(self, observations: torch.Tensor) -> torch.Tensor:
        layout = self.state.plan.layout
        assert isinstance(layout, FeatureLayout)
        if self.space.finite:
            return layout.sample[observations]
        return layout.of_observations(observations.to(self.state.device))

    def _force(self, next_action: ArrayLike, next_state: ArrayLike, going: Flags) -> None:
        """A rule that samples its next action has a buffer `forced`, from which it takes that action instead."""
        plan = self.state.plan
        actions = self._each("next_action", checks.indices("next_action", next_action, self.space.n_actions))
        if not plan.traits.samples_next_action:
            raise InputError(f"{plan.algorithm} does not use next_action; only Sarsa does")
        self._require_admissible("next_state", next_state, actions, going)
        _put(self.state["forced"], np.where(going, actions, NO_ACTION))

    def _require_admissible(self, name: str, observation: ArrayLike, action: Ints, needed: Flags) -> None:
        space = self.space
        if space.finite:
            state = self._each(name, checks.indices(name, observation, space.n_states))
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


def _put(target: torch.Tensor, values: NDArray[np.generic]) -> None:
    if target.is_cpu:
        target.numpy()[...] = values  # several times faster than torch's copy, for so few entries
    else:
        target.copy_(torch.tensor(values))
