"""The mean ODE, (53), (55), (72) and (73): the path that a learner follows when its noise is averaged away."""

import math
from collections.abc import Callable

import numpy as np
import scipy.integrate
import torch

from torchq.errors import ConvergenceError
from torchq.hints import Floats
from torchq.rules.gains import Preconditioner
from torchq.theory.limit import Limit
from torchq.theory.linearisation import preconditioning

RELATIVE_TOLERANCE = 1e-7
ABSOLUTE_TOLERANCE = 1e-10  # of the largest initial error
MEAN_POINTS = 60  # at which the path is read, for a mean that leans to the late iterates
EARLIEST_SHARE = 0.01
HALF_STEP = 0.55  # the integral of 1/(t + 0.55) from 0 to n is close to the sum of 1/k


def errors_by_time(limit: Limit, slope: Floats, start: Floats, times: Floats) -> Floats:
    """[times, cells]: the errors from the values `start`, where time is the sum of the steps."""
    gain = preconditioning(limit.dynamics, slope, 1.0)
    return _errors(limit, start, times, lambda _: gain)


def reported_errors(limit: Limit, slope: Floats, start: Floats, steps: Floats) -> Floats:
    """`errors_by_steps`, or those of the mean of the iterates if that is what is reported."""
    power = limit.dynamics.recursion.averaging_power
    if not power:
        return errors_by_steps(limit, slope, start, steps)
    edges = np.geomspace(EARLIEST_SHARE, 1, MEAN_POINTS + 1)  # as shares of the steps
    earlier = np.outer(steps, np.sqrt(edges[:-1] * edges[1:]))
    errors = errors_by_steps(limit, slope, start, earlier.ravel()).reshape(*earlier.shape, -1)
    return np.einsum("k,skc->sc", np.diff(edges**power), errors)


def errors_by_steps(limit: Limit, slope: Floats, start: Floats, steps: Floats) -> Floats:
    """[steps, cells]: the errors under the recursion's own step sizes. The ODE runs in log(1 + steps)."""
    dynamics = limit.dynamics
    recursion = dynamics.recursion
    clock_rates = np.ones(1)
    if recursion.preconditioner is Preconditioner.PAIR:
        clock_rates = (dynamics.rates @ dynamics.features / recursion.tables)[:, None]
    fixed = preconditioning(dynamics, slope, 0.0)

    def gain(log_time: float) -> Floats:
        n = torch.tensor(math.expm1(log_time) * clock_rates + HALF_STEP)
        return math.exp(log_time) * np.asarray(recursion.schedule.size(n)) * fixed

    return _errors(limit, start, np.log1p(steps), gain)


def _errors(limit: Limit, start: Floats, times: Floats, gain: Callable[[float], Floats]) -> Floats:
    """Solves error' = gain(t) @ E[psi * td]. Pairs are visited at their long-run rates throughout."""
    dynamics = limit.dynamics
    recursion = dynamics.recursion
    mdp = dynamics.mdp
    psi = dynamics.features
    weighted = psi.T * dynamics.rates
    centred = limit.table - limit.cells[dynamics.learned].mean()

    def scores(error: Floats) -> Floats:
        return centred + error[:-1].reshape(mdp.shape)

    def next_values(error: Floats) -> Floats:
        table = scores(error)
        if recursion.on_policy:
            values = (recursion.exploring_policy(table) * np.where(mdp.admissible, table, 0)).sum(1)
        else:
            values = table.max(1)
        return np.append(np.where(mdp.active, values, 0), error[-1])

    at_limit = next_values(np.zeros(len(psi)))

    def velocity(time: float, weights: Floats) -> Floats:
        error = psi @ weights
        if recursion.update:
            cells = limit.cells + error
            return gain(time) @ (weighted @ recursion.update.at(cells, float(dynamics.baseline @ cells)).mean)
        ahead = recursion.gamma * (dynamics.moves @ (next_values(error) - at_limit))
        return gain(time) @ (weighted @ (ahead - recursion.delta * dynamics.mu @ error - error))

    def jacobian(time: float, weights: Floats) -> Floats:
        error = psi @ weights
        there = dynamics.at(limit.table + error[:-1].reshape(mdp.shape), limit.end + error[-1], keep_rates=True)
        return gain(time) @ there.mean_update()[0]

    first = np.linalg.lstsq(psi[dynamics.learned], (start - limit.cells)[dynamics.learned])[0]
    if not times.max() or not first.any():
        return np.tile(psi @ first, (len(times), 1))
    path = scipy.integrate.solve_ivp(
        velocity,
        (0, times.max()),
        first,
        "LSODA",
        dense_output=True,
        jac=jacobian,
        rtol=RELATIVE_TOLERANCE,
        atol=ABSOLUTE_TOLERANCE * np.abs(first).max(),
    )
    if not path.success:
        raise ConvergenceError(f"the mean ODE could not be followed: {path.message}")
    return (psi @ path.sol(times)).T
