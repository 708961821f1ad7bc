"""Building models, and the built-in ones."""

import numpy as np
import pytest
import scipy.sparse
import torch

import torchq as tq

from support import close, dense

RANDOM = np.random.default_rng(0)
P, R3 = RANDOM.dirichlet(np.ones(3), (3, 2)), RANDOM.normal(size=(3, 2, 3))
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


def test_a_model_does_not_follow_later_edits_of_its_arrays():
    probability, rewards = np.ones(1), np.ones(1)
    mdp = tq.MDP.from_outcomes([0], [0], [0], probability, rewards=rewards)
    probability[0] = rewards[0] = 7
    close(tq.solve(mdp, 0.5).v, 2)


def test_labels():
    mdp = tq.MDP.from_outcomes(
        ["new", "worn", "worn"],
        ["run", "run", "fix"],
        ["worn", "worn", "new"],
        [1, 1, 1],
        costs=[0, 3, 2],
        start="worn",
    )
    assert (mdp.states, mdp.actions, mdp.start.tolist()) == (["new", "worn"], ["run", "fix"], [0, 1])
    assert tq.solve(mdp, 0.9).policy.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": [0, -1.5]}, r"state\[1\] is -1.5"),
        ({"next_state": [1, 0.5]}, r"next_state\[1\]"),
        ({"next_state": [1, 2]}, "leads to state 2, which has no admissible action"),
        ({"next_state": [1, 10**9], "action": [0, 10**6]}, "past the limit"),
        ({"action": [0]}, "action must be a 1-D array of 2"),
        ({"rewards": [1, np.nan]}, r"rewards\[1\] must be a finite"),
        ({"costs": [1, 1]}, "either rewards"),
        ({"terminated": [0, 2]}, r"terminated\[1\]"),
        ({"start": [0.5, 0.4]}, "start must sum to 1"),
        ({"start": 2}, "start"),
        ({"state": ["a", None], "next_state": ["a", "a"]}, r"state\[1\] is None"),
    ],
)
def test_bad_outcomes(changes, message):
    good = {"state": [0, 1], "action": [0, 0], "next_state": [1, 0], "probability": [1, 1], "rewards": [1, 1]}
    with pytest.raises(ValueError, match=message):
        tq.MDP.from_outcomes(**good | changes)


@pytest.mark.parametrize(
    ("gamma", "first", "last"),
    [(0.8, 375.446478, 495.931745), (0.99, 9742.982132, 9869.914040), (0.9999, 986568.988948, 986696.297502)],
)
def test_six_state(gamma, first, last):
    exact = tq.solve(tq.problems.six_state(), gamma)
    close(exact.v[[0, 5]], [first, last], 2e-9)
    assert exact.policy.tolist() == [1, 2, 1, 0, 3, 2]


@pytest.mark.parametrize("gamma", [0.5, 0.99])
def test_wainwright(gamma):
    close(tq.solve(tq.problems.wainwright(gamma, reward_noise=0.5), gamma).q[1], 3 / (4 * (1 - gamma)))


def test_garnet():
    first, again, other = (dense(tq.problems.garnet(9, 2, 4, seed=seed))[0] for seed in (1, 1, 2))
    assert ((first > 0).sum(-1) == 4).all() and (first == again).all() and (first != other).any()


def test_queue_has_its_birth_and_death_average():
    law = (0.3 / 0.5) ** np.arange(15)
    close(tq.evaluate(tq.problems.queue(), [1] * 15, 1).average, law @ np.arange(15) / law.sum() + 5)


def test_gridworld_has_the_cliffs_shortest_path():
    mdp = tq.problems.gridworld()
    close(mdp.start @ tq.solve(mdp, 1).v, -13)
    close(tq.solve(tq.problems.maximization_bias(), 1).q[0, :2], [0, -0.1])


def test_jobs_that_cannot_fit_are_refused_with_size_and_remedy():
    with pytest.raises(ValueError, match=r"needs [\d,.]+ GB .* lower runs to"):
        tq.RelativeQ(tq.Space(10**6, 5), 0.9, runs=10**6)
    with pytest.raises(ValueError, match=r"GB .* lower n_states"):
        tq.problems.garnet(10**8, 10, 1000)
