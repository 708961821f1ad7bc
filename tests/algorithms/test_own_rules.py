"""What torchq claims about a user's own rule."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.kernel import coin

from support import close
from support.rules import TWO_ACTIONS, CautiousQ, with_rule


class Forgetful(QRule):
    """It looks ahead only half of the time, which autograd cannot follow."""

    def lookahead(self, now, next_state):
        return coin(now.bits) * self.gamma * self.values.best(now.run, next_state)


class ForgetfulQ(tq.Agent):
    rule_type = Forgetful


class Stated(ForgetfulQ):
    def exact(self, mdp):
        return tq.Exact(np.array([[0.0, 1.0]]), np.array([[4 / 3, 16 / 3]]), 0.0)


class StatedCautious(CautiousQ):
    def exact(self, mdp):
        return tq.Exact(np.array([[0.25, 0.75]]), np.array([[3.0, 7.0]]), 0.0)


every_unknown_limit = pytest.mark.parametrize(
    "make", [lambda: ForgetfulQ(TWO_ACTIONS, 0.5, step=0.5), lambda: with_rule(Forgetful)], ids=["new", "changed"]
)


@every_unknown_limit
def test_an_unknown_limit_gets_no_prediction(make):
    with pytest.raises(InputError, match="does not say what it converges to"):
        tq.theory.predict(make(), TWO_ACTIONS)


@every_unknown_limit
def test_no_error_is_measured_from_an_unknown_limit(make):
    history = tq.train(make(), TWO_ACTIONS, 200)
    assert history.measures == ["optimal"]
    with pytest.raises(KeyError, match="define its `exact`"):
        history["sup"]


def test_a_stated_limit_is_predicted_with_no_rate():
    prediction = tq.theory.predict(Stated(TWO_ACTIONS, 0.5, step=0.5), TWO_ACTIONS)
    assert (prediction.target.tolist(), prediction.rate) == ([[4 / 3, 16 / 3]], None)


def test_errors_are_measured_from_a_stated_limit():
    agent = Stated(TWO_ACTIONS, 0.5, gain=2)
    error = tq.train(agent, TWO_ACTIONS, 100_000)["sup"][-1]
    close(error, (agent.estimate() - torch.tensor([4, 16]).double() / 3).abs().max())
    assert error < 0.05


def test_a_stated_limit_of_a_smooth_rule_is_its_target():
    assert tq.theory.predict(StatedCautious(TWO_ACTIONS, 0.5, step=0.5), TWO_ACTIONS).target.tolist() == [[3, 7]]


def test_a_rule_with_no_noise_reaches_its_stated_limit():
    assert tq.train(StatedCautious(TWO_ACTIONS, 0.5, step=0.5), TWO_ACTIONS, 1000)["sup"][-1] < 1e-9


def test_a_subclass_that_keeps_the_rule_keeps_its_theory():
    class Named(tq.QLearning):
        pass

    assert tq.theory.predict(Named(TWO_ACTIONS, 0.5), TWO_ACTIONS).rate == 1
