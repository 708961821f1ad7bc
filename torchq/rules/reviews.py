"""When the host reviews a run's gain and exploration. The times depend on nothing that a run has seen."""

import bisect

from torchq import checks
from torchq.rules.transition import Progress

GROWTH = 1.2  # from one review to the next
SHORTEST = 4  # sweeps between two reviews, each of which reads all the tables a few times


def _sweeps_at_reviews() -> list[int]:
    sweeps = [0]
    while sweeps[-1] <= checks.MAX_WHOLE:
        sweeps.append(max(sweeps[-1] + SHORTEST, int(GROWTH * sweeps[-1])))
    return sweeps


SWEEPS = _sweeps_at_reviews()
WARM_UP = SWEEPS[bisect.bisect(SWEEPS, 1000)]  # sweeps, after which the gain and the kind of exploration are settled


def next_review(progress: Progress) -> int:
    """The step count at the next review."""
    return progress.step_at(SWEEPS[bisect.bisect(SWEEPS, progress.sweeps)])


def last_review(progress: Progress) -> int:
    """The step count at the review before the one that is being held."""
    return progress.step_at(SWEEPS[bisect.bisect_left(SWEEPS, progress.sweeps) - 1])
