"""An allowance for what a pair's rows have not shown yet.

Rows that missed a rare event understate both the mean and the spread. So each pair's variance counts one more row that
is as far off as rows typically are. And, as in Fay and Feuer's interval for weighted counts (1997), each side of an
interval counts one more extreme row, in the pair where that would matter most.
"""

from typing import NamedTuple

import numpy as np

from torchq.hints import Floats, Ints
from torchq.offline.evidence import AS_LOGGED, Evidence, Valuation
from torchq.offline.tally import TalliedRows


class Surprises(NamedTuple):
    """Squared residuals. The extremes are by seen pair: the largest that the same action had in another state."""

    typical: float
    loss: Floats
    gain: Floats

    @classmethod
    def under(cls, valuation: Valuation, gamma: float, tallied: TalliedRows, evidence: Evidence) -> Surprises:
        """Those of the targets r + gamma * V(landing), with a policy's V."""
        tally = tallied.tally
        targets = tally.targets(valuation.values, gamma)
        means = valuation.q[:, :AS_LOGGED]
        residual = targets - means.ravel()[tally.pair]
        lowest, highest = tallied.extreme_deviations
        action = tally.pair[tally.firsts] % tally.shape[1]
        return cls(
            evidence.pooled_variance(tally.squares(targets, means)),
            _largest_elsewhere(np.maximum.reduceat(-(residual + lowest), tally.firsts), action) ** 2,
            _largest_elsewhere(np.maximum.reduceat(residual + highest, tally.firsts), action) ** 2,
        )

    def capped(self, other: Surprises) -> Surprises:
        """The smaller of each."""
        loss = np.minimum(self.loss, other.loss)
        return Surprises(min(self.typical, other.typical), loss, np.minimum(self.gain, other.gain))

    def variances(self, slope: Floats, evidence: Evidence) -> tuple[float, float]:
        """The allowance below and above an estimate that gains `slope`, by outcome, if a row's target gains 1."""
        tally = evidence.tally
        matters = slope[tally.firsts] != 0
        slope = slope[tally.firsts][matters]
        if not len(slope) or np.isinf(self.typical):
            return (self.typical, self.typical) if len(slope) else (0.0, 0.0)
        pair = tally.pair[tally.firsts][matters]
        rows = evidence.support.ravel()[pair]
        typical = self.typical * float(evidence.leverage.ravel()[pair] @ slope**2)
        of_one_more = (slope * rows / (rows + 1)) ** 2
        loss = self.loss[matters] - self.typical
        gain = self.gain[matters] - self.typical
        below = np.max(of_one_more * np.where(slope > 0, loss, gain), initial=0)
        above = np.max(of_one_more * np.where(slope > 0, gain, loss), initial=0)
        return typical + float(below), typical + float(above)


def _largest_elsewhere(sizes: Floats, group: Ints) -> Floats:
    """For each entry, the largest of 0 and the other entries of its group."""
    largest = np.zeros(len(sizes))
    for one in np.unique(group):
        members = np.flatnonzero(group == one)
        record = sizes[members].argmax()
        largest[members] = max(sizes[members[record]], 0)
        largest[members[record]] = np.delete(sizes[members], record).max(initial=0)
    return largest
