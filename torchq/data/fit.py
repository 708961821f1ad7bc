"""The best policy that a log supports, and how sure one can be of it."""

import statistics
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.algorithms.catalog import ALGORITHMS
from torchq.data import intervals
from torchq.data.log import Log
from torchq.errors import InputError
from torchq.mdp.columns import Columns, ignored_note
from torchq.mdp.model import MDP
from torchq.solvers.optimum import optimum
from torchq.solvers.solve import solve
from torchq.training.train import train

Interval = tuple[torch.Tensor, torch.Tensor]
FEW_ROWS = 10
MAX_DENSE_KEYS = 2**24


def fit(log: Log, gamma: float, algo: str | type[Agent] | None = None, **options: Any) -> "Fit":
    """Solves the log's empirical model, which reaches the statistical limit.

    With `algo` (a class, or a name such as "relq") the estimates come from replaying the log through
    that rule, made with `options`. The intervals are always the empirical model's.
    """
    if not isinstance(log, Log):
        raise InputError(f"fit takes a tq.Log, such as tq.Log.load(path); got {type(log).__name__}")
    if algo is None and options:
        raise InputError(f"{', '.join(options)} can be given only with algo=")
    gamma, agent = checks.discount(gamma), None
    if algo is not None:
        kind = (
            algo
            if isinstance(algo, type) and issubclass(algo, Agent)
            else ALGORITHMS[checks.choice("algo", algo, ALGORITHMS)]
        )
        agent = replayed(kind(log, gamma, **options), log)
    result = Fit(log, gamma, agent)
    if log.unknown.any():
        warnings.warn(result.notes[0], stacklevel=2)
    return result


def replayed(agent: Agent, log: Log, steps: int | None = None) -> Agent:
    if agent.space.shape != log.space.shape:
        raise InputError(
            f"{type(agent).__name__} evaluates the logged behaviour and picks no action; for that, "
            "call tq.train(agent, log)"
        )
    train(agent, log, steps, record=False)
    return agent


class Fit:
    """Values are in the log's sign, and indexed like `states` and `actions`.

    Attributes:
        q, advantage: [S,A], with advantage = q - v. A pair without data reads as inadmissible.
        v, policy: [S]; NaN and -1 in a state without data, and 0 and -1 in one reached only by ending.
        visits: [S,A] rows used. `unseen` marks the pairs that the log never shows in a state it leaves.
        unknown: [S], the states whose future the log never shows. Rows into them are left out, and
            `incomplete` [S,A] marks the pairs that lost rows; their intervals are infinite.
        model, agent: the empirical MDP, and the learner if the log was replayed.
    """

    def __init__(self, log: Log, gamma: float, agent: Agent | None = None) -> None:
        self.log, self.gamma, self.agent, self.states, self.actions = log, gamma, agent, log.states, log.actions
        visits = log.visits(log.usable)
        logged = log.visits(log.columns) if log.unknown.any() else visits
        self.model = _empirical_model(log, visits)
        self._solution = solve(self.model, gamma)
        self.visits, self.unknown = torch.tensor(visits), torch.tensor(log.unknown)
        self.unseen, self.incomplete = (
            torch.tensor((logged == 0) & logged.any(1, keepdims=True)),
            torch.tensor(logged > visits),
        )
        sign, active = self.model.sign, torch.tensor(self.model.active)
        self.q = self._solution.q if agent is None else agent.q_values().mean(0)
        self.policy = self._solution.policy if agent is None else (sign * self.q).argmax(1).masked_fill(~active, -1)
        ended = np.bincount(log.columns.next_state[log.columns.terminated], minlength=len(self.states)) > 0
        self.v = torch.where(
            active, sign * (sign * self.q).amax(1), torch.tensor(np.where(ended & ~log.unknown, 0.0, np.nan))
        )
        self.advantage = self._advantage(self.q)

    @property
    def recommendations(self) -> dict[Any, Any]:
        """The policy by label: each state's action, or None where the log supports none."""
        return dict(zip(self.states, self.model.action_labels(self.policy), strict=True))

    @property
    def average(self) -> float | None:
        """The policy's long-run average per step; None if the log has episodes, or the average depends on the start."""
        return None if self._long_run is None else self.model.sign * self._long_run.level

    def q_interval(self, level: float = 0.95) -> Interval:
        """Pointwise (low, high), each [S,A]."""
        return self._around(self._solution.q, _quantile(level) * self._errors[0])

    def advantage_interval(self, level: float = 0.95) -> Interval:
        """Pointwise (low, high), each [S,A]. The chosen action's reaches as far as another might beat it."""
        sign, chosen = self.model.sign, torch.arange(len(self.actions)) == self._solution.policy[:, None]
        worse, better = self._around(sign * self._advantage(self._solution.q), _quantile(level) * self._errors[1])
        rival = better.masked_fill(chosen | ~(self.model.mask | self.incomplete), 0).amax(1, keepdim=True).clamp(min=0)
        worse, better = torch.where(chosen, worse.minimum(-rival), worse), better.masked_fill(chosen, 0)
        return (worse + 0.0, better) if sign > 0 else (0.0 - better, 0.0 - worse)

    def average_interval(self, level: float = 0.95) -> tuple[float, float] | None:
        if self._long_run is None or self.average is None:
            return None
        variance = self._variances(np.append(self._long_run.relative, 0.0), 1.0)
        half = _quantile(level) * intervals.average_error(self.model, self.policy.clamp(min=0).numpy(), variance)
        return self.average - half, self.average + half

    def undecided(self, level: float = 0.95) -> torch.Tensor:
        """[S]: true where the data cannot yet tell the best of the logged actions."""
        low, high = self.advantage_interval(level)
        doubt = (high - low).gather(1, self._solution.policy.clamp(min=0)[:, None])[:, 0] > 0
        return torch.where(self.policy >= 0, doubt | self._thin | (self.policy != self._solution.policy), self.unknown)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.unknown.any():
            names = ", ".join(str(self.states[state]) for state in np.flatnonzero(self.log.unknown)[:5])
            left_out = self.log.visits(self.log.columns).sum() - int(self.visits.sum())
            notes.append(
                f"The log never shows what follows {int(self.unknown.sum()):,} of its states ({names}). "
                "They have no value, and the "
                f"{left_out:,} rows into them are left out. If episodes end there, "
                "mark those rows as terminated."
            )
        if self.unseen.any():
            notes.append(
                f"{int(self.unseen.sum()):,} pairs never appear, "
                f"such as {self.model.pair_name(int(self.unseen.numpy().argmax()))}; they are never recommended."
            )
        if self._thin.any():
            notes.append(
                f"In {int(self._thin.sum()):,} states an action has fewer than {FEW_ROWS} rows. "
                "Their intervals may be too narrow, so they count as undecided."
            )
        return notes + ignored_note(self.log.ignored_columns)

    @property
    def _thin(self) -> torch.Tensor:
        """[S]: states with a choice that rests on too few rows for an interval to be trusted."""
        return (self.model.mask & (self.visits < FEW_ROWS)).any(1) & (self.model.mask.sum(1) > 1)

    def _advantage(self, q: torch.Tensor) -> torch.Tensor:
        sign = self.model.sign
        return torch.where(self.model.mask, q - sign * (sign * q).amax(1, keepdim=True), -sign * torch.inf)

    def _around(self, centre: torch.Tensor, half: torch.Tensor) -> Interval:
        known = self.model.mask & ~self.incomplete
        return torch.where(known, centre - half, -torch.inf), torch.where(known, centre + half, torch.inf)

    @cached_property
    def _long_run(self) -> Any:
        return intervals.long_run_average(self.model, self.policy.clamp(min=0).numpy())

    @cached_property
    def _errors(self) -> list[torch.Tensor]:
        best = optimum(self.model, self.gamma)
        variance = self._variances(np.append(best.relative, 0.0), self.gamma)
        errors = intervals.standard_errors(self.model, self.gamma, best.policy, variance)
        return [torch.tensor(table) for table in errors]

    def _variances(self, values: NDArray[np.floating], gamma: float) -> NDArray[np.floating]:
        rows, model = self.log.usable, self.model
        pair, means = rows.pair, model.mean_reward + gamma * (model.transitions() @ values)
        residual = (
            model.sign * rows.reward
            + gamma * values[np.where(rows.terminated, model.n_states, rows.next_state)]
            - means[pair]
        )
        squares = residual**2 if rows.counts is None else rows.counts * residual**2
        return intervals.target_variances(pair, squares, self.visits.numpy())


def _quantile(level: float) -> float:
    return statistics.NormalDist().inv_cdf(0.5 + checks.number("level", level, 0, 1 - 1e-12, above=True) / 2)


def _empirical_model(log: Log, visits: NDArray[np.int64]) -> MDP:
    """One outcome for each pair and landing that occurs, with its frequency and mean reward."""
    rows, end = log.usable, len(log.states)
    places, shape = (rows.pair, np.where(rows.terminated, end, rows.next_state)), (visits.size, end + 1)
    paid = rows.reward if rows.counts is None else rows.counts * rows.reward
    if shape[0] * shape[1] <= MAX_DENSE_KEYS:
        key = places[0] * shape[1] + places[1]
        counts, paid = np.bincount(key, rows.counts), np.bincount(key, paid)
        (pair, landing), paid, counts = (
            np.divmod(np.flatnonzero(counts), shape[1]),
            paid[counts > 0],
            counts[counts > 0],
        )
    else:  # a complex entry adds up the count and the reward at once
        sums = scipy.sparse.csr_array(((1 if rows.counts is None else rows.counts) + 1j * paid, places), shape).tocoo()
        (pair, landing), paid, counts = sums.coords, sums.data.imag, sums.data.real
    state, action = np.divmod(pair.astype(np.int64), len(log.actions))
    ended = landing == end
    columns = Columns(state, action, np.where(ended, state, landing), paid / counts, ended, log.states, log.actions)
    return MDP(columns, counts / visits.ravel()[pair], minimize=log.minimize)
