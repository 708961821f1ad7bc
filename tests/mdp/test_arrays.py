"""Building models from dense and sparse arrays."""

import math

import numpy as np
import pytest
import scipy.sparse
import torch

import torchq as tq

from support import close, dense
from support.worked_models import MASKED, MASKED_Q, masked

RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet(np.ones(3), (3, 2))
R3 = RANDOM.normal(size=(3, 2, 3))
R = (P * R3).sum(-1)
BY_ACTION = P.transpose(1, 0, 2), R3.transpose(1, 0, 2)
FORMS = {
    "lists": lambda: tq.MDP.from_arrays(P.tolist(), rewards=R.tolist()),
    "tensors": lambda: tq.MDP.from_arrays(torch.tensor(P, requires_grad=True), rewards=torch.tensor(R3)),
    "toolbox": lambda: tq.MDP.from_arrays(*BY_ACTION, layout="ass"),
    "toolbox sparse": lambda: tq.MDP.from_arrays(
        *([scipy.sparse.csr_matrix(m) for m in array] for array in BY_ACTION), layout="ass"
    ),
    "sparse rows": lambda: tq.MDP.from_arrays(scipy.sparse.coo_array(P.reshape(6, 3)), rewards=R),
    "pairs": lambda: tq.MDP.from_pairs(
        *np.divmod(np.arange(6)[::-1], 2), scipy.sparse.csr_matrix(P.reshape(6, 3)[::-1]), R.ravel()[::-1]
    ),
    "outcomes": lambda: tq.MDP.from_outcomes(
        *np.indices(P.shape).reshape(3, -1)[:, ::-1], P.ravel()[::-1], rewards=R3.ravel()[::-1]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form):
    transitions, rewards = dense(FORMS[form]())
    close(transitions, P)
    close(rewards, R)


def test_a_mask_makes_an_action_inadmissible():
    close(tq.solve(masked(), 0.5).q, MASKED_Q)


def test_an_infinite_cost_makes_an_action_inadmissible():
    mdp = tq.MDP.from_arrays(MASKED["P"], costs=[[1, 3], [2, math.inf]])
    close(tq.solve(mdp, 0.5).q, -np.array(MASKED_Q))


def test_an_empty_row_that_is_not_masked_is_named():
    with pytest.raises(ValueError, match=r"\(1,1\)"):
        tq.MDP.from_arrays(**MASKED)


@pytest.fixture(params=[[0.7, 0.2, 0.1], np.float32([0.1, 0.2, 0.7]), [0.333333] * 3], ids=str)
def rounded(request):
    """Three states that pay 1, whose rows sum to 1 but for rounding."""
    return tq.MDP.from_arrays(np.tile(request.param, (3, 1, 1)), rewards=np.ones((3, 1)))


def test_rounded_rows_are_renormalised(rounded):
    close(rounded.outcomes.probability.sum(), 3, 1e-14)


def test_rounded_rows_leak_no_value(rounded):
    close(tq.solve(rounded, 0.9999).v, 1e4)  # 1 / (1 - gamma)


@pytest.mark.parametrize("row", [[0.5, 0.49, 0], [1.2, -0.2, 0], [math.nan, 0.5, 0.5], [math.inf, 0, 0]])
def test_wrong_rows_are_named(row):
    with pytest.raises(ValueError, match=r"\(2,0\)"):
        tq.MDP.from_arrays([[[1, 0, 0]], [[1, 0, 0]], [row]], rewards=np.ones((3, 1)))


GO_TO = np.array([np.eye(2), np.eye(2)])  # P[s,a,s'] in which action a leads to state a; either layout fits its shape


@pytest.mark.parametrize(
    ("transitions", "options"), [(GO_TO, {}), (GO_TO.transpose(1, 0, 2), {"layout": "ass"})], ids=["default", "ass"]
)
def test_an_ambiguous_shape_is_read_in_the_layout_given(transitions, options):
    mdp = tq.MDP.from_arrays(transitions, rewards=[[1, 4], [2, 0]], **options)
    close(tq.solve(mdp, 0.5).v, [20 / 3, 16 / 3])  # 4 and 2 in turn


def test_the_other_layout_is_suggested_but_never_guessed():
    with pytest.raises(ValueError, match='layout="ass"'):
        tq.MDP.from_arrays(np.full((2, 3, 3), 1 / 3), rewards=np.ones((3, 2)))
