"""The loops for large tables give the usual loops' results, bit for bit."""

import pytest
import torch

import torchq as tq
from torchq.engine import cpu, strips

from support import same_state

UNIFORM = tq.exploration.Uniform()
GARNET = tq.problems.garnet(30, 4, 5, seed=21, reward_noise=0.3)
# State 2 ends some episodes, and state 3 is a trap.
ENDS_AND_TRAPS = tq.MDP.from_outcomes(
    state=[0, 0, 1, 1, 2, 2, 3],
    action=[0, 1, 0, 1, 0, 0, 0],
    next_state=[1, 2, 0, 3, 0, 1, 3],
    probability=[1, 1, 1, 1, 0.5, 0.5, 1],
    rewards=[1, 2, 3, 4, 5, 6, 7],
    terminated=[False, False, False, False, True, False, False],
    start=[0.5, 0.5, 0, 0],
)


@pytest.mark.parametrize("runs", [1, 3, 38])
@pytest.mark.parametrize(
    ("kind", "mdp", "options"),
    [(tq.RelativeQ, GARNET, {}), (tq.QLearning, ENDS_AND_TRAPS, {"gain": 2, "exploration": UNIFORM})],
    ids=["the defaults", "ends and traps"],
)
def test_strips_change_nothing(kind, mdp, options, runs, monkeypatch):
    assert_strips_change_nothing(lambda: kind(mdp, 0.99, runs=runs, **options), mdp, monkeypatch)


def test_nor_for_two_tables_in_a_grid(monkeypatch):
    options = {"runs": 38, "gain": [1, 10], "exploration": UNIFORM}
    assert_strips_change_nothing(lambda: tq.DoubleQ(GARNET, 0.99, **options), GARNET, monkeypatch)


def assert_strips_change_nothing(make, mdp, monkeypatch):
    def trained():
        agent = make()
        return agent, tq.train(agent, mdp, 1000, record=[5, 333, 1000])["reward"]

    usual, earned = trained()
    monkeypatch.setattr(strips, "LEAST_BYTES", 0)
    monkeypatch.setattr(strips, "RING", 128)
    monkeypatch.setattr(cpu, "SMALL_JOB", 0)
    monkeypatch.setattr(cpu, "walk", None)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    in_strips, earned_in_strips = trained()
    assert same_state(usual, in_strips)
    assert earned.equal(earned_in_strips)


def test_fetching_a_sweeps_lookaheads_changes_nothing(monkeypatch):
    def trained():
        agent = tq.RelativeQ(GARNET, 0.99, runs=2, gain=2)
        tq.train(agent, GARNET, 20, sampling="sync")
        return agent

    usual = trained()
    monkeypatch.setattr(cpu, "MANY_STATES", 0)
    assert same_state(usual, trained())
