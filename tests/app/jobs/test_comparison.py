"""A sweep sets its jobs side by side. In this one, Q-learning at gamma = 1 fails."""

import types

import pytest

from torchq.app.settings.schema import flat

from support import figures, panels
from support.commands import (
    call,
    cell,
    rows,
    summary,
)

FINISHED = {"1": ("q", "0.9"), "2": ("relq", "1.0"), "3": ("relq", "0.9")}  # each job's algo and gamma
COLUMNS = {  # and where a job's summary has them
    "sup": "errors.sup.mean",
    "predicted_sup": "prediction.errors.sup",
    "span": "errors.span.mean",
    "mse": "errors.mse.mean",
    "optimal_share": "policy.optimal_share",
    "average": "average.mean",
    "updates_per_second": "speed.updates_per_second",
}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    with pytest.MonkeyPatch.context() as patch, figures.captured() as saved:
        patch.setenv("WANDB_MODE", "offline")
        said = call("-m", "algo=q,relq", "gamma=1,0.9", "steps=500", "runs=3", f"hydra.sweep.dir={folder}")
    return types.SimpleNamespace(folder=folder, said=said, table=rows(folder / "comparison.csv"), figure=saved[-1])


def test_the_sweep_ends_by_naming_the_failed_job(sweep):
    assert "1 of the sweep's jobs failed" in sweep.said
    assert "algo=q gamma=1" in sweep.said


def test_the_table_has_a_row_for_each_finished_job(sweep):
    assert [(row["job"], (row["algo"], row["gamma"])) for row in sweep.table] == list(FINISHED.items())


def test_the_table_has_only_what_varies_and_what_was_measured(sweep):
    assert set(sweep.table[0]) == {"job", "algo", "gamma", *COLUMNS, "sup_less_first", "low", "high"}


@pytest.mark.parametrize("column", COLUMNS)
def test_the_table_equals_the_jobs_summaries(column, sweep):
    expected = [flat(summary(sweep.folder / job)).get(COLUMNS[column]) for job in FINISHED]
    assert [cell(row[column]) for row in sweep.table] == expected


def test_the_figure_is_drawn(sweep):
    figures.assert_png_is_drawn(sweep.folder / "comparison.png", sweep.figure)


@pytest.mark.parametrize(("panel", "measure"), [(0, "sup"), (1, "span")])
def test_the_figure_shows_each_jobs_curve(panel, measure, sweep):
    expected = {}
    for job, (algo, gamma) in FINISHED.items():
        curves = rows(sweep.folder / job / "curves.csv")
        expected[f"gamma={gamma}, algo={algo}"] = [[float(row["step"]), float(row[measure])] for row in curves]
    drawn = panels.named_lines(sweep.figure.axes[panel])
    assert {label: points.tolist() for label, points in drawn.items()} == expected


def test_each_finished_job_is_a_wandb_run_in_the_sweeps_group(sweep):
    runs = sweep.folder.glob("*/wandb/offline-run-*/*.wandb")
    assert [sweep.folder.name.encode() in path.read_bytes() for path in runs] == [True] * 3


def test_a_second_sweep_into_the_folder_is_refused(sweep):
    assert "earlier sweep" in call("-m", "gamma=0.5,0.6", f"hydra.sweep.dir={sweep.folder}")
