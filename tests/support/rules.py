"""A user's rule, as in docs/new-rule.md. A stored checkpoint names this module."""

import torchq as tq
from torchq.kernel.primitives import length, where


class CautiousRule(tq.Rule):
    caution: float

    def lookahead(self, now, next_state):
        best = worst = self.values.best(now.run, next_state)
        for action in range(length(self.values.actions)):
            score = self.values.score(now.run, next_state, action)
            worst = where((score < worst) & (score > -1e300), score, worst)
        return self.gamma * (best + self.caution * (worst - best)) - self.baseline.level(now.run)


class CautiousQ(tq.Agent):
    rule_type = CautiousRule

    def own_fields(self, weights):
        return {"caution": 0.25}
