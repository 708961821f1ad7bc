"""A user's rule, as in docs/new-rule.md. A stored checkpoint names this module."""

import torchq as tq
from torchq.kernel.primitives import length, where

TWO_ACTIONS = tq.MDP.from_arrays([[[1.0], [1.0]]], rewards=[[0.0, 4.0]])


class CautiousRule(tq.Rule):
    caution: float

    def lookahead(self, now, next_state):
        best = self.values.best(now.run, next_state)
        worst = best
        for action in range(length(self.values.actions)):
            score = self.values.score(now.run, next_state, action)
            worst = where((score < worst) & (score > -1e300), score, worst)
        return self.gamma * (best + self.caution * (worst - best)) - self.baseline.level(now.run)


class CautiousQ(tq.Agent):
    rule_type = CautiousRule

    def own_fields(self, weights):
        return {"caution": 0.25}


def with_rule(rule, **fields):
    """Q-learning on `TWO_ACTIONS` with its rule replaced. Each of the rule's own fields holds a number."""

    class Own(tq.QLearning):
        rule_type = rule

        def own_fields(self, weights):
            return {name: self.zeros() + value for name, value in fields.items()}

    return Own(TWO_ACTIONS, 0.5, step=0.5)
