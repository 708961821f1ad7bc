"""Picks and keeps an agent's `Player`s. The usual loop, of one run with no masks, gets a quicker one."""

import math
import operator

import numpy as np
import torch

from torchq.engine.eager import Eager
from torchq.engine.loop import Loop
from torchq.engine.single_step import SingleStep
from torchq.hints import ArrayLike
from torchq.protocols import Observed, Player
from torchq.runtime.state import RuleState
from torchq.runtime.transitions import TransitionBuffer
from torchq.values.functions import Observations

FLAGS = bool, np.bool_


def player(state: RuleState, masked: bool, compiled: bool = True) -> Player:
    """It is `compiled` only on the CPU, since launching a kernel for a single step would gain nothing."""
    key = masked, compiled
    if key not in state.players:
        loop_type: type[Loop] = SingleStep if compiled and state.device.type == "cpu" else Eager
        is_usual = loop_type is SingleStep and state.plan.options.runs == 1 and state.plan.layout.compiled
        state.players[key] = (OneRun if is_usual and not masked else TransitionBuffer)(state, masked, loop_type)
    return state.players[key]


class OneRun(TransitionBuffer):
    """Checks plain numbers without NumPy. Anything else, and whatever is wrong, goes the general way."""

    def refresh(self) -> None:
        super().refresh()
        told = self.told
        self.actions = self.space.n_actions
        self.sign = self.space.sign
        self.shape = None if self.space.bounds is None else self.space.bounds.shape[1:]
        self.admissible = self.space.admissible.ravel().data
        self.has_an_action = self.space.admissible.any(1).data
        self.steps = self.state["steps_taken"].numpy().reshape(1).data
        self.action = told.action.data
        self.reward = told.reward.data
        self.terminated = told.terminated.data
        self.truncated = told.truncated.data
        self.learns = told.learns.data

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        if self.version != self.state.version or self._wrote(state, self.told.here) is None:
            return super().act(state, mask)
        self.learns[0] = False
        done = self.steps[0]
        self.loop(done, done + 1)
        return torch.from_numpy(self.told.action.copy())

    def update(self, observed: Observed) -> None:
        state = self.state
        if self.version != state.version or not self._wrote_transition(observed):
            return super().update(observed)
        self.learns[0] = True
        done = self.steps[0]
        self.loop(done, done + 1)
        if done + 1 < state.idle_until:
            self.steps[0] = done + 1
        else:
            state.count_steps(done + 1)

    def _wrote_transition(self, observed: Observed) -> bool:
        state, action, reward, next_state, terminated, truncated, _, next_action, real = observed
        if not (next_action is None and real is True and type(terminated) in FLAGS and type(truncated) in FLAGS):
            return False
        try:
            action = operator.index(action)
        except TypeError:
            return False
        if not (isinstance(reward, float | int | np.floating | np.integer) and math.isfinite(reward)):
            return False
        here = self._wrote(state, self.told.here)
        if here is None or self._wrote(next_state, self.told.there) is None or not 0 <= action < self.actions:
            return False
        if self.shape is None and not self.admissible[here * self.actions + action]:
            return False
        self.action[0] = action
        self.reward[0] = self.sign * float(reward)
        self.terminated[0] = terminated
        self.truncated[0] = truncated
        if abs(reward) > self.state.largest_reward:
            self.state.note_reward(abs(float(reward)))
        return True

    def _wrote(self, observation: ArrayLike, seen: Observations) -> int | None:
        """The state's index, or 0 for a point; None if it is not plainly right."""
        if self.shape is None:
            if not (isinstance(observation, int | np.integer) and 0 <= observation < len(self.has_an_action)):
                return None
            seen.position[0] = observation
            return int(observation) if self.has_an_action[observation] else None
        point = (
            np.asarray(observation) if isinstance(observation, tuple | list) and _is_flat(observation) else observation
        )
        if not (isinstance(point, np.ndarray) and point.shape == self.shape and point.dtype.kind in "fiu"):
            return None
        seen.point[0] = point.ravel()
        return 0 if math.isfinite(sum(seen.point[0].tolist())) else None


def _is_flat(numbers: tuple[object, ...] | list[object]) -> bool:
    return all(isinstance(number, float | int) for number in numbers)
