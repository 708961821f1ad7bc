"""The fields of a user's rule, beside the agent's own."""

import pytest
import torch

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError

from support.rules import with_rule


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
