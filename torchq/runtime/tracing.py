"""The options of the algorithms that have an eligibility trace, and the trace that those ask for."""

from dataclasses import dataclass, replace
from typing import Self

import torch

from torchq import checks
from torchq.errors import InputError
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import InverseRoot
from torchq.rules.traces import PRUNED_EVERY, Columns, DenseTrace, SparseTrace, Trace, lifetime
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan
from torchq.runtime.tuning import Tuning
from torchq.values.layout import Layout

LONGEST_TRACE = 100  # steps; the step size shrinks no further for a longer one
DENSE_BOLDNESS = 3  # on a continuous space, where a trace seldom adds up the longest features for long
ENTRY_COST = 4  # of a listed entry, in weights of a whole vector
# The share of its size at which an entry is dropped.
TABLE_CUTOFF = 1e-10
TILE_CUTOFF = 0.02  # with the default step; tiles are far rougher than that


@dataclass(frozen=True, kw_only=True, eq=False)
class TraceOptions(Options):
    """Adds `lam`, and `replacing`: whether a visit sets its entries of the trace, as by default it does for tiles."""

    lam: float = 0.9
    replacing: bool | None = None

    automatic = (*Options.automatic, "replacing")

    def __post_init__(self) -> None:
        vars(self)["lam"] = checks.number("lam", self.lam, 0, 1)

    def trace_decay(self) -> float:
        return self.lam

    def preconditioner(self, layout: Layout) -> Preconditioner:
        usual = super().preconditioner(layout)
        return Preconditioner.NONE if usual is Preconditioner.COVARIANCE else usual

    def adjusted_step(self, usual: Tuning) -> Tuning:
        """The step with no trace, divided by the length of one that adds up."""
        if self._replaces():
            return usual
        factor = max(1 - self.gamma * self.lam, 1 / LONGEST_TRACE)
        if isinstance(usual.trajectory, InverseRoot) and self.clock != "tile":
            factor = min(DENSE_BOLDNESS * factor, 1)
        return Tuning.both(usual.trajectory.scaled(factor), usual.source)

    def with_own_choices(self, layout: Layout, tuning: Tuning) -> Self:
        if self._replaces() and not layout.active:
            raise InputError("replacing traces need a table, or tiles on a continuous space")
        return replace(self, replacing=self._replaces())

    def _replaces(self) -> bool:
        return self.clock == "tile" if self.replacing is None else bool(checks.flags("replacing", self.replacing, ()))


def trace_for(plan: Plan[Options]) -> Trace:
    """The trace at the start, as views that take no memory yet."""
    options = plan.options
    assert isinstance(options, TraceOptions)
    layout = plan.layout
    decay = options.gamma * options.lam
    cutoff = TILE_CUTOFF if plan.preconditioner is Preconditioner.TILE else TABLE_CUTOFF
    longest = lifetime(options.gamma * plan.largest_lam, cutoff)
    capacity = 1 + min(layout.width, layout.active * (longest + PRUNED_EVERY))
    is_a_small_table = layout.tabular and layout.width <= ENTRY_COST * capacity and not options.replacing
    if is_a_small_table or not layout.active:
        return DenseTrace(decay, plan.zeros(layout.width))
    return SparseTrace(
        decay=decay,
        columns=plan.zeros(capacity, dtype=torch.int32),
        sizes=plan.zeros(capacity),
        visited=plan.zeros(capacity, dtype=torch.long),
        alive=plan.zeros(dtype=torch.long),
        visits=plan.zeros(dtype=torch.long),
        places=plan.zeros(layout.width, dtype=torch.int32),
        single=Columns(),
        lifetime=lifetime(decay, cutoff),
        replacing=bool(options.replacing),
    )
