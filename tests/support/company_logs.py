"""Problems of the kind that companies log, and their logs, made without torchq's samplers.

`fit`'s method and constants were chosen on `offers`, `fleet`, `neglected_fleet`, `subscribers` and `debts`.
The others are held out.
"""

from typing import NamedTuple

import numba
import numpy as np

import torchq as tq

HABIT = 0.9  # the share of the usual action
WORSE = 0.02  # the share of today's worth by which a policy must fall short to count as worse


class Company(NamedTuple):
    mdp: tq.MDP
    gamma: float
    usual: list[int]  # what is done today in each state
    proposed: list[int]  # a policy that someone has suggested

    def behaviour(self, habitual):
        """[S,A] probabilities: uniform, or mostly the usual action."""
        allowed = self.mdp.admissible.astype(float)
        if not habitual:
            return allowed / allowed.sum(1, keepdims=True)
        usual = np.eye(self.mdp.n_actions)[self.usual]
        others = allowed - usual
        table = HABIT * usual + (1 - HABIT) * others / np.maximum(others.sum(1, keepdims=True), 1)
        return table / table.sum(1, keepdims=True)

    def worth(self, policy, start=None):
        """A policy's exact long-run average, or its value from a start distribution (by default, the model's)."""
        values = tq.evaluate(self.mdp, policy, self.gamma)
        if values.average is not None:
            return values.average
        return float(values.numpy() @ (self.mdp.initial if start is None else np.asarray(start)))


def _model(rows, paid, **options):
    state, action, next_state, probability, amount, ended = zip(*rows, strict=True)
    return tq.MDP.from_outcomes(state, action, next_state, probability, terminated=ended, **{paid: amount}, **options)


def offers(seed=0):
    """12 tiers of customers, and 4 offers whose values are close beside the noise of a purchase."""
    random = np.random.default_rng(seed)
    rows = []
    for tier in range(12):
        for offer in range(4):
            buys = (32 + tier + 5.5 * random.normal()) / 400
            up = 0.25 + 0.02 * random.normal()
            for move, chance in (1, up), (-1, 0.25), (0, 0.75 - up):
                after = min(max(tier + move, 0), 11)
                rows.append((tier, offer, after, chance * buys, 400.0, False))
                rows.append((tier, offer, after, chance * (1 - buys), 0.0, False))
    return Company(_model(rows, "rewards"), 1.0, [tier // 3 for tier in range(12)], [1] * 6 + [2] * 6)


def fleet(wear_cost=1.0, usual=(0, 0, 0, 0, 1, 1, 2, 2), service=70, replacement=260.0):
    """A machine with 8 degrees of wear is run, serviced or replaced. It breaks down rarely, at a great cost."""
    rows = []
    for wear in range(8):
        breaks = 0.002 * 1.6**wear
        running = 8.0 + wear_cost * wear
        rows.append((wear, 0, 0, breaks, running + 900, False))
        rows.append((wear, 0, min(wear + 1, 7), (1 - breaks) * 0.25, running, False))
        rows.append((wear, 0, wear, (1 - breaks) * 0.75, running, False))
        rows.append((wear, 1, max(wear - 2, 0), 0.8, running + service, False))
        rows.append((wear, 1, wear, 0.2, running + service, False))
        rows.append((wear, 2, 0, 1.0, replacement, False))
    return Company(_model(rows, "costs", start=0), 1.0, list(usual), [0] * 3 + [1] * 4 + [2])


def neglected_fleet():
    """The habit is so poor that the random departures from it help."""
    return fleet(4.0, (0, 0, 0, 0, 0, 0, 1, 2))


def well_kept_fleet():
    """Upkeep is cheap and the habit is good, so an action looks best mostly when its few rows missed a breakdown."""
    return fleet(usual=(0, 0, 1, 1, 2, 2, 2, 2), service=20, replacement=40.0)


def subscribers():
    """Six degrees of engagement. A subscriber is left alone, given a discount or called, until they leave."""
    rows = []
    for level in range(6):
        for action, (price, rises, stays) in enumerate([(0, 0.15, 1.0), (6, 0.3, 0.8), (9, 0.2, 0.4)]):
            leaves = stays * 0.25 * 0.65**level
            for spent, chance in (0.5, 0.8), (3.0, 0.2):
                paid = spent * (10 + 3 * level) - price
                rows.append((level, action, level, chance * leaves, paid, True))
                for move, odds in (1, rises), (-1, 0.25), (0, 0.75 - rises):
                    after = min(max(level + move, 0), 5)
                    rows.append((level, action, after, chance * (1 - leaves) * odds, paid, False))
    mdp = _model(rows, "rewards", start=[0, 0.3, 0.5, 0.2, 0, 0])
    return Company(mdp, 1.0, [1, 1, 0, 0, 0, 0], [2, 2, 1, 1, 0, 0])


def debts():
    """A debt of 500 is 1 to 6 months overdue. Each month it is left, chased by letter or phone, or settled."""
    rows = []
    for month in range(6):
        for action, (price, urgency, share) in enumerate([(0, 1, 1), (3, 1.3, 1), (18, 1.9, 1), (5, 3.2, 0.7)]):
            pays = urgency * 0.2 * 0.7**month
            vanishes = 0.02 * (1 + month)
            rows.append((month, action, month, pays, 500.0 * share - price, True))
            rows.append((month, action, month, vanishes, -price, True))
            rows.append((month, action, min(month + 1, 5), 1 - pays - vanishes, -price, False))
    return Company(_model(rows, "rewards", start=0), 1.0, [0, 1, 1, 1, 2, 2], [1, 2, 2, 2, 3, 3])


def call_centre():
    """Up to 11 callers wait, at a cost of 2 each. One to three agents answer, and a lost call costs 30."""
    rows = []
    for waiting in range(12):
        for extra in range(3):
            served = min(waiting, 1 + extra)
            for calls, chance in enumerate([0.25, 0.35, 0.22, 0.12, 0.06]):
                queue = waiting - served + calls
                cost = 2.0 * waiting + 7 * (1 + extra) + 30 * max(queue - 11, 0)
                rows.append((waiting, extra, min(queue, 11), chance, cost, False))
    return Company(_model(rows, "costs", start=0), 1.0, [0] * 3 + [1] * 5 + [2] * 4, [0] * 2 + [1] * 2 + [2] * 8)


def shop():
    """A shelf for 9 items, restocked with 0, 2, 4 or 6, under a discount of 0.95."""
    rows = []
    for stock in range(10):
        for order in range(min(3, (9 - stock) // 2) + 1):
            held = stock + 2 * order
            for demand, chance in enumerate([0.15, 0.25, 0.25, 0.15, 0.1, 0.06, 0.04]):
                sold = min(held, demand)
                profit = 8.0 * sold - 3 * 2 * order - 4 * (order > 0) - 0.4 * (held - sold)
                rows.append((stock, order, held - sold, chance, profit, False))
    return Company(_model(rows, "rewards"), 0.95, [2, 1, 1, 1, 1, 0, 0, 0, 0, 0], [3, 3, 2, 0, 0, 0, 0, 0, 0, 0])


def logged(mdp, behaviour, rows, seed):
    """The columns of a trajectory, as `tq.Log`'s keywords. It starts again after each episode."""
    outcomes = mdp.outcomes
    state_of = outcomes.pair // mdp.n_actions
    chance = np.asarray(behaviour).ravel()[outcomes.pair] * outcomes.probability
    draws = np.random.default_rng(seed).random((rows, 2))
    chosen = _walk(state_of + _running_sums(state_of, chance), outcomes.landing, mdp.initial.cumsum(), draws)
    return {
        "state": state_of[chosen],
        "action": outcomes.pair[chosen] % mdp.n_actions,
        "next_state": outcomes.next_state[chosen],
        "cost" if mdp.minimize else "reward": mdp.sign * outcomes.reward[chosen],
        "terminated": outcomes.landing[chosen] == mdp.n_states,
        "states": range(mdp.n_states),
        "actions": range(mdp.n_actions),
    }


class Trial(NamedTuple):
    """Three estimates as (truth, value, low, high), and the worth of four policies, signed to be maximised."""

    recommended: tuple
    gain: tuple
    proposed: tuple
    today: float
    policy: float
    greedy: float
    best: float

    def is_worse(self, worth):
        return worth < self.today - WORSE * abs(self.today)


def trial(company, behaviour, rows, seed):
    """Fits one log, and judges the fit by the true model. In a state with no data, today's practice goes on."""
    mdp = company.mdp
    fit = tq.fit(tq.Log(**logged(mdp, behaviour, rows, seed)), company.gamma)
    start = None if mdp.episodic else fit.start
    policies = behaviour, fit.policy, fit.greedy, tq.solve(mdp, company.gamma).policy, company.proposed
    *worths, proposed = (company.worth(mdp.policy_table(each, elsewhere=behaviour), start) for each in policies)
    today, recommended, *_ = worths
    # The gain is that of the changes. Where the advice is to go on as today, the true behaviour goes on.
    changes = {state: action for state, action in fit.recommendations.items() if not isinstance(action, dict)}
    gain = mdp.sign * (company.worth(mdp.policy_table(changes, elsewhere=behaviour), start) - today)
    judged = [
        (recommended, fit.evaluate()),
        (gain, fit.improvement()),
        (proposed, fit.evaluate(company.proposed)),
    ]
    estimates = [(truth, each.value, each.low, each.high) for truth, each in judged]
    return Trial(*estimates, *(mdp.sign * worth for worth in worths))


def _running_sums(state_of, chance):
    """Within each state, ending at exactly 1."""
    parts = np.split(chance, np.flatnonzero(np.diff(state_of)) + 1)
    return np.concatenate([part.cumsum() / part.cumsum()[-1] for part in parts])


@numba.njit
def _walk(edges, landing, starts, draws):
    chosen = np.empty(len(draws), np.int64)
    state = len(starts)
    for row in range(len(draws)):
        if state == len(starts):
            state = np.searchsorted(starts, draws[row, 0] * starts[-1], side="right")
        chosen[row] = np.searchsorted(edges, state + draws[row, 1], side="right")
        state = landing[chosen[row]]
    return chosen
