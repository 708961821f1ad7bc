"""What `train` records, as tables and figures."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from torchq import checks
from torchq.display import curves, style
from torchq.display.frames import TableColumn, frame
from torchq.errors import InputError
from torchq.hints import Ints
from torchq.training.measurements import BY_EPISODE as BY_EPISODE
from torchq.training.measurements import DEVIATION as DEVIATION
from torchq.training.measurements import MEAN as MEAN
from torchq.training.measurements import Measurements

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

MAIN_MEASURES = "greedy_return", "greedy_reward", "return", "reward", "sup", "span"  # the first that is known


class History(Measurements):
    """What `train` recorded. `history["sup"]` is a curve of means over runs, one entry for each of `history.steps`.

    If the runs have different settings, it has a column for each of `history.settings`.

    sup, span, mse: the error of `agent.estimate()` against its limit, over the pairs that sampling keeps
        visiting. mse is the sum of squares, so steps * mse tends to the trace of the covariance. A network
        has only span, against the exact Q.
    q_sup: the sup error of `agent.q_values()` against the exact Q.
    optimal: 1 for a run whose greedy policy is worth the optimum in every state that is visited.
    greedy_return: on a simulator or a live environment, the mean return of the greedy policy, which plays episodes of
        its own at each point: at least one, and a twentieth of the steps since the last. NaN if none has ever ended.
    greedy_reward: that policy's reward per step, in the same play.
    reward: the mean reward per step while learning, since the last point.
    return: likewise, the mean return of the episodes that ended since then, or else of the last that did. A run that
        has ended none is left out, and it is NaN until some run has.
    length: their mean number of steps.
    regret: on a model, how much less was earned so far than the best policy earns, with no discount. Where nothing
        ends, that policy earns the best average at each step. Otherwise it earns the best total in each episode.
    changed: with finite states and no model, the share of the visited states whose greedy action is not what it was at
        the last point up to half the steps (or at the start of this call of `train`, if that was later).
    rare: likewise, the share of those states' pairs that have fewer than 10 samples, if the learner counts them.
    """

    def table(self, by: str = "step") -> dict[str, TableColumn]:
        """The columns of `to_frame`, for use without pandas."""
        parts = [part._plain_table(checks.choice("by", by, ("step", "episode", "run"))) for part in self.split()]
        sizes = [len(next(iter(part.values()))) for part in parts]
        labels = self.labelled(np.repeat(np.arange(len(parts)), sizes))
        return labels | {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def to_frame(self, by: str = "step") -> pandas.DataFrame:
        """A row for each setting and "step" or "episode", with means and standard errors; or each "run" and step."""
        return frame(self.table(by))

    def labelled(self, numbers: Ints) -> dict[str, TableColumn]:
        """The columns that name those of the settings. A step size is not called "step" there, as a count is."""
        rows = [self.settings[number] for number in numbers.tolist()] if self.settings else []
        keys = self.settings[0] if self.settings else {}
        return {"step_size" if key == "step" else key: [row[key] for row in rows] for key in keys}

    def series(self, measure: str, by: str = "step") -> tuple[Ints, curves.Series]:
        """One setting's curve, against the "step", or the "episode" as far as every run has come."""
        if checks.choice("by", by, ("step", "episode")) == "step":
            return self.steps.numpy(), curves.Series(self[measure].numpy(), self.standard_error(measure).numpy())
        values = self.episodes(measure).numpy()
        values = values[:, ~np.isnan(values).any(0)]
        return np.arange(1, values.shape[1] + 1), curves.Series.of_runs(values)

    def plot(self, measure: str | None = None, axis: Axes | None = None, *, by: str = "step", label: str = "") -> Axes:
        """Draws a measure against the "step" or the "episode", with 95% bands, and returns the matplotlib Axes.

        By default it is what was earned, if that was recorded, and else the error.
        """
        names = [f"{label}, {name}" if label else name for name in self.labels] or [label]
        return plot_curves(dict(zip(names, self.split(), strict=True)), measure, axis, by)

    def main_measure(self, by: str = "step") -> str:
        """The one that is shown by default."""
        known = [name for name in self.measures if not self[name].isnan().all()]
        found = [name for name in (*(BY_EPISODE if by == "episode" else MAIN_MEASURES), *known) if name in known]
        if not found:
            raise InputError("nothing was recorded; train with record=True")
        return found[0]

    def __repr__(self) -> str:
        runs = f"{self.runs:,} runs" + (f" in {len(self.settings):,} settings" if self.settings else "")
        last = self.points[-1] if self.points else {}
        measures = [name if self.settings else f"{name}={last[name][MEAN]:.4g}" for name in self.measures]
        size = f"{last.get('step', 0):,} steps, {len(self.points):,} points"
        return f"History({runs}, {size}; {', '.join(measures) or 'empty'})"

    def _plain_table(self, by: str) -> dict[str, torch.Tensor]:
        if by == "run":
            runs = torch.arange(self.runs).repeat_interleave(len(self.points))
            values = {name: self.per_run(name).flatten() for name in self.measures}
            return {"run": runs, "step": self.steps.repeat(self.runs)} | values
        table = {"step": self.steps} if by == "step" else {}
        for name in self.measures if by == "step" else BY_EPISODE:
            places, series = self.series(name, by)
            columns = {by: places, name: series.mean, f"{name}_se": series.error}
            table |= {key: torch.from_numpy(column) for key, column in columns.items()}
        return table


def plot_curves(histories: dict[str, History], measure: str | None, axis: Axes | None, by: str) -> Axes:
    """`History.plot`, for histories of one setting each, by name. It goes on from the curves that the Axes have."""
    first = next(iter(histories.values()))
    measure = measure or first.main_measure(by)
    with style.plotting(axis) as drawn:
        earlier = len(drawn.lines)
        for k, (name, history) in enumerate(histories.items()):
            curves.curve(drawn, *history.series(measure, by), name, earlier + k, len(histories))
        curves.label(drawn, f"{by}s", measure, first.minimize)
        style.legend(drawn, list(zip(*drawn.get_legend_handles_labels(), strict=True)))
    return drawn
