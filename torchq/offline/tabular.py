"""Evidence from the empirical model: each pair stands on its own rows."""

from functools import cached_property
from typing import Self

import numpy as np

from torchq.hints import Floats, Ints
from torchq.mdp import chains, empirical, graphs
from torchq.mdp.altering import altered
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.offline.evidence import AS_LOGGED, SEEN, Evidence, Goal, Valuation, handed_over, spelled_out
from torchq.offline.tally import Tally
from torchq.solvers.average import PATIENT
from torchq.solvers.occupancy import expected_visits
from torchq.solvers.optimum import optimum
from torchq.solvers.solve import evaluate

BORROWED_ROWS = 0.2  # of its state's logged mix, which keep a pair with few rows from trapping a policy for ever

PRIOR_ENDS = 0.5  # as in Jeffreys' prior
TELLING_ENDS = 5  # that were to be expected, from which a pair that shows none is believed


class TabularEvidence(Evidence):
    """`space` has the labels and the sign that `model` gets."""

    def __init__(self, tally: Tally, gamma: float, space: Space) -> None:
        super().__init__(tally, gamma)
        self.space = space

    def on(self, tally: Tally) -> Self:
        return type(self)(tally, self.gamma, self.space)

    @cached_property
    def model(self) -> MDP:
        """The empirical model, in the user's sign."""
        tally = self.tally
        columns = self._columns(
            np.arange(len(tally.pair)), tally.pair % tally.shape[1], self.space.signed(tally.reward)
        )
        labelled = columns._replace(states=self.space.states, actions=self.space.actions)
        return MDP(labelled, tally.count / tally.visits.ravel()[tally.pair], minimize=self.space.minimize)

    @property
    def support(self) -> Floats:
        return self.tally.visits

    @cached_property
    def behaviour(self) -> Floats:
        totals = self.tally.visits.sum(1, keepdims=True)
        return self.tally.visits / np.where(totals > 0, totals, 1)

    def best(self, penalties: Floats) -> tuple[Ints, Floats]:
        tally = self.tally
        n_actions = tally.shape[1]
        # Each outcome belongs to its own action, and also to going on as logged.
        outcome = np.tile(np.arange(len(tally.pair)), 2)
        choice = np.append(tally.pair % n_actions, np.full(len(tally.pair), n_actions))
        state = tally.state[outcome]
        allowed = np.isfinite(penalties[state, choice])
        outcome = outcome[allowed]
        choice = choice[allowed]
        state = state[allowed]
        rows = np.column_stack([tally.visits, tally.visits.sum(1)])[state, choice]
        columns = self._columns(outcome, choice, tally.reward[outcome] - penalties[state, choice])
        model = MDP(columns, tally.count[outcome] / rows, minimize=False)
        best = optimum(altered(model, ending=np.pad(self._unseen_ends, ((0, 0), (0, 1)))), min(self.gamma, PATIENT))
        return np.where(model.active, best.policy, n_actions), best.relative

    def variances(self, values: Floats) -> Floats:
        """Each counts one more row of the pooled variance, so that a pair seen once is not certain."""
        targets = self.tally.targets(values, self.gamma)
        squares = self.tally.squares(targets, self._means(targets))
        sums = self.tally.by_pair(squares) + self.pooled_variance(squares)
        return np.where(self.support > 0, sums / np.maximum(self.support, 1) ** 2, 0.0)

    def valuation(self, choices: Floats, goal: Goal) -> Valuation:
        gamma = goal.discount
        patient = min(gamma, PATIENT)
        model = self.model.with_free_loops_ended() if gamma == 1 and not goal.per_step else self.model
        borrowed = self._borrowed(choices, goal)
        followed = handed_over(choices, borrowed)
        table = spelled_out(followed, self.behaviour)
        ending = (followed[:, :AS_LOGGED] * self._unseen_ends).sum(1)
        model = altered(model, ending=ending[:, None])
        chain = model.under(table)
        solution = optimum(chain, patient)
        values = solution.relative
        visits = expected_visits(chain.transitions(), goal.start, patient)
        if goal.per_step:
            visits *= 1 - patient
            value = solution.level + (1 - patient) * float(visits @ values)
        else:
            worths = solution.v if gamma == patient else model.sign * evaluate(model, table, gamma).numpy()
            with np.errstate(invalid="ignore"):  # it may gain for ever from one start, and lose from another
                value = float(goal.start[goal.start > 0] @ worths[goal.start > 0])
        targets = self.tally.targets(values, gamma)
        means = self._means(targets)
        q = np.column_stack([means, (self.behaviour * means).sum(1)])
        rows = np.column_stack([self.support, self.support.sum(1)])
        weights = visits[:, None] * followed / np.maximum(rows, 1)
        taken = visits[:, None] * choices[:, :AS_LOGGED]
        gaps = np.where(self.support >= SEEN, means - q[:, AS_LOGGED:], 0)
        unseen = taken[self.support < SEEN]
        doubt = self.spread_about_the_mix(targets, q) * np.sum(unseen**2) + np.sum(taken * borrowed * gaps) ** 2
        doubt += np.sum(visits * ending * values) ** 2 / PRIOR_ENDS
        return Valuation(value, values, q, weights, float(unseen.sum() / visits.sum()), float(doubt))

    def count_classes(self, table: Floats) -> int:
        """The number of sets of states that a policy never leaves."""
        return graphs.count_classes(self._closed_classes(table))

    def _closed_classes(self, table: Floats) -> Ints:
        label = graphs.closed_classes(chains.state_chain(self.model, table))[:-1]
        return np.where(self.model.active, label, -1)

    def _borrowed(self, choices: Floats, goal: Goal) -> Floats:
        """[S,A]: the share of each pair's steps that are taken from its state's logged mix instead.

        It is all of them for an unseen pair. A long-run average also needs the policy's states to be connected.
        """
        support = self.support
        share = BORROWED_ROWS / (support + BORROWED_ROWS)
        borrowed = np.where((support < SEEN) | empirical.is_scant(support, support.sum()), share, 0)
        if goal.per_step:
            label = self._closed_classes(spelled_out(handed_over(choices, borrowed), self.behaviour))
            if graphs.count_classes(label) > 1:
                borrowed[label >= 0] = share[label >= 0]
        return borrowed

    @cached_property
    def _unseen_ends(self) -> Floats:
        """[S,A]: a chance of ending for each pair whose rows may have missed the ends that its state has.

        Taken at their word, a few such pairs make an episode last for ever. The chance is the mean of a gamma prior
        around the state's own rate, after the pair's rows.
        """
        tally = self.tally
        rows = self.support
        ends = tally.by_pair(tally.count * (tally.landing == len(rows)))
        rate = ends.sum(1, keepdims=True) / np.maximum(rows.sum(1, keepdims=True), 1)
        is_doubtful = (ends < SEEN) & (rows * rate < TELLING_ENDS) & (rows < empirical.SCANT_SHARE * rows.sum())
        return np.where(is_doubtful & (rows >= SEEN), rate / (1 + rows * rate / PRIOR_ENDS), 0.0)

    def _means(self, targets: Floats) -> Floats:
        return self.tally.by_pair(self.tally.count * targets) / np.where(self.support > 0, self.support, 1)

    def _columns(self, outcome: Ints, choice: Ints, reward: Floats) -> Columns:
        n_states, n_actions = self.tally.shape
        state = self.tally.state[outcome]
        landing = self.tally.landing[outcome]
        ended = landing == n_states
        next_state = np.where(ended, state, landing)
        return Columns(state, choice, next_state, reward, ended, range(n_states), range(n_actions + 1))
