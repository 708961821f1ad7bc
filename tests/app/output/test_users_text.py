"""A user's labels and column names, in what a job writes and prints."""

import re

import pytest

from support.commands import rows, run

LABELS = ["=1+1", "<script>alert(1)</script>", "007", r"$\frac$"]
SOURCES = ["mdp=file mdp.path", "log"]


@pytest.fixture(scope="module", params=SOURCES)
def folder(request, tmp_path_factory):
    """The results of a job on a table whose labels a spreadsheet, a browser or matplotlib could take for code."""
    place = tmp_path_factory.mktemp("labels")
    lines = [
        f"{state},{action},{LABELS[(k + j) % 4]},0.5,{k * j + shock}\n"
        for k, state in enumerate(LABELS)
        for j, action in enumerate(["@a", "b"], 1)
        for shock in (0, 1)
    ]
    (place / "it's é.csv").write_text("state,action,next_state,probability,cost\n" + "".join(lines), "utf-8")
    *group, key = request.param.split()
    run(place / "out", "gamma=0.9 steps=2000 runs=40", *group, f"{key}={place}/it's é.csv")
    return place / "out"


def test_states_stay_text_in_a_table(folder):
    assert [row["state"] for row in rows(folder / "policy.csv")] == ["'=1+1", *LABELS[1:]]


def test_actions_stay_text_in_a_table(folder):
    """A log this thin changes nothing, so its `action` is "as today", and the labels are in two other columns."""
    cells = {row[key] for row in rows(folder / "policy.csv") for key in ("action", "today", "greedy") if key in row}
    assert set() < cells - {"as today"} <= {"'@a", "b"}


def test_labels_stay_text_in_the_report(folder):
    report = (folder / "report.html").read_text("utf-8")
    assert "<script>" not in report
    assert "&lt;script&gt;" in report


@pytest.mark.parametrize("key", SOURCES)
def test_ignored_columns_are_listed(key, tmp_path, capsys):
    (tmp_path / "table.csv").write_text("state,action,next_state,probability,reward,shift\na,x,a,1,1,night\n")
    run(tmp_path / "out", f"{key}={tmp_path / 'table.csv'} steps=1 runs=1")
    assert re.search("ignored: .*shift", capsys.readouterr().out)
