"""A rule and a model of your own, for the command line:

python run.py algo=examples/own_rule.py:CautiousQ mdp=examples/own_rule.py:machine algo.caution=[0,0.2,0.4]
"""

from dataclasses import dataclass

import torchq as tq
from torchq.kernel import admissible, length, minimum, where


class CautiousRule(tq.Rule):
    """Bootstraps from a blend of the best and the worst next action."""

    caution: float

    def lookahead(self, now, next_state):
        best = self.values.best(now.run, next_state)
        worst = best
        for action in range(length(self.values.actions)):
            score = self.values.score(now.run, next_state, action)
            worst = where(admissible(score), minimum(worst, score), worst)
        return self.discounted(now.run, best + self.caution * (worst - best))


@dataclass(frozen=True, kw_only=True)
class CautiousOptions(tq.Options):
    caution: float = 0.25


class CautiousQ(tq.Agent):
    rule_type = CautiousRule
    traits = tq.Traits(name="cautious", options=CautiousOptions, delta=1.0)

    def own_fields(self, weights):
        return {"caution": self.options.caution}


def wear_and_tear(wear, action):
    if action == "replace":
        yield 1.0, 0, 7.0
    else:
        yield 0.6, wear, wear
        yield 0.4, min(wear + 1, 4), wear


machine = tq.MDP.from_function(wear_and_tear, ["run", "replace"], start=0, minimize=True)
