"""Users' own rules: what torchq claims about them, and what it says of their mistakes."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.kernel.primitives import index

from support import close
from support.rules import CautiousQ

MDP = tq.MDP.from_arrays([[[1.0], [1.0]]], rewards=[[0.0, 4.0]])


class Halved(QRule):
    def lookahead(self, now, next_state):
        return 0.5 * self.gamma * self.values.best(now.run, next_state)


def with_rule(rule, **fields):
    class Own(tq.QLearning):
        rule_type = rule

        def own_fields(self, weights):
            return {name: self.zeros() + value for name, value in fields.items()}

    return Own(MDP, 0.5, step=0.5)


@pytest.mark.parametrize("make", [lambda: CautiousQ(MDP, 0.5, step=0.5), lambda: with_rule(Halved)])
def test_nothing_is_claimed_about_an_unknown_limit(make):
    with pytest.raises(InputError, match="does not say what it converges to"):
        tq.theory.predict(make(), MDP)
    history = tq.train(make(), MDP, 200)
    assert history.measures == ["optimal"]
    with pytest.raises(KeyError, match="define its `exact`"):
        history["sup"]


def test_a_stated_limit_is_used_with_no_covariance():
    class Stated(CautiousQ):
        def exact(self, mdp):
            return tq.Exact(np.array([[0.25, 0.75]]), np.array([[3.0, 7.0]]), 0.0)

    agent = Stated(MDP, 0.5, step=0.5)
    prediction = tq.theory.predict(agent, MDP)
    assert (prediction.target.tolist(), prediction.rate) == ([[3, 7]], None)
    assert tq.train(agent, MDP, 1000)["sup"][-1] < 1e-9


def test_a_subclass_that_keeps_the_rule_keeps_its_theory():
    class Named(tq.QLearning):
        pass

    assert tq.theory.predict(Named(MDP, 0.5), MDP).rate == 1


def test_a_field_named_plan_is_the_users_own(tmp_path):
    class Planning(QRule):
        plan: torch.Tensor

    agent = with_rule(Planning, plan=7.5)
    tq.save(agent, tmp_path / "agent")
    assert tq.load(tmp_path / "agent").plan.tolist() == [7.5]


@pytest.mark.parametrize("name", ["position", "steps", "gain_visits"])
def test_a_field_that_would_collide_is_refused(name):
    rule = type("Colliding", (QRule,), {"__annotations__": {name: torch.Tensor}})
    with pytest.raises(InputError, match=f"Colliding has a field {name},"):
        with_rule(rule, **{name: 0})


def test_super_gets_one_line_with_a_way_that_works():
    class Calling(QRule):
        def lookahead(self, now, next_state):
            return 0.5 * super().lookahead(now, next_state)

    class Renaming(QRule):
        inherited_lookahead = QRule.lookahead

        def lookahead(self, now, next_state):
            return 0.5 * self.inherited_lookahead(now, next_state)

    with pytest.raises(InputError, match=r"^Calling.lookahead calls super.*inherited_lookahead = QRule.lookahead.*$"):
        tq.train(with_rule(Calling), MDP, 10)
    agent = with_rule(Renaming)
    tq.train(agent, MDP, 1000)
    close(agent.estimate(), [[[4 / 3, 16 / 3]]])


def test_another_mistake_gets_one_line_that_names_its_place():
    class Misspelt(QRule):
        def lookahead(self, now, next_state):
            return self.gama * self.values.best(index(now.run), next_state)

    with pytest.raises(InputError, match=r"^Misspelt .*test_own_rules.py, line \d+ \(return self.gama.*'gama'.*$"):
        tq.train(with_rule(Misspelt), MDP, 10)
