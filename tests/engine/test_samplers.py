"""Sweeps and trajectories."""

import numpy as np

import torchq as tq

from support import close


def test_a_sweep_reads_before_it_writes():
    mdp = tq.MDP.from_arrays([[[0, 1]], [[1, 0]]], rewards=[[1], [2]])
    agent = tq.RelativeQ(mdp, 0.5, step=1.0, init=[[4], [8]])
    tq.train(agent, mdp, 1, sampling="sync")
    close(agent.estimate().flatten(), [1 + 4 - 6, 2 + 2 - 6])


def test_a_model_with_many_actions_and_uneven_outcome_counts_is_learned():
    random = np.random.default_rng(0)
    P = np.eye(40)[random.integers(40, size=(40, 11))]
    P[0] = 1 / 40
    mdp = tq.MDP.from_arrays(P, rewards=random.random((40, 11)))
    assert tq.train(tq.RelativeQ(mdp, 0.9, gain=5), mdp, 2e6)["sup"][-1] < 0.02
