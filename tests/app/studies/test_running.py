"""Every built-in study, cut short: its table, and its figure."""

import types

import pytest
import yaml

from torchq.app.settings.schema import CONFIG_FOLDER

from support import figures, panels
from support.commands import (
    cell,
    rows,
    run,
    summary,
)

STUDIES = sorted({path.stem for path in (CONFIG_FOLDER / "experiment").glob("*.yaml")} - {"none", "predict"})
STEPS = {"mountain_car": 20_000, "cliff_walk": 5000}  # so that every run ends some episodes


@pytest.fixture(scope="module", params=STUDIES)
def study(request, tmp_path_factory):
    name = request.param
    folder = tmp_path_factory.mktemp(name)
    with figures.captured() as saved:
        run(folder, f"experiment={name} runs=8 steps={STEPS.get(name, 1000)}")
    (figure,) = saved
    table = [{key: cell(text) for key, text in row.items()} for row in rows(folder / "results.csv")]
    listed = yaml.safe_load((CONFIG_FOLDER / "experiment" / f"{name}.yaml").read_text("utf-8"))["panels"]
    return types.SimpleNamespace(name=name, folder=folder, figure=figure, table=table, panels=listed)


def drawn_rows(study):
    """The numbers that the figure shows, in the order of its panels."""
    by_panel = [
        panels.READERS[panel["draw"]](axis) for panel, axis in zip(study.panels, study.figure.axes, strict=True)
    ]
    assert all(by_panel), "a panel shows nothing"
    return [row for shown in by_panel for row in shown]


def test_the_table_equals_the_summarys_results(study):
    results = summary(study.folder)["results"]
    assert results
    assert study.table == [dict.fromkeys(study.table[0]) | row for row in results]


def test_the_png_has_something_in_every_panel(study):
    figures.assert_png_is_drawn(study.folder / f"{study.name}.png", study.figure)


def test_the_pdf_is_drawn(study):
    figures.assert_pdf_is_drawn(study.folder / f"{study.name}.pdf")


def test_the_figure_has_the_panels_that_the_study_lists(study):
    for panel, axis in zip(study.panels, study.figure.axes, strict=True):
        in_title = [panel["title"]] if "title" in panel else panel.get("where", {}).values()
        for words in in_title:
            assert str(words) in axis.get_title()


def test_the_figure_shows_the_tables_numbers(study):
    for drawn, row in zip(drawn_rows(study), study.table, strict=True):
        label = drawn.pop("trial", "")  # it leaves out what the panel's title or axis says
        assert label in row.get("trial", "")
        assert {key: row[key] for key in drawn} == drawn
