"""Measures a learner's runs against the exact solution of the model that it samples."""

import numpy as np

from torchq.errors import ConvergenceError, TooLargeError
from torchq.hints import Flags, Floats
from torchq.kernel import index
from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.mdp.model import MDP
from torchq.protocols import Estimates
from torchq.solvers.optimum import optimum
from torchq.theory.dynamics import Dynamics
from torchq.theory.limit import Limit, limit
from torchq.theory.recursion import optimal

MEASURES = "sup", "span", "mse", "q_sup", "optimal"  # `History` says what each is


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
        results = np.empty((runs, len(MEASURES)))
        per_run = scores, offsets, q_offsets.cpu().numpy() - level, results
        targets = self.limit.table if self.limit else self.exact.q, self.exact.q, self.learned, self.best.optimal
        shared_out(_measure, (*per_run, *targets), runs, scores.size)
        if "optimal" in self.names and self.best.may_rest is not None:
            is_optimal = results[:, MEASURES.index("optimal")]
            policies = scores[is_optimal > 0].reshape(-1, *self.mdp.shape).argmax(2)
            is_optimal[is_optimal > 0] = self.best.ends_properly(policies, np.asarray(self.learned.any(1)))
        return {name: results[:, MEASURES.index(name)] for name in self.names}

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
        self.learned = Dynamics.at_exact(self.recursion).learned_pairs if self.recursion else self.mdp.admissible
        has_q = self.gamma < 1 or self.mdp.episodic
        if self.recursion and not self.recursion.has_target:
            self.notes.append(f"Only the policy is measured: {self.recursion.why_no_target()}.")
            has_q = False
        elif self.recursion:
            try:
                self.limit = limit(self.recursion)
                self.learned = self.limit.dynamics.learned_pairs
                self.names += ["sup", "span", "mse"]
            except (ConvergenceError, TooLargeError) as reason:
                self.notes.append(f"The estimate's limit is unknown, so only Q and the policy are measured: {reason}.")
        else:
            self.names.append("span")  # which any estimate of Q has, whatever its constant
        if has_q:
            self.names.append("q_sup")
        if self.mdp.n_actions > 1:
            self.names.append("optimal")


@jit
def _measure(
    scores: Floats,
    offsets: Floats,
    q_offsets: Floats,
    results: Floats,
    table: Floats,
    q: Floats,
    learned: Flags,
    good: Flags,
    first: int,
    last: int,
) -> None:
    """Fills in all measures of the runs from `first` to `last`, in one pass over their tables."""
    n_states, n_actions = table.shape
    for run in range(first, last):
        low = np.inf
        high = -np.inf
        squares = 0.0
        q_error = 0.0
        is_optimal = True
        for state in range(n_states):
            top = -np.inf
            top_good = -np.inf  # it equals `top` if the first best action is a good one
            visited = False
            for action in range(n_actions):
                score = scores[run, index(state * n_actions + action)]
                top_good = score if (score > top) & good[state, action] else top_good
                top = score if score > top else top
                if learned[state, action]:
                    error = score - table[state, action] - offsets[run]
                    q_miss = abs(score - q[state, action] + q_offsets[run])
                    low = error if error < low else low
                    high = error if error > high else high
                    squares += error * error
                    q_error = q_miss if q_miss > q_error else q_error
                    visited = True
            is_optimal &= (top_good == top) | (not visited)
        # One at a time: assigning a whole row takes seconds to compile.
        for column, value in enumerate((max(high, -low), high - low, squares, q_error, np.float64(is_optimal))):
            results[run, column] = value
