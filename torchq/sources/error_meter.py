"""Measures a learner's runs against the exact solution of the model that it samples."""

from typing import NamedTuple

import numpy as np

from torchq.errors import ConvergenceError, TooLargeError
from torchq.hints import Flags, Floats
from torchq.kernel.compiler import jit, shared
from torchq.kernel.pool import shared_out
from torchq.kernel.vectors import segment_argmax
from torchq.mdp.model import MDP
from torchq.protocols import Estimates
from torchq.solvers.bellman import index
from torchq.solvers.optimum import optimum
from torchq.theory.dynamics import Dynamics
from torchq.theory.limit import Limit, limit
from torchq.theory.recursion import optimal

MEASURES = "sup", "span", "mse", "q_sup", "optimal"  # `History` says what each is
STRETCH = 2**13  # pairs


class _Runs(NamedTuple):
    scores: Floats  # [runs, pairs]
    offsets: Floats  # that each run's limit adds to the table
    q_offsets: Floats  # Q less the scores, and less the level that `q` leaves out


class _Targets(NamedTuple):
    table: Floats  # [pairs], as are the next two
    q: Floats
    learned: Flags
    good: Flags  # [S,A]
    visited: Flags  # [S]


class _Results(NamedTuple):
    """Each is [runs]."""

    low: Floats  # the least error
    high: Floats
    squares: Floats
    q_error: Floats
    optimal: Floats


class ErrorMeter:
    """It gives the measures whose targets are known, and `notes` says why it leaves out the others."""

    def __init__(self, runs: Estimates, mdp: MDP, gamma: float) -> None:
        self.runs = runs
        self.mdp = mdp
        self.gamma = gamma
        self.notes: list[str] = []
        self._find_targets()

    def measure(self) -> dict[str, Floats]:
        """[runs] values of each measure."""
        if self.runs.recursion() is not self.recursion:  # as after a change of the exploration
            self._find_targets()
        if not self.names:
            return {}
        estimates, q_offsets = self.runs.values()
        runs = len(estimates)
        scores = estimates.flatten(1).cpu().numpy()
        offsets = np.zeros(runs) + (self.limit.offsets() if self.limit else 0.0)
        level = self.exact.level / (1 - self.gamma) if self.gamma < 1 else 0.0
        table = self.limit.table if self.limit else self.exact.q
        targets = _Targets(table.ravel(), self.exact.q.ravel(), self.learned.ravel(), self.best.optimal, self.visited)
        found = _Results(np.full(runs, np.inf), np.full(runs, -np.inf), *np.zeros((3, runs)))
        estimated = _Runs(scores, offsets, q_offsets.cpu().numpy() - level)
        shared_out(_measure, (estimated, targets, found), runs, scores.size)
        if "optimal" in self.names and self.best.may_rest is not None:
            policies = scores[found.optimal > 0].reshape(-1, *self.mdp.shape).argmax(2)
            found.optimal[found.optimal > 0] = self.best.ends_properly(policies, self.visited)
        with np.errstate(all="ignore"):  # a run may have diverged
            span = found.high - found.low
        measures = np.maximum(found.high, -found.low), span, found.squares, found.q_error, found.optimal
        return {name: measures[MEASURES.index(name)] for name in self.names}

    def _find_targets(self) -> None:
        self.recursion = self.runs.recursion()
        self.limit: Limit | None = None
        self.names: list[str] = []
        try:
            self.exact = self.recursion.exact if self.recursion else optimal(self.mdp, self.gamma)
            self.best = optimum(self.mdp, self.gamma)
        except ConvergenceError as reason:
            self.notes.append(f"No error was measured: {reason}.")
            return
        has_q = self.gamma < 1 or self.mdp.episodic
        if self.recursion and not self.recursion.has_target:
            self.notes.append(f"Only the policy is measured: {self.recursion.why_no_target()}.")
            has_q = False
        elif self.recursion:
            try:
                self.limit = limit(self.recursion)
                self.names += ["sup", "span", "mse"]
            except (ConvergenceError, TooLargeError) as reason:
                self.notes.append(f"The estimate's limit is unknown, so only Q and the policy are measured: {reason}.")
        else:
            self.names.append("span")  # which any estimate of Q has, whatever its constant
        self.learned = self.mdp.admissible
        if self.recursion:
            self.learned = (self.limit.dynamics if self.limit else Dynamics.at_exact(self.recursion)).learned_pairs
        self.visited = np.einsum("sa->s", self.learned)  # `any` is slow on short rows
        if has_q:
            self.names.append("q_sup")
        if self.mdp.n_actions > 1:
            self.names.append("optimal")


@jit
def _measure(runs: _Runs, targets: _Targets, results: _Results, first: int, last: int) -> None:
    """Fills in the results of the runs from `first` to `last`. All pass over a stretch while it is in the cache."""
    pairs = len(targets.table)
    for start in range(0, pairs, STRETCH):
        for run in range(index(first), index(last)):
            _add_errors(runs, targets, results, run, start, min(start + STRETCH, pairs))
    for run in range(index(first), index(last)):
        results.optimal[run] = _is_optimal(runs.scores, run, targets)


@shared
def _add_errors(runs: _Runs, targets: _Targets, results: _Results, run: int, start: int, stop: int) -> None:
    low = results.low[run]
    high = results.high[run]
    squares = results.squares[run]
    q_error = results.q_error[run]
    for pair in range(index(start), index(stop)):
        if targets.learned[pair]:
            score = runs.scores[run, pair]
            error = score - targets.table[pair] - runs.offsets[run]
            q_miss = abs(score - targets.q[pair] + runs.q_offsets[run])
            low = error if error < low else low
            high = error if error > high else high
            squares += error * error
            q_error = max(q_error, q_miss)
    results.low[run] = low
    results.high[run] = high
    results.squares[run] = squares
    results.q_error[run] = q_error


@shared
def _is_optimal(scores: Floats, run: int, targets: _Targets) -> bool:
    """Whether the first best action is a good one, in every state that is visited."""
    n_states, n_actions = targets.good.shape
    for state in range(n_states):
        if targets.visited[state] and not targets.good[state, index(segment_argmax(scores, run, state, n_actions))]:
            return False
    return True
