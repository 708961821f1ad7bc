"""What the studies' panels find."""

import types

import pytest

from support.commands import run


def test_a_race_with_no_least_error_shows_the_errors(tmp_path):
    results = run(tmp_path, "experiment=compare experiment.algos=[q,relq] mdp=gridworld runs=2 steps=1000")["results"]
    assert [row["measure"] for row in results] == ["mse", "mse", "span", "span", "span"]  # the last is a difference


def test_double_q_learnings_error_falls_like_the_root_of_the_steps(tmp_path):
    results = run(tmp_path, "experiment=double_wainwright runs=300 steps=1000")["results"]
    assert [row["slope"] for row in results] == pytest.approx([-0.5] * 4, abs=0.06)


@pytest.fixture(scope="module")
def final_bias(tmp_path_factory):
    """Each arm's last row."""
    results = run(tmp_path_factory.mktemp("bias"), "experiment=double_bias runs=500 steps=1000")["results"]
    single, double = (row for row in results if row["step"] == 1000)
    return types.SimpleNamespace(single=single, double=double)


def test_q_learning_overestimates_a_gamble(final_bias):
    assert final_bias.single["bias"] > 0.3


def test_double_q_learning_removes_the_bias(final_bias):
    assert abs(final_bias.double["bias"]) < 4 * final_bias.double["standard_error"]
