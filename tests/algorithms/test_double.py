"""Double Q-learning."""

import pytest
import torch

import torchq as tq


@pytest.fixture
def updated():
    """Each table's value of the pair that 400 runs have updated once, from tables that disagree on the next state."""
    agent = tq.DoubleQ(tq.Space(2, 2), 0.5, step=1.0, runs=400, report="a")
    agent.values_weights[0::2, 2:4] = torch.tensor([9.0, 1.0])
    agent.values_weights[1::2, 2:4] = torch.tensor([2.0, 6.0])
    agent.update(0, 0, 1, 1)
    a = agent.estimate()[:, 0, 0].tolist()
    agent.report = "b"
    b = agent.estimate()[:, 0, 0].tolist()
    return list(zip(a, b, strict=True))


def test_one_tables_choice_is_valued_by_the_other(updated):
    assert set(updated) == {(1 + 2 / 2, 0), (0, 1 + 1 / 2)}


def test_a_fair_coin_picks_the_table_that_moves(updated):
    assert abs(sum(a > 0 for a, _ in updated) - 200) < 40
