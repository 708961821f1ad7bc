"""A log of transitions."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numpy.typing import NDArray

from torchq.errors import InputError
from torchq.mdp import chains
from torchq.mdp.columns import Columns, checked_columns, payments
from torchq.mdp.space import Space


class Log:
    """1-D columns with one entry per transition, and either `reward` or `cost`.

    Integer states and actions are indices; anything else is a label. Rows need not follow each other.
    A row is unusable if it leads, without terminating, to a state whose future the log never shows.
    """

    def __init__(
        self,
        state: Any,
        action: Any,
        reward: Any = None,
        next_state: Any = None,
        terminated: Any = None,
        *,
        cost: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
    ) -> None:
        self.minimize = cost is not None
        self.columns = checked_columns(state, action, next_state, payments(reward, cost), terminated, states, actions)
        self.states: Any = self.columns.states
        self.actions: Any = self.columns.actions

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        **options: Any,
    ) -> "Log":
        """From a CSV or Parquet table. Options: `columns={"state": "their name"}`, `decimal` and `encoding`.

        `states` and `actions` fix the order of the labels, so that several logs can train one agent.
        """
        from torchq.files.tables import open_table
        from torchq.mdp.files import read_transitions

        with open_table(path, ("state", "action", "next_state"), ("reward", "cost", "terminated"), **options) as table:
            arguments = read_transitions(table)
        for name, labels, columns in ("states", states, ("state", "next_state")), ("actions", actions, ("action",)):
            if labels is not None:
                places = {str(label): k for k, label in enumerate(labels)}
                if missing := [label for label in arguments[name] if str(label) not in places]:
                    raise InputError(f"{path} has the label {missing[0]!r}, which is not among the {name} given")
                recode = np.array([places[str(label)] for label in arguments[name]])
                arguments |= {column: recode[arguments[column]] for column in columns} | {name: labels}
        return cls(reward=arguments.pop("rewards", None), cost=arguments.pop("costs", None), **arguments)

    def __len__(self) -> int:
        return len(self.columns.state)

    def __repr__(self) -> str:
        return f"Log({len(self):,} rows, {len(self.states):,} states, {len(self.actions):,} actions)"

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        """[S]: the states that the log enters, but from which it shows no way on to a return or an end."""
        size, (state, _, next_state, _, terminated, *_) = len(self.states), self.columns
        left = np.bincount(state, minlength=size) > 0
        if (left[next_state] | terminated).all():
            return np.zeros(size, bool)
        landing = np.where(terminated, size, next_state)
        backwards = scipy.sparse.csr_array((np.ones(len(self)), (landing, state)), (size + 1, size + 1))
        label = scipy.sparse.csgraph.connected_components(backwards, connection="strong")[1]
        lasting = (np.bincount(label)[label] > 1) | (backwards.diagonal() > 0) | (np.arange(size + 1) == size)
        return (~chains.reachable(backwards, lasting) & (np.append(left, False) | (np.diff(backwards.indptr) > 0)))[:-1]

    @cached_property
    def usable(self) -> Columns:
        columns = self.columns
        if not self.unknown.any():
            return columns
        kept = columns.terminated | ~self.unknown[columns.next_state]
        if not kept.any():
            raise InputError(
                "no row of the log can be used: all lead on to states whose future it never shows, "
                f"such as {self.states[columns.next_state[-1]]}; "
                "mark the rows that end an episode as terminated"
            )
        return Columns(*(column[kept] for column in columns[:5]), self.states, self.actions)  # type: ignore[call-arg,arg-type]

    @cached_property
    def space(self) -> Space:
        """Its admissible pairs are those that the usable rows show."""
        shape = len(self.states), len(self.actions)
        return Space(
            *shape, mask=self.visits(self.usable) > 0, minimize=self.minimize, states=self.states, actions=self.actions
        )

    def visits(self, columns: Columns) -> NDArray[np.int64]:
        return np.bincount(columns.pair, minlength=len(self.states) * len(self.actions)).reshape(len(self.states), -1)
