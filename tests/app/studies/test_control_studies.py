"""The studies of what learners earn, with fewer runs, against the book's figures and exact values."""

import itertools

import pytest

from support.commands import run


def results(factory, line):
    """The rows of a study, by trial and measure. A difference has the measure "less" and that."""
    rows = run(factory.mktemp("study"), line)["results"]
    return {(row["trial"], "less " * ("less_first" in row) + row["measure"]): row for row in rows}


@pytest.fixture(scope="module")
def cliff(tmp_path_factory):
    return results(tmp_path_factory, "experiment=cliff_walk runs=100")


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    return results(tmp_path_factory, "experiment=access_control runs=16")


@pytest.fixture(scope="module")
def river(tmp_path_factory):
    return results(tmp_path_factory, "experiment=river_regret runs=20")


@pytest.mark.parametrize(("trial", "earned"), [("SARSA", -27), ("Q-learning", -50)])
def test_on_the_cliff_each_earns_what_the_book_shows(cliff, trial, earned):
    """The book's figure can be read to about 1."""
    row = cliff[trial, "return"]
    assert row["measured"] == pytest.approx(earned, abs=1 + 4 * row["standard_error"])


@pytest.mark.parametrize(("trial", "steps"), [("SARSA", 17), ("Q-learning", 13)])
def test_sarsa_takes_the_top_row_and_q_learning_the_edge(cliff, trial, steps):
    assert cliff[trial, "greedy policy's worth"]["measured"] == -steps


def test_the_paired_difference_on_the_cliff_is_clear(cliff):
    assert cliff["Q-learning", "less return"]["high"] < -15


@pytest.mark.parametrize("trial", ["SARSA", "Relative Q-learning"])
def test_on_the_queue_the_estimated_average_is_the_exact_one(queue, trial):
    """SARSA's constant step leaves its policy a little short of the limit's."""
    row = queue[trial, "estimated average"]
    assert row["measured"] == pytest.approx(row["predicted"], abs=4 * row["standard_error"] + 0.01 * (trial == "SARSA"))


def test_relative_q_learning_finds_the_best_policy_for_the_queue(queue):
    row = queue["Relative Q-learning", "greedy policy's worth"]
    assert row["measured"] == pytest.approx(row["best"], rel=1e-3)


def test_on_the_mountain_a_longer_step_learns_shorter_episodes(tmp_path_factory):
    rows = results(tmp_path_factory, "experiment=mountain_car runs=16")
    lengths = [150, *(row["measured"] for row in rows.values()), 100]
    assert len(lengths) == 5
    assert all(longer > shorter for longer, shorter in itertools.pairwise(lengths))


@pytest.mark.parametrize("trial", ["0.1-greedy", "Falling epsilon", "Softmax"])
def test_on_the_river_optimism_has_the_least_regret(river, trial):
    assert river[trial, "less regret"]["low"] > 0
