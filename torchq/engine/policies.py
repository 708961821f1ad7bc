"""Policies that learn nothing, as compiled code follows them."""

import math

from torchq.engine.worlds import Fault
from torchq.kernel import Array, Num, Part, fold_in, index, length, uniform
from torchq.kernel.bits import ACTION
from torchq.kernel.foreign import call_back
from torchq.rules.transition import Moment
from torchq.values.functions import Observations, ValueFunction


class Policy(Part):
    """This one takes the action that the learner has chosen."""

    def act(self, seen: Observations, now: Moment, chosen: Num) -> Num:
        """The action in the state that the run sees."""
        return chosen


class Drawn(Policy):
    """Draws among the allowed actions, or evenly among those if it gives them no chance."""

    chances: Array  # [states, actions]; one row for a continuous space

    def act(self, seen: Observations, now: Moment, chosen: Num) -> Num:
        run = index(now.run)
        chances = self.chances[index(seen.position[run] if len(self.chances) > 1 else 0)]
        total = 0.0
        allowed = 0.0
        for action in range(len(chances)):
            total += chances[index(action)] * seen.allowed[run, index(action)]
            allowed += seen.allowed[run, index(action)]
        left = uniform(fold_in(now.bits, ACTION)) * (total if total > 0 else allowed)
        choice = 0
        for action in range(len(chances)):
            weight = (chances[index(action)] if total > 0 else 1.0) * seen.allowed[run, index(action)]
            choice = action if weight > 0 and left >= 0 else choice
            left -= weight
        return choice


class Greedy(Policy):
    """The first of the allowed actions with the best value. Each run has one lane."""

    values: ValueFunction

    def act(self, seen: Observations, now: Moment, chosen: Num) -> Num:
        self.values.show(seen, now.run, 0)
        state = self.values.state_of(seen, now.run, 0)
        choice = -1
        top = -math.inf
        for action in range(length(self.values.actions)):
            score = self.values.score(now.run, state, action)
            if seen.allowed[index(now.run), index(action)] and (choice < 0 or score > top):
                choice = action
                top = score
        return max(choice, 0)


class Asked(Policy):
    """Python gives each action: `callback(run, 0, 0)` returns 1 more than its index, or 0 if it failed."""

    callback: int  # its address

    def act(self, seen: Observations, now: Moment, chosen: Num) -> Num:
        answer = call_back(self.callback, now.run, 0, 0)
        if not 0 < answer <= seen.allowed.shape[1]:
            raise Fault
        return answer - 1
