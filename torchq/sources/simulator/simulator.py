"""`tq.Simulator`."""

import math
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from torchq import checks
from torchq.engine.worlds import NO_TIME_LIMIT, Dynamics
from torchq.errors import InputError
from torchq.hints import ArrayLike, Flags, Floats, LabelsLike
from torchq.kernel import Array
from torchq.kernel.calls import prepared
from torchq.kernel.mistakes import place_and_reason
from torchq.mdp.space import Space, require_table
from torchq.protocols import Standing
from torchq.sources import lattices
from torchq.sources.copies import Copies
from torchq.sources.interactive import Interactive
from torchq.sources.simulator import comparing
from torchq.sources.simulator.compiling import NotPlainError, Translation, built_in_name, dynamics
from torchq.sources.simulator.copies import CompiledCopies, InterpretedCopies
from torchq.sources.simulator.functions import Allowed, Functions, Start, Step

MAX_COORDINATES = 256


class Simulator(Interactive):
    """A plain Python function as a source. It is compiled into the fused loops, or else run as Python with a warning.

    >>> import torchq as tq
    >>> def step(stock, order, rng):
    ...     sold = min(stock + order, rng.poisson(1.5))
    ...     return stock + order - sold, 5.0 * sold - 2.0 * order - stock, False
    >>> shop = tq.Simulator(step, states=6, actions=4, start=0, allowed=lambda stock, order: stock + order <= 5)
    >>> agent = tq.EmpiricalQ(shop, gamma=0.999)
    >>> history = tq.train(agent, shop, steps=100_000)
    >>> agent.policy()[0].tolist()
    [2, 1, 0, 0, 0, 0]

    Args:
        step: `step(state, action, rng)` returns the next state, the reward, and whether the episode has terminated.
            `rng` has `random`, `uniform`, `integers`, `normal`, `exponential`, `poisson` and `binomial`.
        states: their count, or a tuple of counts for a tuple of whole numbers, which are numbered in row-major order.
        bounds: in place of `states`, a (low, high) for each entry of a tuple of floats. Where one is infinite, the
            features' range is guessed from random play.
        actions: their count, or their labels. `step` gets the index.
        start: the first state of each episode, or a function of `rng` that draws it.
        allowed: `allowed(state, action)`, if some actions cannot be taken in some states.
        minimize: whether `step` returns costs.
        time_limit: the steps after which an episode is cut, which is no termination.
    """

    kind = "the simulator"

    def __init__(
        self,
        step: Step,
        *,
        actions: int | LabelsLike,
        start: Start,
        states: int | Sequence[int] | None = None,
        bounds: ArrayLike | Sequence[ArrayLike] | None = None,
        allowed: Allowed | None = None,
        minimize: bool = False,
        time_limit: int | None = None,
    ) -> None:
        for name, function in ("step", step), ("allowed", allowed or step):
            if not callable(function):
                raise InputError(f"{name} must be a function; got {checks.type_name(function)}")
        labels = actions if isinstance(actions, Collection) and getattr(actions, "ndim", None) != 0 else None
        count = checks.whole("actions", actions if labels is None else len(labels))
        self.functions = Functions(step, start, allowed, count, *_limits(states, bounds))
        self.time_limit = None if time_limit is None else checks.whole("time_limit", time_limit)
        self.masked = allowed is not None and states is None
        self.why_interpreted: str | None = None
        described: dict[str, Any] = {"actions": labels, "minimize": bool(checks.flags("minimize", minimize, ()))}
        if states is None:
            self.space = Space(None, count, bounds=lattices.closed(self._limits, self._wander), **described)
        else:
            self.space = lattices.space(self._ranges, count, **described)
        self._wander(1)  # a mistake that shows at once is best reported by Python
        self._dynamics = self._compiled()
        if allowed and states is not None:
            self.space = lattices.space(self._ranges, count, mask=self._mask(), **described)

    @property
    def compiled(self) -> bool:
        """Whether it runs inside the fused loops. If not, `why_interpreted` names the line that is in the way."""
        return self._dynamics is not None

    def __repr__(self) -> str:
        how = "compiled" if self.compiled else "run as Python"
        return f"Simulator({self.space.n_states or 'continuous'} states, {self.space.n_actions} actions, {how})"

    # As an `Interactive` source.

    def calls_python(self) -> bool:
        return not self.compiled

    def can_sweep(self) -> bool:
        return self.space.finite

    def notes(self) -> list[str]:
        return [self.why_interpreted] if self.why_interpreted else []

    def copies(self, standing: Standing) -> Copies:
        return self._copies(standing, self._dynamics)

    @property
    def _limits(self) -> Floats:
        return np.array([self.functions.low, self.functions.high])

    @property
    def _time_limit(self) -> int:
        return self.time_limit or NO_TIME_LIMIT

    @property
    def _ranges(self) -> list[range]:
        return [range(int(high) + 1) for high in self.functions.high]

    def _copies(self, standing: Standing, compiled: Dynamics | None) -> Copies:
        if compiled is None:
            return InterpretedCopies(self.functions, self.space, standing, self._time_limit)
        return CompiledCopies(self.functions, compiled, self.space, standing, self._time_limit)

    def _compiled(self) -> Dynamics | None:
        """torchq's own are known to compile, so they wait for their first use."""
        translation = Translation()
        name = built_in_name(self.functions)
        if name:
            return dynamics(self.functions, translation, name)
        try:
            compiled = dynamics(self.functions, translation)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                standing = Standing.own(self.space, 1)
                copies = CompiledCopies(self.functions, compiled, self.space, standing, self._time_limit)
                fault = comparing.difference(copies, self.space)
                if self.functions.allowed and self.space.finite:
                    self._mask(compiled, states=0)
            if not fault:
                return compiled
        except NotPlainError as error:
            fault = str(error)
        except Exception as error:  # Numba can fail in any way
            fault = place_and_reason(translation.files, str(error.__cause__ or error)) or f": {error!r:.200}"
        self.why_interpreted = f"The simulator runs as Python, far more slowly, since it cannot be compiled{fault}."
        warnings.warn(self.why_interpreted, stacklevel=3)
        return None

    def _mask(self, compiled: Dynamics | None = None, states: int | None = None) -> Flags:
        """[S,A], from `allowed`. If that fails when compiled, Python finds the place."""
        functions = self.functions
        mask = np.zeros((self.space.n_states if states is None else states, functions.actions), bool)
        compiled = compiled or self._dynamics
        if compiled:
            world = self._copies(Standing.own(self.space, 1), compiled).world
            try:
                prepared(_fill_mask, world, mask)()
                return mask
            except ArithmeticError, LookupError, ValueError, AssertionError:
                pass
        return np.array([functions.mask(functions.at(state)) for state in range(len(mask))])

    def _wander(self, steps: int = lattices.WANDERING_STEPS) -> Floats:
        """The states of some random play, in Python."""
        functions = self.functions
        rng = np.random.default_rng(0)
        seen = [functions.first_state(rng)]
        for time in range(1, steps + 1):
            action = int(rng.choice(np.flatnonzero(functions.mask(seen[-1]))))
            state = functions.outcome(seen[-1], action, rng)[0]
            is_cut = time % self._time_limit == 0
            seen.append(functions.first_state(rng) if state is None or is_cut else state)
        return np.array(seen)


def _fill_mask(world: Array, mask: Array) -> None:
    for state in range(len(mask)):
        world.seen.position[0] = state
        for action in range(mask.shape[1]):
            mask[state, action] = bool(world.dynamics.allows(world.state(0), action))


def _limits(
    states: int | Sequence[int] | None, bounds: object
) -> tuple[tuple[float, ...], tuple[float, ...], bool, bool]:
    """The lowest and the highest state, whether the states are finite, and whether they are tuples."""
    if (states is None) == (bounds is None):
        raise InputError("give either states, as a count or a tuple of counts, or bounds=[(low, high), ...]")
    if states is not None:
        is_a_tuple = isinstance(states, tuple | list)
        counts = [checks.whole("states", count) for count in (states if isinstance(states, tuple | list) else [states])]
        checks.whole("the number of a state's entries", len(counts), high=MAX_COORDINATES)
        require_table(math.prod(counts), 1)
        return (0,) * len(counts), tuple(count - 1 for count in counts), True, is_a_tuple
    limits = checks.array("bounds", bounds).astype(float)
    if limits.ndim != 2 or limits.shape[1] != 2 or not (limits[:, 0] < limits[:, 1]).all():
        raise InputError(f"bounds must be [(low, high), ...], with low < high, for each entry of a state; got {bounds}")
    checks.whole("the number of a state's entries", len(limits), high=MAX_COORDINATES)
    return tuple(limits[:, 0].tolist()), tuple(limits[:, 1].tolist()), False, True
