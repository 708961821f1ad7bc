"""Comparisons on common random numbers, and how a history is shown."""

import numpy as np
import pytest
import scipy.stats
import torch
from matplotlib.figure import Figure

import torchq as tq
from torchq.errors import InputError
from torchq.training import measurements
from torchq.training.comparing import difference

from support import close, small_model

MDP = small_model()
SIX = tq.problems.six_state()


@pytest.mark.parametrize(("sizes", "test"), [((9, 9), scipy.stats.ttest_rel), ((9, 5), scipy.stats.ttest_ind)])
def test_a_difference_has_the_paired_or_welchs_interval(sizes, test):
    first, second = (np.random.default_rng(size + k).normal(k, 1 + k, size) for k, size in enumerate(sizes))
    expected = test(first, second, **{"equal_var": False} if sizes[0] != sizes[1] else {})
    close(difference(first, second, 0.9), [first.mean() - second.mean(), *expected.confidence_interval(0.9)])


def test_one_run_gives_a_difference_with_no_interval():
    value, low, high = difference(np.array([3.0]), np.array([1.0]))
    assert value == 2
    assert np.isnan([low, high]).all()


def test_the_same_learner_twice_differs_by_nothing_whatever_its_seed_was():
    agents = {"a": tq.QLearning(MDP, 0.9, runs=5, seed=1), "b": tq.QLearning(MDP, 0.9, runs=5, seed=2)}
    assert tq.compare(agents, MDP, 500).difference("a", "b") == (0, 0, 0)


def test_common_random_numbers_make_the_interval_far_narrower():
    comparison = tq.compare({gain: tq.RelativeQ(SIX, 0.9, runs=100, gain=gain) for gain in (3, 3.3)}, SIX, 5000)
    _, low, high = comparison.difference("3", "3.3")
    apart = 2 * 1.96 * np.hypot(*(comparison[name].standard_error("sup")[-1].item() for name in ("3", "3.3")))
    assert high - low < apart / 5


def test_learners_on_unequal_terms_are_named():
    agents = [tq.RelativeQ(SIX, 0.9, gain="paper"), tq.Sarsa(SIX, 0.9, gain=3)]
    informed, explored = tq.compare(agents, SIX, 100).notes
    assert informed == "Only RelativeQ had a step size from the true model."
    assert "Sarsa by EpsilonGreedy(epsilon=0.1)" in explored


def test_a_learner_with_a_head_start_is_refused():
    agent = tq.QLearning(MDP, 0.9)
    tq.train(agent, MDP, 10)
    with pytest.raises(InputError, match="has taken 10 steps already"):
        tq.compare([agent], MDP, 10)


@pytest.fixture(scope="module")
def grid():
    return tq.train(tq.Sarsa(MDP, 0.9, **tq.grid(4, step=[0.1, 0.5])), MDP, 1000, record=5)


def test_a_grids_means_are_those_of_its_settings_runs(grid):
    by_setting = grid.per_run("regret").view(2, 4, 5)
    close(grid["regret"], by_setting.mean(1).T)
    close(grid.standard_error("regret"), by_setting.std(1).T / 2)
    assert grid.steps.tolist() == [200, 400, 600, 800, 1000]


def test_a_grids_settings_are_compared_run_by_run(grid):
    frame = tq.Comparison(grid).to_frame("regret", against="step = 0.5")
    last = grid.last("regret")
    close(frame.loc["step = 0.1", ["difference", "low", "high"]], difference(last[:4].numpy(), last[4:].numpy()))


@pytest.mark.parametrize(
    ("by", "columns", "rows"), [("step", ["step", "sup", "sup_se"], 10), ("run", ["run", "step", "sup"], 40)]
)
def test_a_frame_has_a_row_for_each_setting_and_point(grid, by, columns, rows):
    frame = grid.to_frame(by)
    assert (list(frame)[:4], len(frame)) == (["step_size", *columns], rows)
    close(frame[frame.step == 1000].groupby("step_size").sup.mean(), grid["sup"][-1])


def test_a_curve_by_episode_goes_as_far_as_every_run_has_come(grid):
    returns = grid.episodes()[:4]
    shared = int((~returns.isnan()).sum(1).min())
    first, _ = grid.plot(by="episode", axis=Figure().add_subplot()).lines
    close(first.get_ydata(), returns[:, :shared].mean(0))
    close(grid.to_frame("episode").query("step_size == 0.1")["return"], returns[:, :shared].mean(0))


def test_plots_on_one_axis_are_told_apart(grid):
    axis = Figure().add_subplot()
    for name, history in zip(("slow", "$fast"), grid.split(), strict=True):
        history.plot("regret", axis, label=name)
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ["slow", "$fast"]
    assert axis.lines[0].get_color() != axis.lines[1].get_color()
    assert (axis.get_ylabel(), axis.get_xscale()) == ("Regret", "linear")


def test_reprs_are_short(grid):
    assert repr(grid).startswith("History(8 runs in 2 settings, 1,000 steps, 5 points; sup, ")
    assert max(len(repr(each)) for each in (grid, grid.split()[0], tq.Comparison(grid), tq.History())) < 250


def test_single_runs_are_kept_while_they_fit_and_at_the_last_point(monkeypatch):
    monkeypatch.setattr(measurements, "KEPT_VALUES", 25)
    history = tq.train(tq.QLearning(MDP, 0.9, runs=2), MDP, 500, record=5, earnings=False)
    assert history.per_run("sup")[0].isnan().tolist() == [False, False, True, True, False]
    assert not history["sup"].isnan().any()
    assert torch.equal(history.last("sup"), history.per_run("sup")[:, -1])


def test_a_history_of_other_runs_is_refused(grid):
    with pytest.raises(InputError, match="other runs or settings"):
        tq.train(tq.Sarsa(MDP, 0.9, runs=8), MDP, 10, history=grid)


def test_progress_shows_a_bar(capsys):
    tq.train(tq.QLearning(MDP, 0.9), MDP, 1000, progress=True)
    assert "100%" in capsys.readouterr().err
