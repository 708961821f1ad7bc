"""The ways in which a model can say that an episode ends."""

import pytest

import torchq as tq

from support import close
from support.worked_models import END_STATE_TOTALS, END_STATES, ENDING_MOVE_VALUES, ending_move


def test_termination_belongs_to_the_transition():
    close(tq.solve(ending_move(), 0.5).v, ENDING_MOVE_VALUES)


@pytest.mark.parametrize("form", END_STATES)
def test_an_end_state_ends_the_total(form):
    close(tq.solve(END_STATES[form](), 1).v, END_STATE_TOTALS)


@pytest.mark.parametrize("policy", [[0, 0], [0, -1], [0, None], [[1], [0]], {0: 0}], ids=str)
@pytest.mark.parametrize("form", END_STATES)
def test_a_policy_needs_no_action_in_an_end_state(form, policy):
    close(tq.evaluate(END_STATES[form](), policy, 1), END_STATE_TOTALS)


def test_a_policy_needs_an_action_in_any_other_state():
    with pytest.raises(ValueError, match="takes no action in state 0"):
        tq.evaluate(END_STATES["a free self-loop"](), [-1, 0], 1)


@pytest.mark.parametrize(
    ("P", "rewards"),
    [([[[0.5, 0.5]] * 2, [[0, 1], [0, 0]]], [[1, 1], [0, 0]]), ([[[0.5, 0.5]] * 2, [[0, 0]] * 2], [[1, 1], [0, 3]])],
    ids=["beside a proper row", "with a reward"],
)
def test_any_other_row_of_zeros_is_refused(P, rewards):
    with pytest.raises(ValueError, match=r"\(1,[01]\) sum to 0"):
        tq.MDP.from_arrays(P, rewards=rewards)
