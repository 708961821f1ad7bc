"""Policy iteration in exact fractions. It shares no code with torchq, and takes gamma = 1 as a limit."""

import math
from collections import defaultdict
from fractions import Fraction


class Oracle:
    def __init__(self, outcomes, gamma):
        listed = defaultdict(list)
        for outcome in outcomes:
            listed[outcome.state, outcome.action].append(outcome)
        self.moves = {}
        self.reward = {}
        self.actions = defaultdict(list)
        for (state, action), row in listed.items():
            total = sum(Fraction(each.probability) for each in row)
            self.reward[state, action] = sum(Fraction(each.probability) * Fraction(each.reward) for each in row) / total
            self.moves[state, action] = defaultdict(Fraction)
            for each in row:
                if not each.terminated:
                    self.moves[state, action][each.next_state] += Fraction(each.probability) / total
            self.actions[state].append(action)
        self.states = sorted(self.actions)
        rarest = [min(each.probability for each in outcomes if each.state == state) for state in self.states]
        self.longest = 2 ** int(10 - sum(map(math.log2, rarest)))  # no policy takes more steps to end or to mix
        largest = 2 ** int(math.log2(1 + max(abs(each.reward) for each in outcomes)))
        self.gamma = Fraction(gamma) if gamma < 1 else 1 - Fraction(1, 2**200 * self.longest**2 * largest)

    def values(self, policy, reward=None):
        """Gaussian elimination on the rows of I - gamma P, with the reward under the key None."""
        rows = {}
        for state in self.states:
            row = defaultdict(Fraction, {to: -self.gamma * p for to, p in self.moves[state, policy[state]].items()})
            row[state] += 1
            row[None] = self.reward[state, policy[state]] if reward is None else reward[state]
            for earlier in self.states[: self.states.index(state)]:
                factor = row.pop(earlier, 0)
                if factor:
                    for column, entry in rows[earlier].items():
                        row[column] -= factor * entry
            pivot = row.pop(state)
            rows[state] = {column: entry / pivot for column, entry in row.items()}
        values = {}
        for state in reversed(self.states):
            values[state] = rows[state].pop(None) - sum(entry * values[to] for to, entry in rows[state].items())
        return values

    def q(self, values, state, action):
        return self.reward[state, action] + self.gamma * sum(
            p * values[to] for to, p in self.moves[state, action].items()
        )

    def solve(self, policy=None):
        """The optimal policy and its values. They do not depend on the first policy, which only saves time."""
        policy = {state: self.actions[state][0] if policy is None else policy[state] for state in self.states}
        while True:
            values = self.values(policy)
            better = {
                state: max([policy[state], *self.actions[state]], key=lambda action: self.q(values, state, action))
                for state in self.states
            }
            if better == policy:
                return policy, values
            policy = better

    def sizes(self, policy):
        """Each state's own scale: its value if every reward counted by its size."""
        return self.values(policy, {state: abs(self.reward[state, policy[state]]) for state in self.states})

    def means(self, policy, values):
        """At gamma = 1, the long-run mean of a function of the state."""
        return self.values(policy, {state: (1 - self.gamma) * value for state, value in values.items()})
