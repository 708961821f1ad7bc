"""The tables and figures of a history."""

from collections.abc import Iterator, Mapping

import numpy as np

from torchq.app.output import figures
from torchq.app.output.figures import Drawing
from torchq.app.output.tables import Table, TableColumn
from torchq.display import curves
from torchq.hints import Floats
from torchq.training.comparing import Comparison
from torchq.training.history import BY_EPISODE, History

LEAST_EPISODES = 10  # that every run has finished, for a curve by episode
MAX_LEGEND = 16  # settings; of more, only some are named


def tables(history: History, predicted: Mapping[str, Floats]) -> dict[str, Table]:
    """The curves, each run's last values, and the curves by episode if there are any."""
    by_step: dict[str, TableColumn] = {}
    for name, column in history.table().items():
        by_step[name] = column
        measure = name.removesuffix("_se")
        if measure != name and measure in predicted:
            by_step[f"{measure}_predicted"] = predicted[measure]
    runs = history.labelled(np.array(history.setting_of_run, int)) | {"run": np.arange(history.runs)}
    found: dict[str, Table] = {
        "curves": by_step,
        "runs": runs | {name: history.last(name) for name in history.measures},
    }
    return found | {"episodes": history.table("episode")} if _has_episodes(history) else found


def drawings(history: History, predicted: Mapping[str, Floats]) -> Iterator[Drawing]:
    """With a curve for each setting."""
    named = Comparison(history).histories if history.settings else {"Measured": history}
    predicted = {name: values for name, values in predicted.items() if np.isfinite(values).any()}
    known = [name for name in history.measures if not history[name].isnan().all()]
    errors = tuple(name for name in ("sup", "span", "mse") if name in known)
    errors = errors[:1] if "reward" in known or history.settings else errors
    measures = curves.main_measures(known, errors) or known[:1]
    caption = "Means over runs, with 95% bands."
    if measures:
        has_dashes = any(measure in predicted for measure in measures)
        yield _drawing(
            "error", caption + " A dashed line is the prediction." * has_dashes, named, measures, "step", predicted
        )
    if _has_episodes(history):
        yield _drawing(
            "episodes", f"{caption} They go as far as every run has come.", named, list(BY_EPISODE), "episode", {}
        )


def _has_episodes(history: History) -> bool:
    if "return" not in history.measures:
        return False
    return bool((~history.episodes().isnan()).sum(1).min() >= LEAST_EPISODES)


def _drawing(
    name: str, caption: str, named: dict[str, History], measures: list[str], by: str, predicted: Mapping[str, Floats]
) -> Drawing:
    every = -(-len(named) // MAX_LEGEND)
    with figures.drawing(name, len(measures), caption, legend_below=len(named) > 1) as drawing:
        for axis, measure in zip(drawing.axes, measures, strict=True):
            for k, (label, history) in enumerate(named.items()):
                x, series = history.series(measure, by)
                shown = "" if k % every else label
                curves.curve(axis, x, series._replace(predicted=predicted.get(measure)), shown, k, len(named))
            curves.label(axis, f"{by}s", measure, history.minimize)
    return drawing
