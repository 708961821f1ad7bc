"""Learners on models too large for predictions, or for memory."""

import pytest

import torchq as tq


def test_a_model_too_large_to_predict_still_trains():
    mdp = tq.problems.garnet(2000, 2, 3)
    history = tq.train(tq.RelativeQ(mdp, 0.9), mdp, 2000, sampling="sync")
    assert history["sup"][-1] < 0.1


def test_an_agent_that_cannot_fit_is_refused_with_size_and_remedy():
    with pytest.raises(ValueError, match=r"needs [\d,.]+ GB .* lower runs to"):
        tq.RelativeQ(tq.Space(10**6, 5), 0.9, runs=10**6)
