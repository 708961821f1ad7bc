"""The tutorial runs in a real Jupyter kernel, and shows what its text says."""

import json
import types

import nbclient
import nbformat
import pytest
from traitlets.config import Config

from support.commands import ROOT

REPORT = """
import json
print(json.dumps({
    "lead": race.difference("SARSA", "Q-learning").low,
    "faded": faded["return"][-1].item(),
    "best": scan.settings[scan["sup"][-1].argmin()]["gain"],
    "best_gain": predictions[1].best_gain,
    "ratio": measured / predicted,
}))
"""


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(REPORT))
    on_files = Config({"KernelManager": {"transport": "ipc", "ip": str(folder / "kernel")}})
    nbclient.NotebookClient(notebook, config=on_files).execute(cwd=folder)
    *outputs, report = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return types.SimpleNamespace(outputs=outputs, **json.loads(report.text))


def test_it_draws_its_figures(tutorial):
    assert sum("image/png" in output.get("data", {}) for output in tutorial.outputs) == 4


def test_its_progress_bar_reaches_the_end(tutorial):
    assert any("100%" in output.get("text", "") for output in tutorial.outputs)


def test_it_gives_no_warning(tutorial):
    assert [output.text for output in tutorial.outputs if "Warning" in output.get("text", "")] == []


def test_sarsa_earns_more(tutorial):
    assert tutorial.lead > 0


def test_a_fading_epsilon_earns_the_best_return(tutorial):
    assert tutorial.faded == -13


def test_the_grid_and_the_theory_pick_the_same_gain(tutorial):
    assert tutorial.best == round(tutorial.best_gain)


def test_the_new_rules_error_is_as_predicted(tutorial):
    """The mean of 1,000 runs has a standard error of 3%."""
    assert tutorial.ratio == pytest.approx(1, abs=0.12)
