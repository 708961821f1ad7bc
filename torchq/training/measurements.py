"""The numbers of a history: each measure's mean and spread over the runs and, where that fits, each run's own."""

import dataclasses
import math
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from torchq import checks
from torchq.display import style
from torchq.engine.ledger import Ledger
from torchq.errors import InputError
from torchq.hints import Floats, Ints
from torchq.kernel import index
from torchq.kernel.compiler import jit
from torchq.protocols import Learner

MEAN = 0  # the places in a point's entry for a measure
DEVIATION = 1
KEPT_VALUES = 2**22  # of single runs, in all
BY_EPISODE = "return", "length"
NOT_ALL_KEPT = f"Each run's own curve is kept for the first {KEPT_VALUES:,} values of all, and at the last point."


@dataclass(repr=False)
class Measurements:
    """What a `History` keeps, with the ways to add to it, read it, split it and join it."""

    runs: int = 0
    points: list[dict[str, Any]] = field(default_factory=list)  # each: step, seconds, and (mean, sd) by measure
    seconds: float = 0.0  # spent in training, compiling excluded
    updates: int = 0
    backend: str = ""
    notes: list[str] = field(default_factory=list)
    minimize: bool = False
    settings: list[dict[str, object]] = field(default_factory=list)  # empty if all runs have the same
    setting_of_run: list[int] = field(default_factory=list)
    by_run: dict[str, dict[int, Floats]] = field(default_factory=dict, compare=False)  # by measure, and by point
    ledger: Ledger = field(default_factory=Ledger, compare=False)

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

    @property
    def labels(self) -> list[str]:
        """A name for each of `settings`."""
        return [", ".join(f"{key} = {style.short(value, 60)}" for key, value in row.items()) for row in self.settings]

    def __getitem__(self, measure: str) -> torch.Tensor:
        return self._column(measure, MEAN)

    def standard_error(self, measure: str) -> torch.Tensor:
        """The standard error of `history[measure]`; NaN with one run."""
        spare = torch.tensor(self._sizes - 1.0)
        return self._column(measure, DEVIATION) / spare.masked_fill(spare == 0, math.nan).sqrt()

    def per_run(self, measure: str) -> torch.Tensor:
        """[runs, points], each run's own curve. It is NaN at the points for which there was no room."""
        self._require(measure)
        table = np.full((self.runs, len(self.points)), np.nan)
        for point, values in self.by_run.get(measure, {}).items():
            table[:, point] = values
        return torch.from_numpy(table)

    def last(self, measure: str) -> torch.Tensor:
        """[runs], the last column of `per_run`."""
        self._require(measure)
        return torch.tensor(self.by_run.get(measure, {}).get(len(self.points) - 1, np.full(self.runs, np.nan)))

    def episodes(self, measure: str = "return") -> torch.Tensor:
        """[runs, episodes], the "return" or the "length" of each episode, with NaN past a run's last.

        It has each run's first ones, up to two million in all.
        """
        self._require(checks.choice("measure", measure, BY_EPISODE))
        return self.ledger.episodes(measure) if self.ledger.accounts else torch.empty(self.runs, 0, dtype=torch.float64)

    def split(self) -> list[Self]:
        """A history for each of `settings`, or just this one. The seconds are shared out by runs."""
        return [self._of_setting(number) for number in range(len(self.settings))] or [self]

    # For `train`.

    def follow(self, learner: Learner) -> None:
        """Takes on the learner's runs and settings, or refuses a learner whose history this is not."""
        grouping = learner.grouping
        groups = grouping.of_run.tolist() if grouping else []
        if self.points and (self.runs, self.setting_of_run) != (learner.runs, groups):
            raise InputError(f"that history is of other runs or settings than the agent's: {self!r}")
        self.runs = learner.runs
        self.settings = grouping.settings if grouping else []
        self.setting_of_run = groups

    def add(self, step: int, per_run: dict[str, Floats], diverged: Collection[int] = ()) -> None:
        """Appends a point, from each measure's [runs] values. The settings of the `diverged` runs get NaN."""
        groups = self._groups
        is_lost = np.isin(groups, groups[list(diverged)]) if diverged else np.False_
        if self.points and sum(map(len, self.by_run.values())) * self.runs > KEPT_VALUES:
            self.add_notes([NOT_ALL_KEPT])
            for kept in self.by_run.values():
                kept.pop(len(self.points) - 1, None)
        point: dict[str, object] = {"step": step, "seconds": self.seconds}
        for name, measured in per_run.items():
            values = np.where(is_lost, np.nan, measured)
            self.by_run.setdefault(name, {})[len(self.points)] = values
            point[name] = self._entry(*_statistics(values, groups))
        self.points.append(point)

    def add_notes(self, notes: list[str]) -> None:
        """Keeps those that it does not have yet."""
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]

    def note_divergence(self, reasons: dict[int, str]) -> None:
        """Warns once of each setting that has diverged, given one of its runs."""
        for run, reason in reasons.items():
            start = f"With {self.labels[self.setting_of_run[run]]} the measures are NaN, since a run "
            if not any(note.startswith(start) for note in self.notes):
                self.notes.append(f"{start}{reason}.")
                warnings.warn(self.notes[-1], stacklevel=4)

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """The history of all the parts' runs together, setting by setting. Their seconds add up."""
        first = parts[0]
        groups = np.concatenate([part._groups for part in parts])
        order = np.argsort(groups, kind="stable")
        whole = dataclasses.replace(
            first,
            runs=len(groups),
            points=[],
            seconds=sum(part.seconds for part in parts),
            updates=sum(part.updates for part in parts),
            notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
            setting_of_run=groups[order].tolist() if first.settings else [],
            by_run={name: {} for name in first.by_run},
            ledger=Ledger.joined([part.ledger for part in parts]).of_runs(order),
        )
        shares = np.array([part._sizes for part in parts]) / np.bincount(groups)
        for number, points in enumerate(zip(*(part.points for part in parts), strict=True)):
            whole.points.append({"step": points[0]["step"], "seconds": sum(point["seconds"] for point in points)})
            for name in first.measures:
                means, deviations = (
                    np.array([point[name] for point in points]).reshape(len(parts), 2, -1).swapaxes(0, 1)
                )
                mean = (shares * means).sum(0)
                whole.points[-1][name] = whole._entry(
                    mean, (shares * (deviations**2 + (means - mean) ** 2)).sum(0) ** 0.5
                )
                if all(number in part.by_run.get(name, ()) for part in parts):
                    values = np.concatenate([part.by_run[name][number] for part in parts])[order]
                    whole.by_run[name][number] = values
                    whole.points[-1][name] = whole._entry(*_statistics(values, groups[order]))
        return whole

    @property
    def _groups(self) -> Ints:
        return np.array(self.setting_of_run) if self.settings else np.zeros(self.runs, np.int64)

    @property
    def _sizes(self) -> Ints:
        return np.bincount(self._groups, minlength=1)

    def _entry(self, means: Floats, deviations: Floats) -> list[object]:
        return [means.tolist(), deviations.tolist()] if self.settings else [means.item(), deviations.item()]

    def _require(self, measure: str) -> None:
        if not self.points or measure in self.measures:
            return
        sentences = [f"{measure} was not recorded, only {', '.join(self.measures)}.", *self.notes]
        if measure in (*BY_EPISODE, "reward", "regret") and "reward" not in self.measures:
            sentences.append("On a trajectory in a model, train with earnings=True.")
        raise KeyError(" ".join(sentences))

    def _column(self, measure: str, statistic: int) -> torch.Tensor:
        self._require(measure)
        unknown = [math.nan] * len(self.settings) or math.nan
        column = [point[measure][statistic] if measure in point else unknown for point in self.points]
        return torch.tensor(column, dtype=torch.float64)

    def _of_setting(self, number: int) -> Self:
        runs = np.flatnonzero(self._groups == number)
        share = len(runs) / self.runs

        def own(name: str, entry: Any) -> object:
            return entry if name == "step" else entry * share if name == "seconds" else [part[number] for part in entry]

        return dataclasses.replace(
            self,
            runs=len(runs),
            points=[{name: own(name, entry) for name, entry in point.items()} for point in self.points],
            seconds=self.seconds * share,
            updates=round(self.updates * share),
            notes=list(self.notes),
            settings=[],
            setting_of_run=[],
            by_run={name: {k: values[runs] for k, values in kept.items()} for name, kept in self.by_run.items()},
            ledger=self.ledger.of_runs(runs),
        )


def _statistics(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each group's mean and standard deviation, over its values that are not NaN."""
    counts, sums, squares = np.zeros((3, groups.max() + 1))
    _add_up(values, groups, counts, sums, squares)
    with np.errstate(all="ignore"):
        return sums / counts, np.sqrt(squares / counts)


@jit
def _add_up(values: Floats, groups: Ints, counts: Floats, sums: Floats, squares: Floats) -> None:
    """`squares` are about the group's mean."""
    for run in range(len(values)):
        if not np.isnan(values[run]):
            counts[index(groups[run])] += 1
            sums[index(groups[run])] += values[run]
    for run in range(len(values)):
        if not np.isnan(values[run]):
            group = index(groups[run])
            deviation = values[run] - sums[group] / counts[group]
            squares[group] += deviation * deviation
