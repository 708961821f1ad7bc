"""What the user asks of an agent, and how each algorithm's options are read."""

import copy
import dataclasses
from typing import Any, ClassVar, Literal, Self

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike, ByState, Floats
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.rules.averaging import Averaging
from torchq.rules.exploration import Exploration, Uniform
from torchq.rules.gains import Gain, Preconditioner
from torchq.rules.steps import Schedule
from torchq.runtime.tuning import Tuning
from torchq.values.features import Features
from torchq.values.layout import Layout

AUTO_MATRIX = 512  # features, up to which the covariance gain is the default


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The options that every algorithm takes, checked once and frozen. `agent.options` holds them.

    Attributes:
        gamma: the discount, from 0 to 1.
        runs: how many independent learners advance together.
        gain: g in the step g/(n + g): a number, "paper", or "auto", which each run tunes from its own samples.
        step: a schedule from `tq.steps` (or a number, for a constant step), in place of `gain`.
        clock: whether n counts the "pair"'s visits, or is "global". With "tile" it is the mean of the tiles' visits.
        delta, mu: a relative rule subtracts delta * <mu, H>. delta is 1 by default for those. mu is "uniform",
            "empirical", a (state, action) pair or an [S,A] law. By default it is uniform (with features, empirical)
            until a run first terminates, and from then on the end state.
        exploration: one of `tq.exploration`. For an off-policy rule on a table the default is `UniformUntilLopsided`.
        init: a number, "random" (from -1 to 1), a (low, high) range, or an [S,A] table.
        features: [S,A,k], one of `tq.bases`, or a callable from a batch of observations to [batch,A,k] or [batch,k].
            On a continuous space the default is `MixedTiles`, and docs/simulators.md has the other defaults there.
        matrix_gain: "none", "covariance", a [k,k] matrix, or "auto", which follows the clock.
        averaging: True or `tq.Averaging(burn_in)` reports the mean of the iterates, and False the last one. By default
            `gain="auto"` goes with a mean that leans to the late iterates.
        seed, first_run: run i uses the random stream (seed, first_run + i), until `train` is given another seed.
        paired: whether each entry of the sequences counts its runs from 0 again, so that all use the same streams.

    `gain`, `step`, `delta`, `exploration` and an algorithm's own numbers, such as `lam`, may be sequences. Each entry
    then goes to an equal share of the runs, in order. `tq.grid` makes every combination.
    """

    gamma: float
    runs: int = 1
    gain: float | str = "auto"
    step: Schedule | float | Tuning | None = None
    clock: str | None = None
    delta: float = 0.0
    mu: ByState | None = None
    exploration: Exploration = dataclasses.field(default_factory=Uniform)
    init: ByState = 0.0
    features: Features | None = None
    matrix_gain: ArrayLike | None = "auto"
    averaging: Averaging | Literal[False] | None = None
    seed: int = 0
    first_run: int = 0
    paired: bool = False

    # Those that may be assigned on an agent after it is made.
    adjustable: ClassVar[tuple[str, ...]] = ("exploration",)
    # Those that may be left to torchq. A checkpoint keeps what it chose, and for `remade` also what was asked.
    automatic: ClassVar[tuple[str, ...]] = ("gain", "step", "exploration", "clock")
    # Those that may be sequences, besides any that is declared a float.
    per_run: ClassVar[tuple[str, ...]] = ("gain", "step", "exploration")

    def unchecked(self, **changes: object) -> Self:
        """A copy with changes that need no check, or are sequences."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def arguments(self) -> dict[str, Any]:
        """The options as a constructor's keywords."""
        return dict(vars(self))

    def initial_values(self, space: Space) -> Floats:
        """`init` as a number, a (low, high) range or an [S,A] table, in the user's sign."""
        init = self.init
        if isinstance(init, str):
            checks.choice("init, if it is not a number, a range or a table,", init, ["random"])
            init = -1, 1
        given = checks.array("init", init)
        given = checks.reals("init", np.where(space.admissible, given, 0) if given.shape == space.shape else given)
        if given.shape not in ((), space.shape) and (given.shape != (2,) or given[0] > given[1]):
            raise InputError(
                f'init must be a number, "random", (low, high) or a table of shape {list(space.shape)}; got {init!r}'
            )
        return given

    # An algorithm with options of its own adds them in a subclass, and may redefine the methods below.

    def sampled(self, space: Space) -> Space:
        """What the rule really learns on, given the user's space or model. TD's, for one, has a single action."""
        return space.with_free_loops_ended() if self.gamma == 1 and isinstance(space, MDP) else space

    def preconditioner(self, layout: Layout) -> Preconditioner:
        """The kind of gain that `clock` and `matrix_gain` ask for."""
        if not isinstance(self.matrix_gain, str | None):
            return Preconditioner.GIVEN
        name = "matrix_gain, if it is not a matrix,"
        asked = checks.choice(name, self.matrix_gain or "none", ("auto", "none", "covariance"))
        if asked == "covariance":
            return Preconditioner.COVARIANCE
        if self.clock == "global":
            return Preconditioner.NONE
        if self.clock == "tile":
            return Preconditioner.TILE
        if layout.tabular:
            return Preconditioner.PAIR
        if asked == "none" and self.clock == "pair":
            raise InputError(
                'with features the per-pair clock is matrix_gain="covariance", so it cannot go with matrix_gain="none"'
            )
        if asked == "auto" and (self.clock == "pair" or layout.size <= AUTO_MATRIX):
            return Preconditioner.COVARIANCE
        return Preconditioner.NONE

    def needs_a_matrix(self) -> bool:
        """Whether the gain is a matrix whatever the features, which must then be few."""
        return not isinstance(self.matrix_gain, str | None) or self.matrix_gain == "covariance" or self.clock == "pair"

    def own_step(self) -> Schedule | None:
        """The step for `gain="auto"` and `gain="paper"`, if the algorithm has one that needs no tuning."""
        return None

    def adjusted_step(self, usual: Tuning) -> Tuning:
        """The algorithm's step, given the one that was tuned for plain Q-learning."""
        return usual

    def with_own_choices(self, layout: Layout, tuning: Tuning) -> Self:
        """The options, with a choice for each of the algorithm's own that is "auto" or None. The plan keeps these."""
        return self

    def own_gain(self, layout: Layout, schedule: Schedule, lanes: int) -> Gain | None:
        """The rule's gain, if it is none of those that `clock` and `matrix_gain` pick."""
        return None

    def counts_outcomes(self) -> bool:
        """Whether the rule only counts outcomes, which are solved when its values are needed."""
        return False

    def trace_decay(self) -> float:
        """The lambda of the algorithm's eligibility trace."""
        return 0.0

    def followed_policy(self) -> Floats | None:
        """For an algorithm that evaluates a policy, its [S,A] probabilities; empty for the uniform one."""
        return None

    def table_count(self) -> int | None:
        """How many tables each run has, if the options say that in place of the traits."""
        return None

    def reported_table(self) -> int | None:
        """Which of a run's tables the read-outs give; None for their mean."""
        return None
