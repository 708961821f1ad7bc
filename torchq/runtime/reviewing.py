"""The work on the host at each review: the gain, the kind of exploration, and the values that exploration reads."""

import dataclasses

from torchq.rules import reviews, tuner_review
from torchq.rules.baselines import NoBaseline
from torchq.rules.counting import Counting
from torchq.rules.explorers import Switching
from torchq.rules.rule import Rule
from torchq.rules.transition import Progress
from torchq.rules.tuners import Probing
from torchq.runtime import counts
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan


def next_review(rule: Rule, progress: Progress) -> int | None:
    """The step count at the next one, if the rule has any left."""
    may_switch = isinstance(rule.exploration, Switching) and progress.sweeps < reviews.WARM_UP
    if may_switch or isinstance(rule.tuner, Probing) or _explores_by_solving(rule, progress):
        return reviews.next_review(progress)
    return None


def review(rule: Rule, plan: Plan[Options], before: Progress, progress: Progress) -> bool:
    """Holds one, after a loop that began at `before`. Returns whether the next block needs another loop."""
    kind = _kind_of_loop(rule, before)
    if isinstance(rule.tuner, Probing):
        alone = rule if plan.options.delta else dataclasses.replace(rule, baseline=NoBaseline())  # in a grid it has one
        tuner_review.review(alone, rule.tuner, progress, plan.layout, plan.traits.tables)
    if isinstance(rule.exploration, Switching):
        rule.exploration.review(progress, plan.space)
    if _explores_by_solving(rule, progress):
        assert isinstance(rule.gain, Counting)
        rule.values.weights.copy_(counts.solution(rule, rule.gain, plan.space))
    return kind != _kind_of_loop(rule, progress)


def _explores_by_solving(rule: Rule, progress: Progress) -> bool:
    return isinstance(rule.gain, Counting) and rule.exploration.follows_values() and not progress.synchronous


def _kind_of_loop(rule: Rule, progress: Progress) -> tuple[bool, bool]:
    lifts = isinstance(rule.tuner, Probing) and bool(rule.tuner.longest_lift.any())
    return lifts, progress.sweeps < reviews.WARM_UP
