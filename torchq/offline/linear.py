"""Evidence from linear features, by least-squares policy iteration (Lagoudakis and Parr, 2003).

Each choice has its own weights. Those of an action are fitted to its rows, and those of going on as logged to all rows.
If nothing ends, the weights give Q less a constant, as a relative rule's do, so gamma may be 1.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from torchq.hints import Floats, Ints
from torchq.offline.evidence import AS_LOGGED, SEEN, Evidence, Goal, Valuation, as_table, handed_over
from torchq.offline.tally import Tally
from torchq.solvers.average import PATIENT

RIDGE = 1e-4  # rows; it settles only the weights that no row speaks of
MAX_ITERATIONS = 40
PLAIN_ITERATIONS = 12  # after which a policy moves only half-way, which calms one that goes round in circles
SETTLED_SHARE = 1e-3  # of the states, that may still change


class Iterated(NamedTuple):
    """Where policy iteration stopped."""

    weights: Floats  # [A + 1, k]
    scores: Floats  # [S, A + 1], less the penalties
    settled: bool


class LinearEvidence(Evidence):
    """`features` is [S,k]: a column of ones, then centred features that are orthonormal over the rows."""

    def __init__(self, tally: Tally, gamma: float, features: Floats) -> None:
        super().__init__(tally, gamma)
        self.features = features
        self.n_actions = tally.shape[1]
        self.ends = bool((tally.landing == len(features)).any())
        action = tally.pair % self.n_actions
        self._outcomes_of = [np.flatnonzero(action == one) for one in range(self.n_actions)]

    def on(self, tally: Tally) -> Self:
        return type(self)(tally, self.gamma, self.features)

    @cached_property
    def support(self) -> Floats:
        return self.support_at(self.features)

    @cached_property
    def behaviour(self) -> Floats:
        return self.behaviour_at(self.features, self.support)

    def variances(self, values: Floats) -> Floats:
        return self.variances_at(self.features, self.support, values)

    def support_at(self, features: Floats) -> Floats:
        """[n,A]: the rows whose mean would be as accurate as each fitted value. With one-hot features, a pair's own."""
        return 1 / _quadratic_forms(features, self._inverse_grams[:AS_LOGGED])

    def behaviour_at(self, features: Floats, support: Floats) -> Floats:
        """[n,A]: the logged shares, by regression."""
        fitted = features @ (self._inverse_grams[AS_LOGGED] @ self._totals[:AS_LOGGED].T)
        shares = np.where((support >= SEEN) | (fitted == fitted.max(1, keepdims=True)), fitted.clip(min=0), 0)
        return shares / shares.sum(1, keepdims=True)

    def variances_at(self, features: Floats, support: Floats, values: Floats) -> Floats:
        """`variances` at any points, by the sandwich formula, with one more row of the pooled variance."""
        targets = self.tally.targets(values, self.gamma)
        inverses = self._inverse_grams[:AS_LOGGED]
        weights = np.einsum("aij,aj->ai", inverses, self._sums(self.tally.count * targets)[:AS_LOGGED])
        squares = self.tally.squares(targets, self.features @ weights.T)
        covariances = inverses @ self._products(squares)[:AS_LOGGED] @ inverses
        return _quadratic_forms(features, covariances) + self.pooled_variance(squares) / np.maximum(support, 1) ** 2

    def best(self, penalties: Floats) -> tuple[Ints, Floats]:
        scores = self.iterated(penalties).scores
        return scores.argmax(1), scores.max(1)

    def iterated(self, penalties: Floats) -> Iterated:
        """Policy iteration from the logged behaviour, which it only evaluates if that is all the penalties allow."""
        gamma = min(self.gamma, PATIENT)
        choices = as_table(np.full(len(self.features), self.n_actions), self.n_actions)
        charged = np.where(np.isfinite(penalties), penalties, 0)
        onward = self._onward_as_logged.copy()
        for iteration in range(MAX_ITERATIONS):
            rewards = self.tally.targets(-(choices * charged).sum(1), gamma)
            weights = self._weights(self._matrix(onward, gamma), rewards)
            scores = self.features @ weights.T - penalties
            change = as_table(scores.argmax(1), self.n_actions) - choices
            if np.abs(change).sum() / 2 <= SETTLED_SHARE * len(change):
                return Iterated(weights, scores, settled=True)
            change *= 1 if iteration < PLAIN_ITERATIONS else 1 / (2 + iteration - PLAIN_ITERATIONS)
            onward += self._onward(change)
            choices += change
        return Iterated(weights, scores, settled=False)

    def valuation(self, choices: Floats, goal: Goal) -> Valuation:
        gamma = goal.discount
        unseen_pairs = self.support < SEEN
        followed = handed_over(choices, unseen_pairs)
        matrix = self._matrix(self._onward(followed), min(gamma, PATIENT) if self.ends else gamma)
        weights = self._weights(matrix, self.tally.reward)
        # The value is a linear function of the weights, whose gradient gives each row's part in it.
        gradient = self._level if goal.per_step else (followed * goal.start[:, None]).T @ self.features
        if not goal.per_step and not self.ends:
            gradient = gradient + self._level / (1 - gamma)
        parts = self.features @ np.linalg.solve(matrix.T, gradient.ravel()).reshape(weights.shape).T
        scores = self.features @ weights.T
        values = (followed * scores).sum(1)
        q = scores + np.sum(self._level * weights)
        visits = self.tally.visits
        rows = visits.sum(1)
        unseen = float(rows @ (choices[:, :AS_LOGGED] * unseen_pairs).sum(1) / rows.sum())
        steps = np.sum(parts * np.column_stack([visits, rows]))
        spread = self.spread_about_the_mix(self.tally.targets(values, gamma), q)
        return Valuation(float(np.sum(gradient * weights)), values, q, parts, unseen, spread * (unseen * steps) ** 2)

    @cached_property
    def _totals(self) -> Floats:
        return self._sums(self.tally.count)

    @cached_property
    def _grams(self) -> Floats:
        ridge = RIDGE * np.diag(np.arange(self.features.shape[1]) > 0)  # none on the constant, so offsets do no harm
        return self._products(self.tally.count) + ridge

    @cached_property
    def _inverse_grams(self) -> Floats:
        return np.linalg.inv(self._grams)

    @cached_property
    def _level(self) -> Floats:
        """[A + 1, k]: the gradient of what is subtracted from each reward, which is the rows' mean value as logged."""
        level = np.zeros(self._totals.shape)
        if not self.ends:
            level[AS_LOGGED] = self._totals[AS_LOGGED] / self.tally.count.sum()
        return level

    @cached_property
    def _onward_as_logged(self) -> Floats:
        return self._onward(as_table(np.full(len(self.features), self.n_actions), self.n_actions))

    def _sums(self, amounts: Floats) -> Floats:
        """[A + 1, k]: over each choice's outcomes, the sum of the features times an amount."""
        return _with_all_rows(self.tally.by_pair(amounts).T @ self.features)

    def _products(self, amounts: Floats) -> Floats:
        """[A + 1, k, k]: likewise, of the features' outer products."""
        products = []
        for outcomes in self._outcomes_of:
            scaled = self.features[self.tally.state[outcomes]] * np.sqrt(amounts[outcomes])[:, None]
            products.append(scaled.T @ scaled)
        return _with_all_rows(np.array(products))

    def _onward(self, choices: Floats) -> Floats:
        """[A + 1, k, A + 1, k]: the features of each row times those of what the policy does next. It is linear."""
        tally = self.tally
        size = self.features.shape[1]
        onward = np.zeros((self.n_actions, size, self.n_actions + 1, size))
        for choice in range(self.n_actions + 1):
            shares = np.append(choices[:, choice], 0)[tally.landing] * tally.count
            for action, outcomes in enumerate(self._outcomes_of):
                taken = outcomes[shares[outcomes] != 0]
                here = self.features[tally.state[taken]] * shares[taken, None]
                onward[action, :, choice] = here.T @ self.features[tally.landing[taken]]
        return _with_all_rows(onward)

    def _matrix(self, onward: Floats, gamma: float) -> Floats:
        matrix = np.multiply.outer(self._totals, self._level) - gamma * onward
        for choice, gram in enumerate(self._grams):
            matrix[choice, :, choice] += gram
        return matrix.reshape(self._totals.size, -1)

    def _weights(self, matrix: Floats, rewards: Floats) -> Floats:
        sums = self._sums(self.tally.count * rewards)
        return np.linalg.solve(matrix, sums.ravel()).reshape(sums.shape)


def _with_all_rows(by_action: Floats) -> Floats:
    """Sums over each action's rows, and then over all of them."""
    return np.concatenate([by_action, by_action.sum(0, keepdims=True)])


def _quadratic_forms(features: Floats, matrices: Floats) -> Floats:
    return np.column_stack([np.einsum("ij,ij->i", features @ matrix, features) for matrix in matrices])
