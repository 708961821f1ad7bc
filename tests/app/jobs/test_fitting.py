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
