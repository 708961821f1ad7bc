"""An agent's buffers: their precision, and loading another agent's."""

import pytest

import torchq as tq
from torchq.errors import InputError

SIX = tq.problems.six_state()


@pytest.mark.parametrize("options", [{}, {"mu": "empirical", "averaging": True}])
def test_the_error_of_a_float32_agent_keeps_falling(options):
    errors = tq.train(tq.RelativeQ(SIX, 0.99, runs=4, **options).float(), SIX, 1e8, record=[1e6, 1e7, 1e8])["sup"]
    assert errors[2] < 0.6 * errors[1] < 0.36 * errors[0]


@pytest.mark.parametrize("convert", ["half", "bfloat16"])
def test_half_precision_is_refused(convert):
    with pytest.raises(InputError, match="float64 or float32"):
        getattr(tq.RelativeQ(SIX, 0.9), convert)()


@pytest.mark.parametrize("spaces", [(SIX, tq.Space(6, 4)), (tq.Space(6, 4), SIX)])
def test_a_state_with_another_mask_is_refused_whole(spaces):
    agent, other = (tq.QLearning(space, 0.9, init=k) for k, space in enumerate(spaces))
    with pytest.raises(InputError, match="disagree on whether"):
        agent.load_state_dict(other.state_dict())
    assert agent.estimate().max() == 0


def test_a_state_for_costs_is_refused_by_an_agent_for_rewards():
    with pytest.raises(InputError, match="for costs"):
        tq.QLearning(tq.Space(1, 1), 0.5).load_state_dict(tq.QLearning(tq.Space(1, 1, minimize=True), 0.5).state_dict())
