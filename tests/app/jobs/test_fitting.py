"""A job on a log."""

import types

import pytest

from support.commands import ROOT, rows, run


def fitted(folder, more=""):
    line = f"log={ROOT / 'examples' / 'maintenance.csv'} columns.state=condition columns.action=decision {more}"
    result = run(folder, line, "columns.next_state=next week")
    return types.SimpleNamespace(folder=folder, summary=result)


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("solved"))


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("replayed"), "algo=relzap")


@pytest.fixture(scope="module")
def seen_pairs(solved):
    return [row for row in rows(solved.folder / "pairs.csv") if row["rows"] != "0"]


def test_a_log_is_solved_by_default(solved):
    assert solved.summary["algorithm"] == "The empirical model"


def test_a_log_is_replayed_to_an_algorithm_that_is_named(replayed):
    assert replayed.summary["algorithm"] == "RelativeZapQ"


def test_the_replayed_average_lies_in_the_solved_interval(solved, replayed):
    interval = solved.summary["average"]
    assert interval["low"] < replayed.summary["average"]["mean"] < interval["high"]


def test_the_table_and_the_summary_agree_on_the_unseen_pairs(solved, seen_pairs):
    assert len(seen_pairs) == 15 - solved.summary["unseen_pairs"]


def test_every_seen_pair_has_an_interval_around_its_value(seen_pairs):
    for row in seen_pairs:
        assert float(row["q_low"]) < float(row["q"]) < float(row["q_high"])


def test_the_summary_has_the_saving_over_today(solved):
    worth = solved.summary["worth"]["per_step"]
    assert worth["improvement"]["mean"] == pytest.approx(worth["today"]["mean"] - worth["policy"]["mean"])
    assert 0 < worth["improvement"]["low"] < worth["improvement"]["mean"]


def test_today_costs_about_what_the_rows_did(solved):
    costs = [float(row["cost"]) for row in rows(ROOT / "examples" / "maintenance.csv")]
    assert solved.summary["worth"]["per_step"]["today"]["mean"] == pytest.approx(sum(costs) / len(costs), rel=0.01)


def test_the_table_has_the_rows_behind_each_action(solved):
    logged = rows(ROOT / "examples" / "maintenance.csv")
    for row in rows(solved.folder / "policy.csv"):
        behind = sum((each["condition"], each["decision"]) == (row["state"], row["action"]) for each in logged)
        assert int(row["action_rows"]) == behind


def test_the_report_leads_with_the_decision(solved):
    report = (solved.folder / "report.html").read_text("utf-8")
    parts = "Change what is done in 3 of 5 states", "Estimated saving", "What to do in each state", "Diagnostics"
    places = [report.index(part) for part in parts]
    assert places == sorted(places)


def test_a_log_that_supports_no_change_says_so(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state\na,x,1,a\na,y,2,a\n")
    summary = run(tmp_path / "out", f"log={tmp_path / 'log.csv'}")
    assert "The log supports no change" in capsys.readouterr().out
    assert summary["worth"]["total"]["improvement"] == {"mean": 0, "low": 0, "high": 0}
