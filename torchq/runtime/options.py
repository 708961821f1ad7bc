"""What the user asks of an agent, and how each algorithm's options are read."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike, ByState, Floats
from torchq.mdp import labels
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.rules.averaging import Averaging
from torchq.rules.exploration import Exploration, Uniform
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import Schedule
from torchq.runtime.tuning import Tuning
from torchq.values.features import Features
from torchq.values.layout import Layout

MAX_RUNS = 2**31
AUTO_MATRIX = 512  # features, up to which the covariance gain is the default


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The options that every algorithm takes, checked once and frozen. `agent.options` holds them.

    Attributes:
        gamma: the discount, from 0 to 1.
        runs: how many independent learners advance together.
        gain: g in the step g/(n + g): a number, "paper", or "auto".
        step: a schedule from `tq.steps` (or a number, for a constant step), in place of `gain`.
        clock: whether n counts the "pair"'s visits, or is "global".
        delta, mu: a relative rule subtracts delta * <mu, H>. delta is 1 by default for those. mu is "uniform" (the
            default for tables), "empirical" (the default with features), a (state, action) pair or an [S,A] law.
        exploration: one of `tq.exploration`.
        init: a number, "random" (from -1 to 1), a (low, high) range, or an [S,A] table.
        features: [S,A,k], one of `tq.bases`, or a callable from a batch of observations to [batch,A,k] or [batch,k].
        matrix_gain: "none", "covariance", a [k,k] matrix, or "auto", which follows the clock.
        averaging: True or `tq.Averaging(burn_in)`, to report the mean of the iterates.
        seed, first_run: run i uses the random stream (seed, first_run + i), until `train` is given another seed.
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
    averaging: Averaging | None = None
    seed: int = 0
    first_run: int = 0

    adjustable: ClassVar[tuple[str, ...]] = ("exploration",)  # may be assigned on an agent after it is made
    settled_by_the_plan: ClassVar[tuple[str, ...]] = ("gain", "step")  # and so stored both as asked and as settled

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
        """The space or model that the rule samples and solves, given the user's."""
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
        if layout.tabular:
            return Preconditioner.PAIR
        if asked == "none" and self.clock == "pair":
            raise InputError(
                'with features the per-pair clock is matrix_gain="covariance", so it cannot go with matrix_gain="none"'
            )
        if asked == "auto" and (self.clock == "pair" or layout.size <= AUTO_MATRIX):
            return Preconditioner.COVARIANCE
        return Preconditioner.NONE

    def own_step(self) -> Schedule | None:
        """The step for `gain="auto"` and `gain="paper"`, if the algorithm has one that needs no tuning."""
        return None

    def adjusted(self, usual: Tuning) -> Tuning:
        """The algorithm's step, given the one that was tuned for plain Q-learning."""
        return usual

    def own_defaults(self, layout: Layout, tuning: Tuning) -> Self:
        """The options, with a value for each of the algorithm's own that was left to it."""
        return self

    def trace_decay(self) -> float:
        """The lambda of the algorithm's eligibility trace."""
        return 0.0

    def reported_table(self) -> int | None:
        """Which of a run's tables the read-outs give; None for their mean."""
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """What an algorithm declares about itself, as its class's `traits`."""

    name: str = ""  # in `algo=...`, and of its file in conf/algo
    options: type[Options] = Options
    delta: float = 0.0  # the default
    exploration: Exploration = dataclasses.field(default_factory=Uniform)  # the default
    unsupported: tuple[str, ...] = ()  # of: features, delta, matrix_gain, clock, sync
    tables: int = 1  # per run
    on_policy: bool = False  # whether it learns the values of its exploration, and not the optimal ones
    samples_next_action: bool = False  # whether the update draws the action that is taken next
    linearised: bool = False  # whether `theory.Recursion` describes the whole rule near its limit


def checked_options(algorithm: str, traits: Traits, space: Space, given: dict[str, Any]) -> Options:
    """The options from a constructor's arguments. Labels are matched with the space's, and arrays are copied."""
    unknown = given.keys() - {field.name for field in dataclasses.fields(traits.options)}
    if unknown:
        raise TypeError(f"{algorithm} got an unexpected keyword argument {min(unknown)!r}")
    asked = traits.options(**given)
    delta = traits.delta if given.get("delta") is None else checks.number("delta", asked.delta, 0)
    exploration = traits.exploration if given.get("exploration") is None else asked.exploration
    averaging = Averaging() if given.get("averaging") is True else asked.averaging or None
    if not isinstance(exploration, Exploration):
        raise InputError(f"exploration must be one of tq.exploration; got {exploration!r}")
    if not isinstance(averaging, Averaging | None):
        raise InputError(f"averaging must be True or tq.Averaging(...); got {averaging!r}")
    if asked.mu is not None and not delta:
        raise InputError("mu has no effect unless the rule is relative; give delta too, or use a relative algorithm")
    options = dataclasses.replace(
        asked,
        gamma=checks.discount(asked.gamma),
        runs=checks.whole("runs", asked.runs, high=MAX_RUNS),
        clock=None if asked.clock is None else checks.choice("clock", asked.clock, ("pair", "global")),
        delta=delta,
        mu=_owned("mu", space.aligned("mu", asked.mu, 0)),
        exploration=exploration.copy_for(space),
        init=_owned("init", space.aligned("init", asked.init)),
        features=_owned("features", labels.aligned("features", asked.features, space.states)),
        matrix_gain=_owned("matrix_gain", asked.matrix_gain),
        averaging=averaging,
        seed=checks.seed(asked.seed),
        first_run=checks.whole("first_run", asked.first_run, 0),
    )
    _refuse_unsupported(algorithm, traits, options)
    return options


def _refuse_unsupported(algorithm: str, traits: Traits, options: Options) -> None:
    used = {
        "features": options.features is not None,
        "delta": options.delta > 0,
        "clock": options.clock == "global",
        "matrix_gain": not isinstance(options.matrix_gain, str | None) or options.matrix_gain == "covariance",
    }
    for name in traits.unsupported:
        if used.get(name):
            raise InputError(f"{algorithm} does not take the option {name}")


def _owned(name: str, option: Any) -> Any:
    """An option that the caller's later edits cannot reach. An array comes as a NumPy copy, from any device."""
    if isinstance(option, torch.Tensor | np.ndarray | list):
        return checks.array(name, option).copy()
    return option
