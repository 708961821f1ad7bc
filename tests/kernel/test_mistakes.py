"""What the compiler says of the mistakes in a user's rule."""

import math

import pytest
import torch

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.kernel.primitives import index

from support import close
from support.rules import TWO_ACTIONS, with_rule


def test_super_gets_one_line_that_suggests_renaming():
    class Calling(QRule):
        def lookahead(self, now, next_state):
            return 0.5 * super().lookahead(now, next_state)

    with pytest.raises(InputError, match=r"^Calling.lookahead calls super.*inherited_lookahead = QRule.lookahead.*$"):
        tq.train(with_rule(Calling), TWO_ACTIONS, 10)


def test_the_suggested_renaming_works():
    class Renaming(QRule):
        inherited_lookahead = QRule.lookahead

        def lookahead(self, now, next_state):
            return 0.5 * self.inherited_lookahead(now, next_state)

    agent = with_rule(Renaming)
    tq.train(agent, TWO_ACTIONS, 1000)
    close(agent.estimate(), [[[4 / 3, 16 / 3]]])


def test_another_mistake_gets_one_line_that_names_its_place():
    class Misspelt(QRule):
        def lookahead(self, now, next_state):
            return self.gama * self.values.best(index(now.run), next_state)

    with pytest.raises(InputError, match=r"^Misspelt .*test_mistakes.py, line \d+ \(return self.gama.*'gama'.*$"):
        tq.train(with_rule(Misspelt), TWO_ACTIONS, 10)


def test_a_mistake_under_torch_gets_one_line_that_names_its_place():
    class Branching(QRule):
        def lookahead(self, now, next_state):
            return math.exp(self.values.best(now.run, next_state))

    with pytest.raises(InputError, match=r"^Branching failed at .*test_mistakes.py, line \d+ \(return math.exp.*$"):
        tq.train(with_rule(Branching).remade(runs=2), TWO_ACTIONS, 10, backend="torch")


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_a_lookahead_that_returns_nothing_is_named(backend):
    class Silent(QRule):
        def lookahead(self, now, next_state):
            self.values.best(now.run, next_state)

    with pytest.raises(InputError, match=r"^Silent.lookahead returns nothing, at .*test_mistakes.py, line \d+.*$"):
        tq.train(with_rule(Silent), TWO_ACTIONS, 10, backend=backend)


def test_a_method_with_other_arguments_is_named():
    class Short(QRule):
        def lookahead(self, next_state):
            return 0.0

    with pytest.raises(InputError, match=r"^Short.lookahead must take \(self, now, next_state\), at .*line \d+.*$"):
        with_rule(Short)


def test_a_rule_with_no_lookahead_is_refused():
    class Empty(tq.Rule):
        pass

    with pytest.raises(InputError, match="Empty must define lookahead"):
        with_rule(Empty)


def test_fields_that_the_rule_and_the_agent_disagree_on_are_named():
    class Weighted(QRule):
        weight: float

    with pytest.raises(InputError, match="Weighted declares weight, so the agent's own_fields must give it"):
        with_rule(Weighted)
    with pytest.raises(InputError, match="own_fields gives weigth, which Weighted does not declare"):
        with_rule(Weighted, weigth=1)


def test_a_mistake_in_own_fields_names_its_place():
    class Own(tq.QLearning):
        def own_fields(self, weights):
            return {"caution": self.options.cation}

    with pytest.raises(InputError, match=r"^Own failed at .*line \d+ .*AttributeError.*cation"):
        Own(TWO_ACTIONS, 0.5)


def test_an_index_past_the_end_of_a_rules_own_table_is_named():
    class Overrunning(QRule):
        counts: torch.Tensor

        def lookahead(self, now, next_state):
            return self.counts[index(now.run + 1)]

    with pytest.raises(InputError, match=r"^Overrunning failed at .*line \d+ \(return self.counts.*IndexError"):
        tq.train(with_rule(Overrunning, counts=0), TWO_ACTIONS, 10)
