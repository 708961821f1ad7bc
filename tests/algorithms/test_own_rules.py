"""What torchq claims about a user's own rule."""

import numpy as np
import pytest

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError

from support.rules import TWO_ACTIONS, CautiousQ, with_rule


class Halved(QRule):
    def lookahead(self, now, next_state):
        return 0.5 * self.gamma * self.values.best(now.run, next_state)


class Stated(CautiousQ):
    def exact(self, mdp):
        return tq.Exact(np.array([[0.25, 0.75]]), np.array([[3.0, 7.0]]), 0.0)


every_unknown_limit = pytest.mark.parametrize(
    "make", [lambda: CautiousQ(TWO_ACTIONS, 0.5, step=0.5), lambda: with_rule(Halved)], ids=["new", "changed"]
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
    assert (prediction.target.tolist(), prediction.rate) == ([[3, 7]], None)


def test_errors_are_measured_from_a_stated_limit():
    assert tq.train(Stated(TWO_ACTIONS, 0.5, step=0.5), TWO_ACTIONS, 1000)["sup"][-1] < 1e-9


def test_a_subclass_that_keeps_the_rule_keeps_its_theory():
    class Named(tq.QLearning):
        pass

    assert tq.theory.predict(Named(TWO_ACTIONS, 0.5), TWO_ACTIONS).rate == 1
