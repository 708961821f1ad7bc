"""Natural order, against lists written in it and against Python's own sorting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchq.display.order import natural_order

from support.properties import seeded


def ordered(labels):
    return [labels[k] for k in natural_order(labels)]


@pytest.mark.parametrize(
    "labels",
    [
        [],
        [-3, 0.5, 2, 10],
        ["-10", "-2", "0.25", "0.5", "2", "10", "1e3"],
        ["tier 2", "Tier 3", "tier 10"],
        ["level -10", "level -2", "level 1"],
        ["part-2", "part-10"],
        ["a2", "a10", "b1"],
        ["0:2", "0:10", "1:0"],
        ["<5", "5-9", "10-19", "20+"],
        [(1,), (1, 2), (1, 10), (2, 0), "end"],
        ["(-1, 5)", "(1, 2)", "(1, 10)", "(10, 0)"],
        [((0, 2), "x2"), ((0, 2), "x10"), ((0, 10), "x1")],
        [1e-5, 2, "10", "more than 10"],
        [str(10**17 + k) for k in range(4)],
        ["2024-01-31", "2024-02-01", "2025-01-01"],
    ],
)
def test_shuffled_labels_come_back_in_order(labels):
    for seed in range(4):
        assert ordered([labels[k] for k in np.random.default_rng(seed).permutation(len(labels))]) == labels


@pytest.mark.parametrize("labels", [["new", "good", "worn", "broken"], ["nan", "inf", "", None, "\0"], [()]])
def test_labels_with_no_digits_keep_their_order(labels):
    assert ordered(labels) == labels


def test_so_do_families_of_numbered_labels_among_them():
    assert ordered(["wait", "order 10", "close", "order 3"]) == ["wait", "order 3", "order 10", "close"]


def test_so_do_such_entries_of_tuples():
    assert ordered([("new", 2), ("good", 1), ("new", 1)]) == [("new", 1), ("new", 2), ("good", 1)]


@seeded
@given(st.lists(st.tuples(st.integers(-200, 200), st.integers(-200, 200)), unique=True))
def test_pairs_go_as_python_sorts_them_however_they_are_written(pairs):
    expected = sorted(range(len(pairs)), key=pairs.__getitem__)
    for labels in pairs, list(map(str, pairs)), [f"stock {first} age {second}" for first, second in pairs]:
        assert natural_order(labels).tolist() == expected


@seeded
@given(st.lists(st.text() | st.floats() | st.integers() | st.none() | st.tuples(st.text(), st.integers())))
def test_any_labels_get_a_permutation(labels):
    assert sorted(natural_order(labels).tolist()) == list(range(len(labels)))
