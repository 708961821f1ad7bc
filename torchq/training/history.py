"""What `train` records: each measure's mean and spread over the runs, at log-spaced steps."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from torchq.hints import Floats

POINTS_PER_DECADE = 10
SMALL_TABLE = 100  # steps per sweep, below which there are early points at every second place, not only each decade
DENSE_FROM = 20  # sweeps
MEAN = 0  # the places in a point's entry for a measure
DEVIATION = 1


@dataclass
class History:
    """What `train` recorded. `history["sup"]` is a curve of means over runs, one entry for each of `history.steps`.

    sup, span, mse: the error of `agent.estimate()` against its limit, over the pairs that sampling keeps
        visiting. mse is the sum of squares, so steps * mse tends to the trace of the covariance.
    q_sup: the sup error of `agent.q_values()` against the exact Q.
    optimal: 1 for a run whose greedy policy is worth the optimum in every state that is visited.
    greedy_return: on a simulator or a live environment, the mean return of the greedy policy, which plays episodes of
        its own at each point: at least one, and a twentieth of the steps since the last. NaN if none has ever ended.
    greedy_reward: that policy's reward per step, in the same play.
    reward: the mean reward per step while exploring there, since the last point.
    return: likewise, the mean return of the episodes that ended since then, or else of the last that did. A run that
        has ended none is left out, and it is NaN until some run has.
    changed: with finite states and no model, the share of the visited states whose greedy action is not what it was at
        the last point up to half the steps (or at the start of this call of `train`, if that was later).
    rare: likewise, the share of those states' pairs that have fewer than 10 samples, if the learner counts them.
    """

    runs: int = 0
    points: list[dict[str, Any]] = field(default_factory=list)  # each: step, seconds, and (mean, sd) by measure
    seconds: float = 0.0  # spent in training, compiling excluded
    updates: int = 0
    backend: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def steps(self) -> torch.Tensor:
        """The step count at each point."""
        return torch.tensor([point["step"] for point in self.points], dtype=torch.long)

    @property
    def measures(self) -> list[str]:
        """The names of what was recorded."""
        return [name for name in (self.points[-1] if self.points else ()) if name not in ("step", "seconds")]

    @property
    def updates_per_second(self) -> float:
        """The speed of training, over all runs together."""
        return self.updates / self.seconds if self.seconds else 0.0

    def __getitem__(self, measure: str) -> torch.Tensor:
        return self._column(measure, MEAN)

    def standard_error(self, measure: str) -> torch.Tensor:
        """The standard error of `history[measure]`; NaN with one run."""
        return self._column(measure, DEVIATION) / (math.sqrt(self.runs - 1) or math.nan)

    def add(self, step: int, per_run: dict[str, Floats]) -> None:
        """Appends a point, from each measure's [runs] values."""
        statistics = {name: _statistics(values) for name, values in per_run.items()}
        self.points.append({"step": step, "seconds": self.seconds} | statistics)

    def add_notes(self, notes: list[str]) -> None:
        """Keeps those that it does not have yet."""
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]

    @classmethod
    def merged(cls, parts: list["History"]) -> "History":
        """The history of all the parts' runs together. Their seconds add up."""
        runs = np.array([part.runs for part in parts])
        whole = cls(
            runs=int(runs.sum()),
            seconds=sum(part.seconds for part in parts),
            updates=sum(part.updates for part in parts),
            backend=parts[0].backend,
            notes=parts[0].notes,
        )
        for points in zip(*(part.points for part in parts), strict=True):
            whole.points.append({"step": points[0]["step"], "seconds": sum(point["seconds"] for point in points)})
            for name in parts[0].measures:
                means, deviations = np.array([point[name] for point in points]).T
                mean = np.average(means, weights=runs)
                variance = np.average(deviations**2 + (means - mean) ** 2, weights=runs)
                whole.points[-1][name] = [float(mean), math.sqrt(variance)]
        return whole

    def _column(self, measure: str, statistic: int) -> torch.Tensor:
        if self.points and measure not in self.measures:
            raise KeyError(" ".join([f"{measure} was not recorded, only {', '.join(self.measures)}.", *self.notes]))
        unknown = math.nan, math.nan
        return torch.tensor([point.get(measure, unknown)[statistic] for point in self.points], dtype=torch.float64)


def _statistics(values: Floats) -> list[float]:
    known = values[~np.isnan(values)]
    return [float(known.mean()), float(known.std())] if known.size else [math.nan, math.nan]


def recording_steps(done: int, until: int, steps_per_sweep: int, spacing: int = 1) -> list[int]:
    """The log-spaced step counts after `done`, up to and with `until`.

    They are sparse early on, where measuring would cost more than the steps between them. `spacing` keeps only
    one in so many, for a learner whose values are costly to read.
    """
    early_spacing = 2 if steps_per_sweep < SMALL_TABLE else POINTS_PER_DECADE
    points = {until}
    for place in range(POINTS_PER_DECADE * len(str(until))):
        step = round(10 ** (place / POINTS_PER_DECADE))
        earliest = DENSE_FROM * steps_per_sweep if place % early_spacing else steps_per_sweep // 2
        if done < step < until and step >= earliest and place % spacing == 0:
            points.add(step)
    return sorted(points)
