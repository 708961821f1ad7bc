"""The mean ODE, (53), (55), (72) and (73): the path that a learner follows when its noise is averaged away."""

from collections.abc import Callable

import numpy as np
import scipy.integrate

from torchq.errors import ConvergenceError
from torchq.theory.limit import Floats, Limit


def mean_errors(limit: Limit, start: Floats, times: Floats, gain: Callable[[float], Floats]) -> Floats:
    """[times, cells]: the error that solves error' = gain(t) @ E[psi * td] from the values `start` at time 0.

    Pairs are visited at their long-run rates throughout.
    """
    setting, agent, mdp = limit.setting, limit.setting.agent, limit.setting.mdp
    psi, weighted = setting.features, setting.features.T * setting.rates
    centred = limit.table - limit.cells[setting.learned].mean()

    def scores(error: Floats) -> Floats:
        return centred + error[:-1].reshape(mdp.shape)

    def ahead(error: Floats) -> Floats:
        table = scores(error)
        following = (
            (agent.exploring_policy(table) * np.where(mdp.admissible, table, 0)).sum(1)
            if agent.on_policy
            else table.max(1)
        )
        return np.append(np.where(mdp.active, following, 0), error[-1])

    at_limit = ahead(np.zeros(len(psi)))

    def velocity(time: float, weights: Floats) -> Floats:
        error = psi @ weights
        return gain(time) @ (
            weighted
            @ (agent.gamma * (setting.moves @ (ahead(error) - at_limit)) - agent.delta * setting.mu @ error - error)
        )

    def jacobian(time: float, weights: Floats) -> Floats:
        return gain(time) @ setting.following(scores(psi @ weights), keep_rates=True).equations()[0]

    first = np.linalg.lstsq(psi[setting.learned], (start - limit.cells)[setting.learned])[0]
    if not times.max() or not first.any():
        return np.tile(psi @ first, (len(times), 1))
    path = scipy.integrate.solve_ivp(
        velocity,
        (0, times.max()),
        first,
        "LSODA",
        dense_output=True,
        jac=jacobian,
        rtol=1e-7,
        atol=1e-10 * np.abs(first).max(),
    )
    if not path.success:
        raise ConvergenceError(f"the mean ODE could not be followed: {path.message}")
    return (psi @ path.sol(times)).T
