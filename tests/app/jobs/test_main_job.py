"""The README's command, in a process of its own: what it prints, and every file that it leaves."""

import base64
import re
import subprocess
import sys
import types

import pytest

import torchq as tq

from support import close, figures
from support.commands import (
    rows,
    spawn,
    summary,
)

FIGURES = "policy", "error", "histograms", "eigenvalues"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    place = tmp_path_factory.mktemp("main")
    done = spawn(place, "algo=relq gamma=0.9999 steps=1e5 runs=200")
    assert done.returncode == 0, done.stderr
    (folder,) = place.glob("outputs/*/*")
    return types.SimpleNamespace(folder=folder, printed=done.stdout, summary=summary(folder))


@pytest.fixture(scope="module")
def expected():
    """The history of the same training, from Python."""
    mdp = tq.problems.six_state()
    return tq.train(tq.RelativeQ(mdp, 0.9999, runs=200), mdp, 100_000)


@pytest.fixture(scope="module")
def report(job):
    return (job.folder / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def wandb_file(job):
    (path,) = job.folder.glob("wandb/offline-run-*/*.wandb")
    return path


def saved_images(job):
    return sorted((job.folder / f"{name}.png").read_bytes() for name in FIGURES)


def test_it_says_where_the_step_size_came_from(job):
    assert "tuned from each run's own samples" in job.printed


def test_it_sets_the_settled_gain_beside_the_papers(job):
    assert re.search(r"median g is 3\.\d+ \(90% from 3 to [\d.]+\); the paper's is 1\.53\.", job.printed)


def test_it_says_how_many_runs_are_optimal(job):
    assert "optimal in 100.0%" in job.printed


def test_the_summary_has_the_librarys_error(job, expected):
    assert job.summary["errors"]["sup"]["mean"] == expected["sup"][-1]


def test_the_summary_has_students_interval(job, expected):
    half_width = job.summary["errors"]["sup"]["high"] - expected["sup"][-1]
    close(half_width, 1.971957 * expected.standard_error("sup")[-1], 1e-6)


def test_the_predicted_error_is_near_the_measured_one(job):
    assert job.summary["prediction"]["errors"]["sup"] == pytest.approx(job.summary["errors"]["sup"]["mean"], rel=0.1)


def test_the_curves_are_the_librarys(job, expected):
    assert [float(row["mse"]) for row in rows(job.folder / "curves.csv")] == expected["mse"].tolist()


def test_the_policy_is_the_optimal_one_by_label(job):
    policy = [(row["state"], row["action"]) for row in rows(job.folder / "policy.csv")]
    assert policy == list(zip("123456", "121032", strict=True))


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_drawn_as_png(name, job):
    figures.assert_png_is_drawn(job.folder / f"{name}.png")


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_drawn_as_pdf(name, job):
    figures.assert_pdf_is_drawn(job.folder / f"{name}.pdf")


def test_the_report_holds_the_figures(job, report):
    embedded = re.findall(r"data:image/png(?:;base64,)?([\w+/=]*)", report)
    assert sorted(map(base64.b64decode, embedded)) == saved_images(job)


def test_the_report_needs_no_network(report):
    assert not re.search("https?:", report)


def test_wandb_gets_the_curves(wandb_file):
    command = [sys.executable, "-m", "wandb", "leet", "history", "--keys", "curves/*", wandb_file]
    assert "curves/sup" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_wandb_gets_the_settings(wandb_file):
    assert b"algo.name" in wandb_file.read_bytes()


def test_wandb_gets_the_summary(wandb_file):
    assert b"errors.sup.mean" in wandb_file.read_bytes()


def test_wandb_gets_the_figures(job, wandb_file):
    logged = wandb_file.parent.glob("files/media/images/figures/*.png")
    assert sorted(path.read_bytes() for path in logged) == saved_images(job)
