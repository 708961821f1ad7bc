"""What a report leads with, and how its tables read."""

import re

import numpy as np
import pytest

from torchq.app.output import report
from torchq.app.output.decision import Decision
from torchq.app.output.report_tables import MAX_ROWS, shown

from support import figures
from support.commands import call, rows, run

pytestmark = pytest.mark.usefixtures("unsaved_figures")

TIERS = """state,action,next_state,probability,reward,terminated
tier 10,sell,tier 10,1,10,1
tier 2,sell,tier 2,1,2,1
tier 2,hold,tier 10,1,-1,0
tier 1,sell,tier 1,1,1,1
tier 1,hold,tier 2,1,-9,0
"""


def page_of(decision):
    return report.page("Title", decision, {}, "THE TEXT", {}, None, {"gamma": 1})


def headline(folder):
    return re.search(r'class="headline">\s*<p>(.*?)</p>', (folder / "report.html").read_text("utf-8"))[1]


def test_the_decision_comes_before_the_diagnostics_and_the_settings():
    more = {"MORE": {"state": ["OTHER ROW"]}}
    page = page_of(Decision(["HEADLINE"], {"state": ["ROW 1"]}, cautions=["CAUTION"], more_tables=more))
    places = [page.index(text) for text in ("HEADLINE", "ROW 1", "CAUTION", "OTHER ROW", "THE TEXT", "<details>")]
    assert places == sorted(places)


def test_every_part_of_a_decision_is_escaped():
    bad = "<script>"
    page = page_of(Decision([bad], {bad: [bad]}, (), [True], [bad], bad, bad, {bad: {bad: [bad]}}))
    assert bad not in page
    assert page.count("&lt;script&gt;") == 9


def test_highlighted_rows_are_not_cut_off():
    table = shown("", {"state": range(2000)}, np.arange(2000) % 900 == 1)
    assert len(table.rows) == MAX_ROWS + 2
    assert [row for row, flag in zip(table.rows, table.highlighted, strict=True) if flag] == [
        ("1",),
        ("901",),
        ("1801",),
    ]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (np.array([986693.2912, -5.0, np.nan, -np.inf]), ["986,693.29", "-5.00", "-", "-inf"]),
        (np.array([0.012345678, 0.5, 1e-12]), ["0.01235", "0.50000", "1e-12"]),
        (np.array([1.5e-30, 1.5e-300, 1e30]), ["1.5e-30", "1.5e-300", "1e+30"]),
        (np.array([12000, 0]), ["12,000", "0"]),
        (np.array([True, False]), ["yes", "no"]),
        ([2024, None, (1, 2)], ["2024", "-", "(1, 2)"]),
    ],
)
def test_amounts_line_up_and_labels_stay_as_they_are(column, expected):
    assert [cell for (cell,) in shown("", {"column": column}).rows] == expected


@pytest.fixture
def tiers(tmp_path):
    (tmp_path / "tiers.csv").write_text(TIERS)
    return f"mdp=file mdp.path={tmp_path / 'tiers.csv'} gamma=1"


@pytest.mark.parametrize("line", ["", "algo=relq steps=5000 runs=2"])
def test_a_job_has_its_states_in_natural_order_and_leads_with_their_worth(line, tiers, tmp_path):
    run(tmp_path / "run", f"{tiers} {line}")
    policy = [(row["state"], row["action"]) for row in rows(tmp_path / "run" / "policy.csv")]
    assert policy == [("tier 1", "sell"), ("tier 2", "hold"), ("tier 10", "sell")]
    assert "6.6666" in headline(tmp_path / "run")
    assert (tmp_path / "run" / "policy.png").exists()


def test_the_pairs_are_in_natural_order(tiers, tmp_path):
    run(tmp_path / "run", tiers)
    pairs = [(row["state"], float(row["q"]), float(row["advantage"])) for row in rows(tmp_path / "run" / "pairs.csv")]
    assert pairs == [("tier 1", 1, 0), ("tier 1", 0, -1), ("tier 2", 2, -7), ("tier 2", 9, 0), ("tier 10", 10, 0)]


def test_a_poor_policy_has_its_mistakes_highlighted(tmp_path):
    run(tmp_path, "steps=5 runs=1")
    assert "misses the best possible" in headline(tmp_path)
    assert 'class="highlighted"' in (tmp_path / "report.html").read_text("utf-8")


def test_a_job_that_evaluates_a_policy_recommends_nothing(tmp_path):
    run(tmp_path, "algo=td steps=50 runs=1")
    assert "recommends no actions" in headline(tmp_path)


def test_a_policy_on_two_continuous_coordinates_is_drawn(tmp_path):
    with figures.captured() as saved:
        run(tmp_path, "mdp=mountain_car steps=300 runs=2")
    assert saved[-1].axes[0].images[0].get_extent() == pytest.approx([-1.2, 0.6, -0.07, 0.07], rel=0.03)


def test_a_sweep_calls_costs_costs(tmp_path):
    (tmp_path / "toll.py").write_text(
        "import torchq as tq\n"
        "def step(state, action, rng):\n    return 1 - state, 1.0 + action, False\n"
        "toll = tq.Simulator(step, states=2, actions=2, start=0, minimize=True)\n"
    )
    line = f"-m seed=0,1 mdp=simulator mdp.path={tmp_path / 'toll.py'}:toll steps=200 runs=2 wandb.mode=disabled"
    with figures.captured() as saved:
        assert call(*line.split(), f"hydra.sweep.dir={tmp_path / 'sweep'}") is None
    assert all("cost" in axis.get_ylabel().lower() for axis in saved[-1].axes)
