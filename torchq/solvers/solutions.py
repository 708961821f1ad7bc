"""What `solve` returns: values and actions by index, and views of them in the model's labels."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from torchq import checks, memory
from torchq.display.frames import Table, frame
from torchq.display.planes import are_moves, grid_names
from torchq.display.policies import draw_policy
from torchq.display.schedules import draw_schedule
from torchq.display.style import plotting
from torchq.hints import Ints, Labels
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.solvers.expectations import action_values

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

BYTES_PER_ROW = 120  # of a table or a dict that holds labels


@dataclass(frozen=True, repr=False)
class Solution:
    """Optimal values in the user's sign. For a continuing model at gamma = 1 they are relative values."""

    q: torch.Tensor  # [S,A]
    v: torch.Tensor  # [S]; 0 in a state that has no action
    policy: torch.Tensor  # [S]; -1 in a state that has no action
    residual: float  # the largest violation of the Bellman equation
    average: float | None  # the best long-run average, for a continuing model at gamma = 1
    gamma: float
    model: MDP = field(compare=False)

    @property
    def states(self) -> Labels:
        """The states' labels, in the order of the rows."""
        return self.model.states

    @property
    def actions(self) -> Labels:
        """The labels of the actions that `policy` numbers."""
        return self.model.actions

    @property
    def start_value(self) -> float | None:
        """The expected value from the model's start; None where the values are only relative."""
        return float(self.model.start @ self.v) if self.average is None else None

    @cached_property
    def recommendations(self) -> dict[Hashable, Hashable | None]:
        """Each state's action by label, or None if it has none."""
        return _by_label(self.model, self.policy)

    def table(self) -> Table:
        """The columns state, action and value, without pandas."""
        return {"state": self.states, "action": self.model.action_labels(self.policy), "value": self.v}

    def to_frame(self) -> pandas.DataFrame:
        """The action and the value, indexed by state."""
        return frame(self.table(), index="state")

    def plot(self, axis: Axes | None = None) -> Axes:
        """Draws the policy as thresholds, a heat map or arrows, on the given Axes or on new ones."""
        with plotting(axis) as axis:
            model = self.model
            names = axis_names(model)
            draw_policy(axis, model.states, model.actions, self.policy, coordinates=model.coordinates, axis_names=names)
        return axis

    def __repr__(self) -> str:
        paid = _paid(self.model)
        worth = (
            f"expected {paid} {self.start_value:.6g}" if self.average is None else f"average {paid} {self.average:.6g}"
        )
        return f"Solution({_size(self.model)}, gamma={self.gamma:.15g}, {worth})"


@dataclass(frozen=True, repr=False, eq=False)
class HorizonSolution:
    """The optimal plan for T periods, in the user's sign. Row t is for the moment after t steps."""

    v: torch.Tensor  # [T+1,S]; row T has the final values
    policy: torch.Tensor  # [T,S]; -1 where a state has no action
    gamma: float
    models: list[MDP]  # for each period

    @property
    def horizon(self) -> int:
        """T, the number of periods."""
        return len(self.models)

    @property
    def states(self) -> Labels:
        """The states' labels, in the order of the columns."""
        return self.models[0].states

    @property
    def actions(self) -> Labels:
        """The labels of the actions that `policy` numbers."""
        return self.models[0].actions

    @property
    def start_value(self) -> float:
        """The expected total from the start of the first period's model."""
        return float(self.models[0].start @ self.v[0])

    @cached_property
    def recommendations(self) -> list[dict[Hashable, Hashable | None]]:
        """For each period, each state's action by label, or None if it has none."""
        self._require_memory_for_labels()
        return [_by_label(self.models[0], row) for row in self.policy]

    def q(self, period: int) -> torch.Tensor:
        """[S,A]: the value of each action in a period, if the plan is followed after it."""
        period = checks.whole("period", period, 0, self.horizon - 1)
        mdp = self.models[period]
        later = mdp.sign * self.v[period + 1].numpy()
        return torch.from_numpy(mdp.signed(action_values(mdp, self.gamma, later, mdp.admissible, -np.inf)))

    def table(self, order: Ints | None = None) -> Table:
        """The columns period, state, action and value, without pandas. `order` has the indices of the states."""
        self._require_memory_for_labels()
        order = np.arange(len(self.states)) if order is None else order
        return {
            "period": np.repeat(np.arange(self.horizon), len(order)),
            "state": [self.states[k] for k in order.tolist()] * self.horizon,
            "action": self.models[0].action_labels(self.policy[:, order].ravel()),
            "value": self.v[:-1, order].ravel(),
        }

    def to_frame(self) -> pandas.DataFrame:
        """The action and the value, indexed by period and state."""
        return frame(self.table(), index=["period", "state"])

    def plot(self, axis: Axes | None = None, *, period: int | None = None) -> Axes:
        """Draws the action by period and state, or one period's policy. States on a plane show period 0 by default."""
        period = None if period is None else checks.whole("period", period, 0, self.horizon - 1)
        model = self.models[period or 0]
        with plotting(axis) as axis:
            draw_schedule(
                axis, model.states, model.actions, self.policy.numpy(), period, model.coordinates, axis_names(model)
            )
        return axis

    def __repr__(self) -> str:
        model = self.models[0]
        worth = f"expected {_paid(model)} {self.start_value:.6g}"
        return f"HorizonSolution({self.horizon:,} periods, {_size(model)}, gamma={self.gamma:.15g}, {worth})"

    def _require_memory_for_labels(self) -> None:
        rows = self.policy.numel()
        memory.require(
            BYTES_PER_ROW * rows, f"a table of {rows:,} rows", "use a shorter horizon, or read .policy and .v"
        )


def axis_names(space: Space) -> tuple[str, str] | None:
    """For a model whose actions are moves on a grid, the names that say which way its coordinates run."""
    places = space.coordinates
    if not isinstance(space, MDP) or places is None or places.shape[1] != 2 or not are_moves(space.actions):
        return None
    outcomes = space.outcomes
    state, action = np.divmod(outcomes.pair, space.n_actions)
    shifts = np.zeros((space.n_actions, 2))
    np.add.at(shifts, action, outcomes.probability[:, None] * np.sign(places[outcomes.next_state] - places[state]))
    return grid_names(space.actions, shifts)


def _by_label(space: Space, policy: torch.Tensor) -> dict[Hashable, Hashable | None]:
    return dict(zip(space.states, space.action_labels(policy), strict=True))


def _paid(space: Space) -> str:
    return "cost" if space.minimize else "reward"


def _size(space: Space) -> str:
    return f"{space.n_states:,} states, {space.n_actions:,} actions"
