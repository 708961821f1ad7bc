"""The loop for large tables gives the usual loop's result, bit for bit."""

import pytest

import torchq as tq
from torchq.engine import cpu, strips

from support import same_state

MDP = tq.problems.garnet(30, 4, 5, seed=21, reward_noise=0.3)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(tq.RelativeQ, {}), (tq.DoubleQ, {"gain": [1, 10], "exploration": tq.exploration.Uniform()})],
    ids=["the defaults", "two tables, in a grid"],
)
def test_strips_change_nothing(kind, options, monkeypatch):
    def trained():
        agent = kind(MDP, 0.99, runs=38, **options)
        return agent, tq.train(agent, MDP, 1000, record=[333, 1000])["reward"]

    usual, earned = trained()
    monkeypatch.setattr(strips, "LEAST_TABLE_BYTES", 0)
    monkeypatch.setattr(strips, "STEPS", 100)
    monkeypatch.setattr(cpu, "walk", None)
    in_strips, earned_in_strips = trained()
    assert same_state(usual, in_strips)
    assert earned.equal(earned_in_strips)
