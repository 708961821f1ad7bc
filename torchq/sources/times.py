"""The times of a log's rows."""

from typing import NamedTuple

import numpy as np

from torchq.files.spellings import narrow
from torchq.hints import Dates, Floats, Ints
from torchq.mdp import codes


class Times(NamedTuple):
    """Most logs have far fewer times than rows, so each time is kept once."""

    distinct: Dates | Floats  # in rising order
    rank: Ints  # each row's index into them

    @classmethod
    def of(cls, values: Dates | Floats, value_of_row: Ints | None = None) -> Times:
        """From some times, and each row's index among them. By default there is one for each row."""
        ticks = (values - values.min()).astype(float)
        if ticks.max() < codes.SLOTS_PER_ROW * len(ticks) and (ticks == np.rint(ticks)).all():
            rank = codes.dense(ticks.astype(np.int64))[1]
        else:
            rank = np.unique(values, return_inverse=True)[1]
        distinct = values[codes.first_rows(rank, int(rank.max()) + 1)]
        rank = rank.astype(narrow(len(distinct)))
        return cls(distinct, rank if value_of_row is None else rank[value_of_row])

    @property
    def dated(self) -> bool:
        """Whether the times are dates, and not plain numbers."""
        return self.distinct.dtype.kind == "M"

    def elapsed(self) -> Floats:
        """For each different time, the seconds since the first, or the difference from it."""
        since = self.distinct - self.distinct[0]
        return since / np.timedelta64(1, "s") if self.dated else since
