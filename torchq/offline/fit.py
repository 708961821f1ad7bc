"""The best policy that a log supports, and how sure one can be of it."""

import statistics
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch

from torchq import algorithms, checks
from torchq.algorithms.agent import Agent
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.columns import ignored_note
from torchq.mdp.empirical import empirical_model
from torchq.offline import intervals
from torchq.runtime.readout import greedy_policy
from torchq.solvers.optimum import Optimum, optimum
from torchq.solvers.solve import solve
from torchq.sources.log import Log
from torchq.training.train import train

Interval = tuple[torch.Tensor, torch.Tensor]
FEW_ROWS = 10
NAMED_STATES = 5  # in a note
MAX_LEVEL = 1 - 1e-12


def fit(log: Log, gamma: float, algo: str | type[Agent] | None = None, **options: Any) -> "Fit":
    """Solves the log's empirical model, which reaches the statistical limit.

    With `algo` (a class, or a name such as "relq") the estimates come from replaying the log through
    that rule, made with `options`. The intervals are always the empirical model's.
    """
    if not isinstance(log, Log):
        raise InputError(f"fit takes a tq.Log, such as tq.Log.load(path); got {type(log).__name__}")
    if algo is None and options:
        raise InputError(f"{', '.join(options)} can be given only with algo=")
    gamma = checks.discount(gamma)
    agent = None if algo is None else replayed(_algorithm(algo)(log, gamma, **options), log)
    result = Fit(log, gamma, agent)
    if log.unknown.any():
        warnings.warn(result.notes[0], stacklevel=2)
    return result


def _algorithm(algo: str | type[Agent]) -> type[Agent]:
    if isinstance(algo, type) and issubclass(algo, Agent):
        return algo
    return algorithms.catalog()[checks.choice("algo", algo, algorithms.catalog())]


def replayed(agent: Agent, log: Log, steps: int | None = None) -> Agent:
    """Trains the agent on the log, for a `Fit`."""
    if agent.space.shape != log.space.shape:
        raise InputError(
            f"{type(agent).__name__} evaluates the logged behaviour and picks no action; for that, "
            "call tq.train(agent, log)"
        )
    train(agent, log, steps, record=False)
    return agent


class Fit:
    """What `fit` gives. Values are in the log's sign, and indexed like `states` and `actions`.

    Attributes:
        q, advantage: [S,A], with advantage = q - v. A pair without data reads as inadmissible.
        v, policy: [S]; NaN and -1 in a state without data, and 0 and -1 in one reached only by ending.
        visits: [S,A] rows used. `unseen` marks the pairs that the log never shows in a state it leaves.
        unknown: [S], the states whose future the log never shows. Rows into them are left out, and
            `incomplete` [S,A] marks the pairs that lost rows; their intervals are infinite.
        model, agent: the empirical MDP, and the learner if the log was replayed.
    """

    def __init__(self, log: Log, gamma: float, agent: Agent | None = None) -> None:
        self.log = log
        self.gamma = gamma
        self.agent = agent
        self.states = log.states
        self.actions = log.actions
        visits = log.visits(log.usable)
        logged = log.visits(log.columns) if log.unknown.any() else visits
        self.visits = torch.tensor(visits)
        self.unknown = torch.tensor(log.unknown)
        self.unseen = torch.tensor((logged == 0) & logged.any(1, keepdims=True))
        self.incomplete = torch.tensor(logged > visits)

        self.model = empirical_model(log.usable, log.minimize)
        self._solution = solve(self.model, gamma)
        active = torch.tensor(self.model.active)
        self.q = self._solution.q if agent is None else agent.q_values().mean(0)
        self.policy = self._solution.policy if agent is None else greedy_policy(self.model.sign * self.q)
        ended = np.bincount(log.columns.next_state[log.columns.terminated], minlength=len(self.states)) > 0
        without_data = torch.tensor(np.where(ended & ~log.unknown, 0.0, np.nan))
        self.v = torch.where(active, self._best(self.q), without_data)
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
        """Q's pointwise (low, high), each [S,A]."""
        return self._around(self._solution.q, _quantile(level) * self._errors[0])

    def advantage_interval(self, level: float = 0.95) -> Interval:
        """The advantage's pointwise (low, high), each [S,A]. The chosen action's reaches as far as another may lead."""
        sign = self.model.sign
        chosen = torch.arange(len(self.actions)) == self._solution.policy[:, None]
        worst, best = self._around(sign * self._advantage(self._solution.q), _quantile(level) * self._errors[1])
        rivals = ~chosen & (self.model.mask | self.incomplete)
        lead_of_a_rival = best.masked_fill(~rivals, 0).amax(1, keepdim=True).clamp(min=0)
        worst = self.model.signed(torch.where(chosen, worst.minimum(-lead_of_a_rival), worst))
        best = self.model.signed(best.masked_fill(chosen, 0))
        return (worst, best) if sign > 0 else (best, worst)

    def average_interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """(low, high) for `average`, if there is one."""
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
        """What the log leaves open, and what was left out of it."""
        notes = []
        if self.unknown.any():
            names = ", ".join(str(self.states[state]) for state in np.flatnonzero(self.log.unknown)[:NAMED_STATES])
            left_out = self.log.visits(self.log.columns).sum() - int(self.visits.sum())
            notes.append(
                f"The log never shows what follows {int(self.unknown.sum()):,} of its states ({names}). "
                f"They have no value, and the {left_out:,} rows into them are left out. "
                "If episodes end there, mark those rows as terminated."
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

    def _best(self, q: torch.Tensor) -> torch.Tensor:
        return q.amin(1) if self.model.minimize else q.amax(1)

    def _advantage(self, q: torch.Tensor) -> torch.Tensor:
        return torch.where(self.model.mask, q - self._best(q)[:, None], -self.model.sign * torch.inf)

    def _around(self, centre: torch.Tensor, half: torch.Tensor) -> Interval:
        known = self.model.mask & ~self.incomplete
        return torch.where(known, centre - half, -torch.inf), torch.where(known, centre + half, torch.inf)

    @cached_property
    def _long_run(self) -> Optimum | None:
        return intervals.long_run_average(self.model, self.policy.clamp(min=0).numpy())

    @cached_property
    def _errors(self) -> list[torch.Tensor]:
        """The standard errors of Q, and of the advantage."""
        best = optimum(self.model, self.gamma)
        variance = self._variances(np.append(best.relative, 0.0), self.gamma)
        errors = intervals.standard_errors(self.model, self.gamma, best.policy, variance)
        return [torch.tensor(table) for table in errors]

    def _variances(self, values: Floats, gamma: float) -> Floats:
        """The variance of each pair's mean of r + gamma * values[landing]."""
        rows = self.log.usable
        model = self.model
        pair = rows.pair
        targets = model.sign * rows.reward + gamma * values[np.where(rows.terminated, model.n_states, rows.next_state)]
        means = model.mean_reward + gamma * (model.transitions() @ values)
        squares = (targets - means[pair]) ** 2
        if rows.counts is not None:
            squares *= rows.counts
        if rows.scatter is not None:
            squares += rows.scatter
        return intervals.target_variances(pair, squares, self.visits.numpy())


def _quantile(level: float) -> float:
    return statistics.NormalDist().inv_cdf(0.5 + checks.number("level", level, 0, MAX_LEVEL, above=True) / 2)
