"""Maxmin Q-learning."""

import pytest
import torch

import torchq as tq

from support import SIGMAS, close, small_model


def test_it_bootstraps_from_the_best_of_the_least():
    agent = tq.MaxminQ(tq.Space(2, 2), 0.5, step=1.0, tables=3)
    agent.values_weights[:, 2:4] = torch.tensor([[9.0, 4], [2, 6], [7, 8]]).double()  # whose minima are 2 and 4
    agent.update(0, 0, 1.0, 1)
    assert sorted(agent.values_weights[:, 0].tolist()) == [0, 0, 3]


def test_each_table_learns_equally_often():
    agent = tq.MaxminQ(small_model(), 0.5, gain=1, tables=3)
    tq.train(agent, small_model(), 30_000)
    visits = agent.gain_visits[:, :10].sum(1)
    assert (visits - 10_000).abs().max() < SIGMAS * (30_000 * 2 / 9) ** 0.5


def test_with_one_table_it_is_q_learning():
    agents = [tq.MaxminQ(small_model(), 0.9, runs=2, tables=1), tq.QLearning(small_model(), 0.9, runs=2)]
    for agent in agents:
        tq.train(agent, small_model(), 2000)
    close(*(agent.estimate() for agent in agents), 1e-12)


def test_more_tables_turn_the_upward_bias_into_a_downward_one():
    mdp = tq.problems.maximization_bias()
    biases = []
    for tables in 1, 2, 8:
        agent = tq.MaxminQ(mdp, 1, runs=300, step=0.1, tables=tables, exploration=tq.exploration.Uniform())
        tq.train(agent, mdp, 20_000, record=False)
        biases.append(float(agent.estimate()[:, 0, 1].mean() - tq.solve(mdp, 1).q[0, 1]))
    assert biases[0] > 0.2 > biases[1] > 0 > biases[2]


def test_the_relative_form_stays_accurate_near_1():
    mdp = tq.problems.six_state()
    history = tq.train(tq.RelativeMaxminQ(mdp, 0.9999, runs=20), mdp, 300_000)
    assert history["optimal"][-1] == 1
    assert history["span"][-1] < 3


@pytest.mark.parametrize("tables", [0, 2.5, 1000])
def test_a_number_of_tables_that_makes_no_sense_is_refused(tables):
    with pytest.raises(ValueError, match="tables must be a whole number"):
        tq.MaxminQ(tq.Space(1, 1), 0.5, tables=tables)
