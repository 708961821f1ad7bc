"""The panels of a study that show what learners earn, and the policies that they end with."""

from typing import TYPE_CHECKING

import numpy as np

from torchq.app.output.summary import Row
from torchq.app.studies.study import Panel
from torchq.app.studies.trial import Trial
from torchq.display import curves
from torchq.display.policies import draw_policy
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.policies import commonest
from torchq.solvers.solutions import axis_names
from torchq.training.losses import losses

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def episodes(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """`measure` by episode. Its rows are the means over `episodes`, as far as every run has come."""
    first, last = panel.episodes
    rows: list[Row] = []
    for k, trial in enumerate(trials):
        if panel.measure not in trial.history.measures:
            raise InputError(f"this study needs the {panel.measure} of episodes, and its runs recorded none")
        x, (mean, error, _) = trial.history.series(panel.measure, "episode")
        curves.curve(axis, x[:last], curves.Series(mean[:last], error[:last]), trial.name(*panel.where), k)
        window = trial.history.episodes(panel.measure).numpy()[:, first : min(last, len(x))]
        row: Row = {"trial": trial.name(), "measure": panel.measure, "measured": None, "standard_error": None}
        if window.size:
            row |= _measured(window.mean(1))
        rows.append(row | {"episodes": f"{first + 1} to {min(last, len(x))}" if window.size else None})
    curves.label(axis, "episodes", panel.measure, trials[0].history.minimize)
    return rows


def policy(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """The commonest greedy action of the first trial's runs. Its row has that policy's worth on a model."""
    trial = trials[0]
    space = trial.agent.space
    chosen, _ = commonest(trial.agent.policy().numpy(), space.n_actions)
    names = panel.axes or axis_names(trial.mdp or space)
    draw_policy(axis, space.states, space.actions, chosen, coordinates=space.coordinates, axis_names=names)
    row: Row = {"trial": trial.name(), "measure": "greedy policy's worth", "measured": None}
    if trial.mdp:
        best, lost = losses(trial.mdp, trial.agent.gamma, chosen[None])
        row |= {"measured": best - space.sign * float(lost[0]) if len(lost) else None, "best": best}
    return [row]


def values(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """The best action's value along the states' first coordinate, for each value of the second, beside its limit."""
    trial = trials[0]
    space = trial.agent.space
    if space.coordinates is None or space.coordinates.shape[1] != 2:
        raise InputError("this study needs states that have two coordinates")
    x, line_of = space.coordinates.T
    best = space.sign * (space.sign * trial.agent.estimate()).amax(2).numpy()
    limit = space.sign * (space.sign * trial.prediction.target).amax(1).numpy()
    mean, error, _ = curves.Series.of_runs(best)
    across, name = panel.axes or ("First coordinate", "Second")
    for k, line in enumerate(np.unique(line_of)):
        here = line_of == line
        curves.curve(axis, x[here], curves.Series(mean[here], error[here], limit[here]), f"{name} {line:g}", k)
    axis.set(xlabel=across, ylabel="Value")
    if not trial.agent.options.delta:
        return []
    row: Row = {
        "trial": trial.name(),
        "measure": "estimated average",
        **_measured(trial.agent.average_reward().numpy()),
        "predicted": space.sign * trial.prediction.recursion.exact.level,
    }
    return [row]


def _measured(by_run: Floats) -> Row:
    mean, error, _ = curves.Series.of_runs(by_run)
    return {"measured": float(mean), "standard_error": float(error)}
