"""What the compiler says of the mistakes in a user's rule."""

import pytest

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
