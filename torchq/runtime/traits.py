"""What an algorithm declares about itself, and the check of a constructor's arguments against that."""

import dataclasses
from typing import Any, Self

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.mdp import labels
from torchq.mdp.space import Space
from torchq.rules.averaging import Averaging
from torchq.rules.exploration import Exploration, LeastVisited, Optimistic, UniformUntilLopsided
from torchq.runtime.continuous import with_continuous_defaults
from torchq.runtime.options import Options
from torchq.runtime.tuning import Tuning

MAX_RUNS = 2**31
MAY_BE_UNSUPPORTED = "features", "delta", "matrix_gain", "clock", "gain", "sync"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """What an algorithm declares about itself, as its class's `traits`.

    Whatever is left out, but for the name, is inherited from the parent class.

    Attributes:
        name: as in `algo=...`, and of the algorithm's file in conf/algo.
        options: the subclass of `Options` that has the algorithm's own.
        delta, exploration: the defaults of those options.
        unsupported: which it refuses, of "features", "delta", "matrix_gain", "clock", "gain" (with `step` and
            `averaging`) and "sync".
        averages: whether `gain="auto"` goes with a mean of the iterates.
        tables: how many each run has.
        on_policy: whether it learns the values of its exploration, and not the optimal ones.
        samples_next_action: whether the update draws the action that is taken next, as SARSA's does.
        linearised: whether `theory.Recursion` describes the whole rule near its limit.
        differentiated: whether the theory finds that out by autograd instead, as it tries to for a user's rule.
    """

    name: str = ""
    options: type[Options] = Options
    delta: float = 0.0
    exploration: Exploration = dataclasses.field(default_factory=UniformUntilLopsided)
    unsupported: tuple[str, ...] = ()
    averages: bool = True
    tables: int = 1
    on_policy: bool = False
    samples_next_action: bool = False
    linearised: bool = False
    differentiated: bool = False

    def __new__(cls, **given: object) -> Self:
        traits = super().__new__(cls)
        vars(traits)["_given"] = given
        return traits

    def __set_name__(self, owner: type, name: str) -> None:
        """Python calls this when the class that holds the traits is made."""
        inherited = next((vars(base)[name] for base in owner.__mro__[1:] if name in vars(base)), self)
        if "options" in vars(self)["_given"] and not issubclass(self.options, inherited.options):
            raise InputError(f"{self.options.__name__} must be a subclass of {inherited.options.__name__}")
        setattr(owner, name, dataclasses.replace(inherited, **{"name": ""} | vars(self)["_given"]))

    def __post_init__(self) -> None:
        for name in self.unsupported:
            checks.choice("each name in unsupported", name, MAY_BE_UNSUPPORTED)


def checked_options(
    algorithm: str, traits: Traits, space: Space, given: dict[str, Any], in_a_grid: bool = False
) -> Options:
    """The options from a constructor's arguments. Labels are matched with the space's, and arrays are copied."""
    unknown = given.keys() - {field.name for field in dataclasses.fields(traits.options)}
    if unknown:
        raise TypeError(f"{algorithm} got an unexpected keyword argument {min(unknown)!r}")
    asked = dataclasses.replace(traits.options(**given), gamma=checks.discount(given["gamma"]))
    space = asked.sampled(space)
    delta = traits.delta if given.get("delta") is None else checks.number("delta", asked.delta, 0)
    exploration = traits.exploration if given.get("exploration") is None else asked.exploration
    averaging = Averaging() if given.get("averaging") is True else asked.averaging
    if not isinstance(exploration, Exploration):
        raise InputError(f"exploration must be one of tq.exploration; got {exploration!r}")
    if isinstance(exploration, LeastVisited | Optimistic) and (traits.on_policy or not space.finite):
        reason = "learns the values of its exploring policy" if traits.on_policy else "has continuous observations"
        raise InputError(f"{algorithm} {reason}, so it cannot explore by {type(exploration).__name__}")
    if not (isinstance(averaging, Averaging | None) or averaging is False):
        raise InputError(f"averaging must be True, False or tq.Averaging(...); got {averaging!r}")
    if asked.mu is not None and not delta and not in_a_grid:
        raise InputError("mu has no effect unless the rule is relative; give delta too, or use a relative algorithm")
    options = dataclasses.replace(
        asked,
        runs=checks.whole("runs", asked.runs, high=MAX_RUNS),
        clock=None if asked.clock is None else checks.choice("clock", asked.clock, ("pair", "global", "tile")),
        delta=delta,
        mu=_owned("mu", space.aligned("mu", asked.mu, 0)),
        exploration=exploration.copy_for(space),
        init=_owned("init", space.aligned("init", asked.init)),
        features=_owned("features", labels.aligned("features", asked.features, space.states)),
        matrix_gain=_owned("matrix_gain", asked.matrix_gain),
        averaging=averaging,
        seed=checks.seed(asked.seed),
        first_run=checks.whole("first_run", asked.first_run, 0),
        paired=bool(checks.flags("paired", asked.paired, ())),
    )
    _refuse_unsupported(algorithm, traits, options)
    if space.finite or "features" in traits.unsupported:
        return options
    return with_continuous_defaults(options, space, {name for name, value in given.items() if value is not None})


def _refuse_unsupported(algorithm: str, traits: Traits, options: Options) -> None:
    used = {
        "features": options.features is not None,
        "delta": options.delta > 0,
        "clock": options.clock in ("global", "tile"),
        "gain": options.gain != "auto" or not isinstance(options.step, Tuning | None) or bool(options.averaging),
        "matrix_gain": not isinstance(options.matrix_gain, str | None) or options.matrix_gain == "covariance",
    }
    for name in traits.unsupported:
        if used.get(name):
            others = ", step or averaging" if name == "gain" else ""
            raise InputError(f"{algorithm} does not take the option {name}{others}")


def _owned(name: str, option: Any) -> Any:
    """An option that the caller's later edits cannot reach. An array comes as a NumPy copy, from any device."""
    if isinstance(option, torch.Tensor | np.ndarray | list):
        return checks.array(name, option).copy()
    return option
