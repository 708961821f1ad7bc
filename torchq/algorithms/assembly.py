"""Makes an agent's parts from its options.

Per-run tensors come out as broadcast views, so nothing large is allocated yet.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchq import checks, memory
from torchq.algorithms.baselines import EmpiricalBaseline, FixedBaseline, NoBaseline
from torchq.algorithms.gains import CovarianceGain, GlobalGain, MatrixGain, PairGain
from torchq.errors import InputError, TooLargeError
from torchq.kernel.bits import INITIAL, branch, uniform
from torchq.mdp.space import Space

if TYPE_CHECKING:
    from torchq.algorithms.agent import Agent

MAX_MATRIX = 4096  # weights, for a gain that is updated at every sample
AUTO_MATRIX = 512  # features, up to which the covariance gain is the default


def owned(name: str, option: Any) -> Any:
    """An option that the caller's later edits cannot reach. An array comes as a NumPy copy, from any device."""
    if isinstance(option, torch.Tensor | np.ndarray | list):
        return checks.array(name, option).copy()
    return option


def preconditioner(layout: Any, clock: str | None, matrix_gain: Any) -> str:
    """Which gain the options ask for: none, pair, covariance or given."""
    if clock is not None:
        checks.choice("clock", clock, ("pair", "global"))
    if not isinstance(matrix_gain, str | None):
        return "given"
    asked = checks.choice("matrix_gain, if it is not a matrix,", matrix_gain or "none", ("auto", "none", "covariance"))
    if asked == "covariance":
        return asked
    if clock == "global":
        return "none"
    if layout.tabular:
        return "pair"
    if asked == "none" and clock == "pair":
        raise InputError(
            'with features the per-pair clock is matrix_gain="covariance", so it cannot go with matrix_gain="none"'
        )
    return "covariance" if asked == "auto" and (clock == "pair" or layout.size <= AUTO_MATRIX) else "none"


def gain(agent: "Agent", matrix: Any) -> GlobalGain:
    schedule, layout = agent.tuning.trajectory, agent.layout
    if agent.preconditioner in ("none", "pair"):
        return (
            GlobalGain(schedule)
            if agent.preconditioner == "none"
            else PairGain(schedule, agent.zeros(layout.width, dtype=torch.long))
        )
    require_matrix(layout.width)
    scratch = agent.zeros(layout.width), agent.zeros(layout.width)
    if agent.preconditioner == "covariance":
        whitener = layout.whitener()
        return CovarianceGain(
            schedule,
            agent.per_lane(whitener[: layout.end + 1] @ whitener.T / max(schedule.head_start(), 1e-8)),
            *scratch,
        )
    transposed = torch.zeros(1, layout.width, layout.width, dtype=torch.float64)
    transposed[0, layout.columns[:, None], layout.columns] = torch.tensor(
        checks.reals("matrix_gain", matrix, (layout.size,) * 2)
    ).T
    transposed[0, layout.end, layout.end] = 1
    return MatrixGain(schedule, transposed, *scratch)


def require_matrix(width: int, limit: int = MAX_MATRIX) -> None:
    if width > limit:
        raise TooLargeError(
            f"a matrix gain on {width:,} weights is past the limit of {limit:,}; use fewer features, "
            "or a rule with a scalar gain"
        )


def reference_law(space: Space, mu: Any) -> torch.Tensor | None:
    """mu as an [S,A] distribution, or None for the empirical one."""
    if (
        isinstance(mu, str)
        and checks.choice("mu, if it is not a pair or a distribution,", mu, ("uniform", "empirical")) == "empirical"
    ):
        return None
    if not space.finite:
        raise InputError('with continuous observations mu must be "empirical"')
    if isinstance(mu, str):
        return space.mask.double() / space.n_pairs
    if checks.array("mu", mu).shape == (2,):
        law: Any = np.zeros(space.shape)
        law[
            checks.indices("mu's state", mu[0], space.n_states), checks.indices("mu's action", mu[1], space.n_actions)
        ] = 1
    else:
        law = checks.distribution("mu", mu, space.shape)
    if (bad := (law > 0) & ~space.admissible).any():
        raise InputError(f"mu gives weight to {space.pair_name(int(bad.argmax()))}, which is inadmissible")
    return torch.from_numpy(law)


def baseline(agent: "Agent", weights: torch.Tensor) -> NoBaseline:
    if not agent.delta:
        return NoBaseline()
    if agent.mu is None:
        return EmpiricalBaseline(agent.delta, agent.zeros(), agent.zeros(), agent.zeros(agent.layout.width))
    gradient = agent.delta * agent.layout.mean_features(agent.mu)
    distinct = weights[:1] if weights.stride(0) == 0 else weights
    levels = np.array(
        [np.sum(row * gradient.numpy(), where=gradient.numpy() != 0) for row in distinct.nan_to_num(neginf=0).numpy()]
    )
    return FixedBaseline(torch.from_numpy(levels).expand(agent.lanes), gradient[None])


def initial_values(space: Space, init: Any) -> torch.Tensor:
    """A number, a (low, high) range or an [S,A] table."""
    if isinstance(init, str):
        checks.choice("init, if it is not a number, a range or a table,", init, ["random"])
        init = -1, 1
    given = checks.array("init", init)
    given = checks.reals("init", np.where(space.admissible, given, 0) if given.shape == space.shape else given)
    if given.shape not in ((), space.shape) and (given.shape != (2,) or given[0] > given[1]):
        raise InputError(
            f'init must be a number, "random", (low, high) or a table of shape {list(space.shape)}; got {init!r}'
        )
    return torch.tensor(given)


def initial_weights(agent: "Agent", init: Any) -> torch.Tensor:
    """[lanes, width]"""
    space, layout, given = agent.space, agent.layout, initial_values(agent.space, init)
    if not space.finite:
        if given.any():
            raise InputError("with continuous observations the values start at 0; leave init out")
        return agent.zeros(layout.width)
    if given.shape in ((), space.shape):
        return agent.per_lane(layout.weights_for(space.sign * given.double().expand(1, *space.shape))[0])
    memory.require(40 * agent.lanes * space.admissible.size, f"drawing {agent.runs:,} random tables", "lower runs")
    draws = uniform(branch(branch(agent.keys(), INITIAL)[:, None], torch.arange(agent.tables * space.admissible.size)))
    return layout.weights_for(space.sign * (given[0] + (given[1] - given[0]) * draws).view(agent.lanes, *space.shape))
