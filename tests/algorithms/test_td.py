"""Policy evaluation: TD(0), its relative form, and TD(lambda)."""

import pytest
import torch

import torchq as tq

from support import close

CHAIN = tq.problems.garnet(6, 1, 2, seed=3)
PSI = torch.linspace(0.2, 1, 6)[:, None].double()


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [(tq.TD, {}, [4, 3.5]), (tq.RelativeTD, {}, [2.5, 1.625]), (tq.TDLambda, {"lam": 0.5}, [3.875, 3.5])],
)
def test_evaluation_steps_by_hand(kind, options, expected):
    agent = kind(tq.Space(2, 3), 0.5, step=0.5, init=[[2], [4]], **options)
    agent.update(0, 2, 4, 1)  # td = 4, less 3 if relative
    agent.update(1, 1, 1, 0)  # td = -1, or 1 + 1.25 - 3.25 - 4 if relative
    close(agent.estimate().flatten(), [expected[0], expected[1] - 0.125 * (kind is tq.RelativeTD)])


def target(agent):
    return tq.theory.predict(agent, CHAIN).target


def test_td_1_aims_at_the_projection_of_the_true_values():
    exact = tq.solve(CHAIN, 0.8).v
    law = tq.theory.predict(tq.TD(CHAIN, 0.8), CHAIN).stationary_law[:, 0]
    projection = PSI * ((law * exact) @ PSI) / (law @ PSI**2)
    close(target(tq.TDLambda(CHAIN, 0.8, lam=1, features=PSI)), projection)


def test_td_lambda_converges_to_its_own_root_and_not_to_that_of_td_0():
    agent = tq.TDLambda(CHAIN, 0.8, lam=0.7, features=PSI, runs=8)
    apart = (target(agent) - target(tq.TD(CHAIN, 0.8, features=PSI))).abs().max()
    assert tq.train(agent, CHAIN, 1e6)["sup"][-1] < 0.1 * apart
