"""Passes observations from outside (a user's loop, or a live environment) to a rule."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.engine.eager import Eager
from torchq.engine.samplers import Ask, Replay
from torchq.errors import InputError
from torchq.values.parts import MaskedTable

if TYPE_CHECKING:
    from torchq.algorithms.agent import Agent


class Feed:
    """Holds one transition per run, checked, where a loop can read it.

    With continuous observations, or features under a mask, the rule sees a small stand-in space: state
    `run` has the features of that run's observation, and state `runs + run` those of its next one.
    """

    def __init__(self, agent: "Agent", masked: bool, loop: Any = Eager) -> None:
        self.agent, self.masked, self.loop, self.runs = agent, masked, loop, agent.runs
        self.staged = not agent.layout.tabular and (masked or not agent.space.finite)
        self.end = 2 * self.runs if self.staged else agent.space.n_states
        whole = torch.zeros(3, self.runs, dtype=torch.long, device=agent.device)
        self.rule = self._rule()
        reward = self.rule.values.weights.new_zeros(self.runs)
        self.replay = Replay(whole[0], whole[1], reward, whole[2], reward.bool(), reward.bool(), self.end, 0, 0, 1)
        self.ask = Ask(self.replay.state, self.replay.action)
        self.loops: dict[type, Any] = {}

    def ready(self) -> None:
        """Compiles, if that is still to do."""
        self._loop(self.ask)
        self._loop(self.replay)

    def act(self, state: Any, mask: Any) -> torch.Tensor:
        self._put(
            self.replay.state, self._observe("state", state, 0, self._mask("mask", mask), np.ones(self.runs, bool))
        )
        self._run(self.ask)
        return self.replay.action

    def update(
        self,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any,
        truncated: Any = False,
        next_mask: Any = None,
        next_action: Any = None,
        real: Any = True,
    ) -> None:
        agent, space, real = self.agent, self.agent.space, self._each("real", np.asarray(real))
        action = self._each("action", checks.indices("action", action, space.n_actions))
        reward, going = (
            self._each("reward", checks.reals("reward", reward)),
            ~self._each("terminated", checks.flags("terminated", terminated)),
        )
        truncated, next_mask = (
            self._each("truncated", checks.flags("truncated", truncated)),
            self._mask("next_mask", next_mask),
        )
        if space.finite:
            self._require_admissible(self._each("state", checks.indices("state", state, space.n_states)), action, real)
        here, there = (
            self._observe("state", state, 0, None, real),
            self._observe("next_state", next_state, self.runs, next_mask, going),
        )
        if next_action is not None:
            self._force(
                self._each("next_action", checks.indices("next_action", next_action, space.n_actions)),
                next_state,
                going,
            )
        for target, column in zip(
            vars(self.replay).values(),
            (here, action, space.sign * reward, np.where(going, there, self.end), truncated, real),
            strict=False,
        ):
            self._put(target, column)
        self._run(self.replay)
        if next_action is not None:
            self.rule.forced.fill_(-1)
        due = agent.steps + 1 == agent.next_pause()
        agent.advanced_to(agent.steps + 1)
        if due:
            self.rule, self.loops = self._rule(), {}

    def _rule(self) -> Any:
        agent, rule = self.agent, self.agent.rule()
        weights, actions = rule.values.weights, agent.space.n_actions
        if self.staged:
            if hasattr(rule.exploration, "policy"):
                raise InputError(
                    "a Randomized policy cannot explore with features under action masks; use Uniform or EpsilonGreedy"
                )
            blank = weights.new_zeros(self.end, actions, agent.layout.size)
            return dataclasses.replace(
                rule, values=agent.layout.linear(weights, blank, weights.new_ones(self.end, actions))
            )
        if self.masked:
            return dataclasses.replace(
                rule, values=MaskedTable(weights, rule.values.actions, weights.new_zeros(agent.lanes, actions))
            )
        return rule

    def _loop(self, sampler: Any) -> Any:
        if type(sampler) not in self.loops:
            self.loops[type(sampler)] = self.loop(self.rule, sampler, self.agent.keys())
        return self.loops[type(sampler)]

    def _run(self, sampler: Any) -> None:
        done = self.agent.steps
        self._loop(sampler)(done, done + 1)

    def _observe(
        self, name: str, observation: Any, slot: int, mask: NDArray[np.bool_] | None, needed: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        """Shows the rule an observation and its mask, and returns the state by which the rule knows it."""
        space, layout, values = self.agent.space, self.agent.layout, self.rule.values
        if space.bounds is None:
            seen = self._each(name, checks.indices(name, observation, space.n_states))
            allowed = space.admissible[seen] if mask is None else space.admissible[seen] & mask
        else:
            seen = self._each(name, checks.reals(name, observation), *space.bounds.shape[1:])
            allowed = np.ones((self.runs, space.n_actions), bool) if mask is None else mask
        if (stuck := needed & ~allowed.any(1)).any():
            raise InputError(
                f"{name} {seen[stuck.argmax()]} has no admissible action, "
                "so only a terminated transition can lead to it"
            )
        if mask is not None and space.finite:
            self.agent.allowed[torch.tensor(seen[needed])] = torch.tensor(allowed[needed], device=self.agent.device)
        penalties = np.where(allowed | ~needed[:, None], 0.0, -np.inf)
        if not self.staged:
            if self.masked:
                self._put(values.penalties, penalties.repeat(self.agent.tables, 0))
            return seen
        pairs, batch = slice(slot * space.n_actions, (slot + self.runs) * space.n_actions), torch.tensor(seen)
        features = layout.sample[batch] if space.finite else layout.of_observations(batch.to(self.agent.device))
        values.features[pairs, : layout.size] = features.flatten(0, 1)
        self._put(values.penalties[pairs], penalties.ravel())
        return slot + np.arange(self.runs)

    def _force(self, next_action: NDArray[np.int64], next_state: Any, going: NDArray[np.bool_]) -> None:
        if not self.agent.plans_actions:
            raise InputError(f"{type(self.agent).__name__} does not use next_action; only Sarsa does")
        if self.agent.space.finite:
            self._require_admissible(
                self._each("next_state", checks.indices("next_state", next_state)), next_action, going
            )
        self._put(self.rule.forced, np.where(going, next_action, -1))

    def _require_admissible(
        self, state: NDArray[np.int64], action: NDArray[np.int64], needed: NDArray[np.bool_]
    ) -> None:
        space = self.agent.space
        if (bad := needed & ~space.admissible[state, action]).any():
            raise InputError(f"{space.pair_name((state * space.n_actions + action)[bad.argmax()])} is inadmissible")

    def _mask(self, name: str, mask: Any) -> NDArray[np.bool_] | None:
        return None if mask is None else self._each(name, checks.flags(name, mask), self.agent.space.n_actions)

    def _each(self, name: str, values: NDArray[Any], *shape: int) -> NDArray[Any]:
        if values.shape == (self.runs, *shape):
            return values
        if values.shape != shape:
            raise InputError(
                f"{name} must have shape {[self.runs, *shape]} (one per run) or {list(shape)}; got {list(values.shape)}"
            )
        return values[None].repeat(self.runs, 0)

    @staticmethod
    def _put(target: torch.Tensor, values: NDArray[Any]) -> None:
        if target.is_cpu:
            target.numpy()[...] = values
        else:
            target.copy_(torch.tensor(values))
