"""The step counts at which `train` records."""

import numpy as np

from torchq import checks
from torchq.checks import MAX_POINTS
from torchq.errors import InputError

POINTS_PER_DECADE = 10
SMALL_TABLE = 100  # steps per sweep, below which there are early points at every second place, not only each decade
DENSE_FROM = 20  # sweeps
LAST_GAP = 0.9  # of the steps: a later point would leave the last one only a few steps' earnings


def recording_steps(done: int, until: int, steps_per_sweep: int, spacing: int = 1, early: bool = False) -> list[int]:
    """The log-spaced step counts after `done`, up to and with `until`.

    Unless they are wanted `early`, they are sparse at first, where measuring would cost more than the steps between
    them. `spacing` keeps only one in so many, for a learner whose values are costly to read.
    """
    early_spacing = 1 if early else 2 if steps_per_sweep < SMALL_TABLE else POINTS_PER_DECADE
    points = {until}
    for place in range(POINTS_PER_DECADE * len(str(until))):
        step = round(10 ** (place / POINTS_PER_DECADE))
        earliest = DENSE_FROM * steps_per_sweep if place % early_spacing else steps_per_sweep // 2
        if done < step < LAST_GAP * until and step >= earliest and place % spacing == 0:
            points.add(step)
    return sorted(points)


def chosen_steps(record: object, done: int, until: int) -> list[int] | None:
    """Those that `train`'s `record` names, or None if it leaves them to us."""
    if isinstance(record, bool | np.bool_ | None):
        return None
    points = checks.array("record", record)
    if points.ndim == 0 and points.dtype.kind in "iuf":
        count = checks.whole("record, if it is a number of points,", record, 0, MAX_POINTS)
        return sorted({done - (done - until) * k // count for k in range(1, count + 1)} - {done}) if count else None
    if points.ndim != 1 or len(points) > MAX_POINTS:
        raise InputError(
            f"record must be True, False, a number of points or a list of step counts, at most {MAX_POINTS:,}; "
            f"got {record!r:.100}"
        )
    return sorted({checks.whole("each step in record", point, done + 1, until) for point in points.tolist()})
