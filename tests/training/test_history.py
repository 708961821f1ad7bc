"""What a history measures."""

import types

import pytest

import torchq as tq

from support import close

SIX = tq.problems.six_state()


@pytest.fixture(scope="module")
def trained():
    agent = tq.RelativeQ(SIX, 0.9, runs=50)
    history = tq.train(agent, SIX, 150)
    return types.SimpleNamespace(agent=agent, history=history)


@pytest.mark.parametrize("measure", ["sup", "span", "mse", "optimal"])
def test_a_measure_is_the_mean_over_runs_with_its_standard_error(measure, trained):
    exact = tq.solve(SIX, 0.9)
    error = (trained.agent.estimate() - (exact.q - exact.q[SIX.mask].mean() / 1.1))[:, SIX.mask]
    by_run = {
        "sup": error.abs().amax(1),
        "span": error.amax(1) - error.amin(1),
        "mse": error.square().sum(1),
        "optimal": (trained.agent.policy() == exact.policy).all(1).double(),
    }[measure]
    assert by_run.std() > 0, "the runs agree, so the check means little"
    close(trained.history[measure][-1], by_run.mean())
    close(trained.history.standard_error(measure)[-1], by_run.std() / 50**0.5)


def test_the_updates_of_all_runs_are_counted(trained):
    assert trained.history.updates == 50 * 150


def test_unreachable_pairs_count_in_the_limit_but_not_in_the_error():
    mdp = tq.MDP.from_arrays([[[1, 0]], [[1, 0]]], rewards=[[1], [5]], start=0)
    agent = tq.RelativeQ(mdp, 0.5, runs=3, init=(0, 100), step=0.5)
    assert tq.train(agent, mdp, 200)["sup"][-1] < 1e-9
    assert agent.estimate()[:, 0].std() > 1
