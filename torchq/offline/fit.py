"""`tq.fit`, and the fit of a table: what a log supports, and how sure one can be of it."""

import warnings
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import torch

from torchq import algorithms, checks
from torchq.algorithms.agent import Agent
from torchq.display.frames import TableColumn
from torchq.errors import InputError, NoSolutionError
from torchq.hints import Floats
from torchq.mdp.columns import ignored_note
from torchq.mdp.empirical import FEW_ROWS
from torchq.offline import gaps, intervals
from torchq.offline.advice import Advice
from torchq.offline.estimates import confidence, quantile
from torchq.offline.evidence import AS_LOGGED, Valuation
from torchq.offline.linear_fit import LinearFit
from torchq.offline.tabular import TabularEvidence
from torchq.offline.tally import TalliedRows
from torchq.runtime.readout import greedy_policy
from torchq.solvers.average import PATIENT
from torchq.solvers.optimum import optimum
from torchq.solvers.solve import solve
from torchq.sources.log import Log
from torchq.training.train import train
from torchq.values.features import Features

Interval = tuple[torch.Tensor, torch.Tensor]
NAMED_STATES = 5  # in a note


class Need(NamedTuple):
    """A pair of which more rows would help. `worth` is the `improvement` to expect from knowing it exactly."""

    state: Hashable
    action: Hashable
    rows: int
    worth: float


@overload
def fit(log: Log, gamma: float, algo: None = None, *, features: Features) -> LinearFit: ...


@overload
def fit(log: Log, gamma: float, algo: str | type[Agent] | None = None, **options: Any) -> Fit: ...


def fit(log: Log, gamma: float, algo: str | type[Agent] | None = None, **options: Any) -> Fit | LinearFit:
    """What to do in each state of a log, and what that is worth.

    It solves the log's empirical model or, with `features=`, runs least-squares policy iteration.

    >>> import torchq as tq
    >>> log = tq.Log([0] * 40, ["old"] * 30 + ["new"] * 10, [1] * 30 + [3] * 10, [0] * 40)
    >>> fitted = tq.fit(log, gamma=1)
    >>> fitted.recommendations, round(fitted.improvement().value, 6)
    ({0: 'new'}, 1.5)

    With `algo` (a class, or a name such as "relq"), the estimates `q`, `v` and `greedy` come from replaying the log
    through that rule, made with `options`. The policy and the intervals are still the empirical model's.
    """
    if not isinstance(log, Log):
        raise InputError(f"fit takes a tq.Log, such as tq.Log.load(path); got {type(log).__name__}")
    gamma = checks.discount(gamma)
    if algo is None and options.keys() - {"features"}:
        raise InputError(f"{', '.join(options.keys() - {'features'})} can be given only with algo=")
    if algo is None and options.get("features") is not None:
        return LinearFit(log, gamma, options["features"])
    refuse_readings(log)
    agent = None if algo is None else replayed(_algorithm(algo)(log, gamma, **options), log)
    result = Fit(log, gamma, agent)
    for note in result._unknown_note():
        warnings.warn(note, stacklevel=2)
    return result


def refuse_readings(log: Log) -> None:
    """A table of continuous readings would have a row or two for each state, and no state would ever come again."""
    if log.has_readings():
        raise InputError(
            f"the log's {len(log):,} rows have {len(log.states):,} different states, which look like continuous "
            "readings; round them, or fit with features=tq.bases.Radial() (features=radial) and no algo"
        )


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
    if agent.grouping:
        raise InputError("a fit rests on one setting, so its options may not be sequences")
    train(agent, log, steps, record=False)
    return agent


class Fit(Advice):
    """What `fit` gives. `policy`, `evaluate` and `improvement` are what to act on.

    The attributes are the counts' own estimates. They favour the actions whose rows were lucky.

    Attributes:
        q, advantage: [S,A], with advantage = q - v. A pair without data reads as inadmissible.
        v, greedy: [S]; NaN and -1 in a state without data, and 0 and -1 in one reached only by ending.
        visits: [S,A] rows used. `unseen` marks the pairs that the log never shows in a state it leaves.
        unknown: [S], the states whose future the log never shows. Rows into them are left out, and
            `incomplete` [S,A] marks the pairs that lost rows; their intervals are infinite.
        model, agent: the empirical MDP, and the learner if the log was replayed.
    """

    _evidence: TabularEvidence

    def __init__(self, log: Log, gamma: float, agent: Agent | None = None) -> None:
        tallied = TalliedRows(log.usable, log.minimize)
        super().__init__(log, gamma, tallied, TabularEvidence(tallied.tally, gamma, log.space))
        self.agent = agent
        visits = tallied.tally.visits.astype(np.int64)
        logged = log.visits(log.columns) if log.unknown.any() else visits
        self.visits = torch.tensor(visits)
        self.unknown = torch.tensor(log.unknown)
        self.unseen = torch.tensor((logged == 0) & logged.any(1, keepdims=True))
        self.incomplete = torch.tensor(logged > visits)

        self.model = self._evidence.model
        self._solved_at = gamma
        try:
            self._solution = solve(self.model, gamma)
        except NoSolutionError:  # at gamma = 1, a few rows can make a loop that the true model lacks
            self._solved_at = min(gamma, PATIENT)
            self._solution = solve(self.model, self._solved_at)
        active = torch.tensor(self.model.active)
        self.q = self._solution.q if agent is None else agent.q_values().mean(0)
        self.greedy = self._solution.policy if agent is None else greedy_policy(self.model.sign * self.q)
        ended = np.bincount(log.columns.next_state[log.columns.terminated], minlength=len(self.states)) > 0
        without_data = torch.tensor(np.where(ended & ~log.unknown, 0.0, np.nan))
        self.v = torch.where(active, self._best(self.q), without_data)
        self.advantage = self._advantage(self.q)

    @property
    def average(self) -> float | None:
        """The policy's long-run average per step; None if the log has episodes, or the average depends on the start."""
        return self.evaluate(per_step=True).value if self.has_an_average else None

    @property
    def per_step(self) -> bool:
        return self.gamma == 1 and not self.model.with_free_loops_ended().episodic

    @property
    def has_an_average(self) -> bool:
        return not self.ends and self._evidence.count_classes(self._evidence.behaviour) == 1

    def average_interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """(low, high) for `average`, if there is one."""
        if not self.has_an_average:
            return None
        estimate = self.evaluate(level=level, per_step=True)
        return estimate.low, estimate.high

    def q_interval(self, level: float = 0.95) -> Interval:
        """Q's pointwise (low, high), each [S,A]."""
        return self._around(self._solution.q, quantile(level) * self._errors[0])

    def advantage_interval(self, level: float = 0.95) -> Interval:
        """The advantage's pointwise (low, high), each [S,A]. The chosen action's reaches as far as another may lead."""
        sign = self.model.sign
        chosen = torch.arange(len(self.actions)) == self._solution.policy[:, None]
        worst, best = self._around(sign * self._advantage(self._solution.q), quantile(level) * self._errors[1])
        rivals = ~chosen & (self.model.mask | self.incomplete)
        lead_of_a_rival = best.masked_fill(~rivals, 0).amax(1, keepdim=True).clamp(min=0)
        worst = self.model.signed(torch.where(chosen, worst.minimum(-lead_of_a_rival), worst))
        best = self.model.signed(best.masked_fill(chosen, 0))
        return (worst, best) if sign > 0 else (best, worst)

    def undecided(self, level: float = 0.95) -> torch.Tensor:
        """[S]: true where the data cannot yet tell the best of the logged actions. One row decides nothing."""
        low, high = self.advantage_interval(level)
        doubt = (high - low).gather(1, self._solution.policy.clamp(min=0)[:, None])[:, 0] > 0
        doubt |= self._thin | (self.visits.sum(1) == 1) | (self.greedy != self._solution.policy)
        return torch.where(self.greedy >= 0, doubt, self.unknown)

    def overturning_rate(self, loss: float) -> torch.Tensor:
        """[S]: how often a loss of this size, which the log never shows, must strike an action to overturn its choice.

        It is NaN where the policy goes on as today, or no other action was tried.
        """
        return torch.tensor(self._margins / checks.number("loss", loss, 0, above=True))

    def overturning_loss(self, level: float = 0.95) -> torch.Tensor:
        """[S]: the least loss that could overturn the choice, while too rare for its rows to be sure to show it."""
        return torch.tensor(self._margins / self._unseen_rates(level))

    def most_useful_pairs(self, count: int = 10) -> list[Need]:
        """The seen pairs of which more rows would help most, the best first. `unseen` has those with none."""
        recommended = self._recommended
        visits = self.visits.numpy()
        steps = (recommended.weights * np.column_stack([visits, visits.sum(1)])).sum(1, keepdims=True)
        errors = np.sqrt(self._evidence.variances(recommended.values))
        with np.errstate(invalid="ignore"):  # an error is infinite if no pair has two rows
            worth = np.where((visits > 0) & (steps > 0), steps * gaps.value_of_knowing(self._leads, errors), 0)
        best = np.argsort(-worth.ravel(), kind="stable")[: checks.whole("count", count)]
        pairs = [divmod(pair, len(self.actions)) for pair in best.tolist() if worth.flat[pair] > 0]
        return [Need(self.states[s], self.actions[a], int(visits[s, a]), float(worth[s, a])) for s, a in pairs]

    @property
    def notes(self) -> list[str]:
        notes = self._unknown_note()
        if self._solved_at != self.gamma:
            notes.append(
                "By the counts alone some policy stays in a loop for ever, perhaps only because its few rows show no "
                "way out. So the states' own values and the greedy policy are those of a discount just below 1."
            )
        if self.unseen.any():
            notes.append(
                f"{int(self.unseen.sum()):,} pairs never appear, "
                f"such as {self.model.pair_name(int(self.unseen.numpy().argmax()))}; they are never recommended."
            )
        if self._thin.any():
            notes.append(
                f"In {int(self._thin.sum()):,} states an action has fewer than {FEW_ROWS} rows. "
                "The policy never changes to such an action, and those states count as undecided."
            )
        return notes + self._unseen_loss_note() + self.log.notes + ignored_note(self.log.ignored_columns)

    def _unknown_note(self) -> list[str]:
        if not self.unknown.any():
            return []
        names = ", ".join(str(self.states[state]) for state in np.flatnonzero(self.log.unknown)[:NAMED_STATES])
        left_out = self.log.visits(self.log.columns).sum() - int(self.visits.sum())
        return [
            f"The log never shows what follows {int(self.unknown.sum()):,} of its states ({names}). "
            f"They have no value, and the {left_out:,} rows into them are left out. "
            "If episodes end there, name them in end_states, or mark those rows as terminated."
        ]

    def _unseen_loss_note(self) -> list[str]:
        """About the change that the smallest such loss would overturn."""
        losses = np.where(self.changed.numpy(), self.overturning_loss().numpy(), np.nan)
        if np.isnan(losses).all():
            return []
        state = int(np.nanargmin(losses))
        action = self._cautious.choice[state]
        rounded = float(f"{losses[state]:.3g}")
        return [
            f"A rare loss may be missing from the log. The {int(self.visits[state, action]):,} rows of "
            f"{self.actions[action]} in state {self.states[state]} cannot rule out one that strikes once in "
            f"{1 / self._unseen_rates(0.95)[state]:,.0f} times, and at that rate a loss of {rounded:,g} "
            "would overturn this change."
        ]

    def _columns(self, level: float) -> dict[str, TableColumn]:
        columns = super()._columns(level) | {"value": self.v, "overturning_loss": self.overturning_loss(level)}
        if len(self.states) <= intervals.MAX_STATES:
            columns["decided"] = ~self.undecided(level)
        return columns

    @cached_property
    def _recommended(self) -> Valuation:
        goal, _ = self._goal(None, None)
        return self._evidence.valuation(self._as_table(self._cautious.choice), goal)

    @cached_property
    def _leads(self) -> Floats:
        return gaps.leads(self._recommended.q[:, :AS_LOGGED], self.model.admissible)

    @property
    def _margins(self) -> Floats:
        """[S]: how far the recommended action is ahead of the best other one."""
        margins = self._at_the_choice(self._leads)
        return np.where(np.isfinite(margins), np.maximum(margins, 0), np.nan)

    def _unseen_rates(self, level: float) -> Floats:
        return gaps.unseen_rate(self._at_the_choice(self._evidence.support), confidence(level))

    def _at_the_choice(self, table: Floats) -> Floats:
        """[S]: each state's entry for its recommended action, or NaN."""
        return np.column_stack([table, np.full(len(table), np.nan)])[np.arange(len(table)), self._cautious.choice]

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
    def _errors(self) -> list[torch.Tensor]:
        """The standard errors of Q, and of the advantage."""
        best = optimum(self.model, self._solved_at)
        variance = self._evidence.variances(best.relative).ravel()
        errors = intervals.standard_errors(self.model, self._solved_at, best.policy, variance)
        return [torch.tensor(table) for table in errors]
