"""Merging agents that each trained some of the runs."""

import types

import pytest

import torchq as tq
from torchq.training.shards import merged as merged_agents

from support import close, same_state, small_model


@pytest.fixture(scope="module", params=[tq.DoubleQ, tq.Sarsa, tq.RelativeZapQ, tq.RelativeTD])
def trained(request):
    """Five runs in one agent, and then the same runs in two."""
    mdp = small_model()
    agents = [
        request.param(mdp, 0.9, runs=runs, first_run=first, init="random") for runs, first in [(5, 0), (1, 0), (4, 1)]
    ]
    histories = [tq.train(agent, mdp, 500) for agent in agents]
    return types.SimpleNamespace(agents=agents, histories=histories)


def test_merged_shards_equal_one_process(trained):
    whole, *shards = trained.agents
    assert same_state(whole, merged_agents(shards))


def test_merged_histories_equal_that_of_one_process(trained):
    whole, *shards = trained.histories
    merged = tq.History.merged(shards)
    close(merged["mse"], whole["mse"])
    close(merged.standard_error("mse"), whole.standard_error("mse"))
