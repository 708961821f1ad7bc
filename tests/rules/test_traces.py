"""Eligibility traces, against their recursions written out with whole vectors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq

from support import close, small_model
from support.properties import seeded

STATES = 40
STEP = 0.05


def by_hand(psi, rows, gamma, lam, delta=0.0, watkins=False, replacing=False):
    """`psi(state)` is [A, k]. mu is uniform over the weights, and gives way to the end."""
    theta = np.zeros(psi(rows[0][0]).shape[1])
    trace = np.zeros_like(theta)
    for state, action, reward, after, next_action, terminated, truncated in rows:
        here = psi(state) @ theta
        there = psi(after) @ theta
        ahead = 0 if terminated else there.max() if watkins else there[next_action]
        error = reward + gamma * ahead - delta * theta.mean() - here[action]
        trace *= 0 if watkins and here[action] < here.max() else gamma * lam
        trace = np.where(psi(state)[action] != 0, 0, trace) if replacing else trace
        trace += STEP * psi(state)[action]
        theta += error * trace
        trace *= not (terminated or truncated)
        delta *= not terminated
    return theta


def random_rows(random, state, count, ends):
    states = [state() for _ in range(count + 1)]
    actions = random.integers(2, size=count + 1).tolist()
    last = (random.random((count, 2)) < [ends, 0.01]).tolist()
    return [(states[k], actions[k], random.normal(), states[k + 1], actions[k + 1], *last[k]) for k in range(count)]


def told(agent, rows):
    for state, action, reward, after, next_action, terminated, truncated in rows:
        sarsa = {"next_action": next_action} if agent.traits.on_policy else {}
        agent.update(state, action, reward, after, terminated, truncated=truncated, **sarsa)
    return agent.weights()[0]


@seeded
@given(st.integers(0, 2**32), st.booleans(), st.booleans(), st.sampled_from([0, 0.1, 0.6, 1]), st.booleans())
def test_a_table_follows_the_recursion(seed, watkins, replacing, lam, relative):
    random = np.random.default_rng(seed)
    rows = random_rows(random, lambda: int(random.integers(STATES)), 150, ends=0 if relative else 0.01)
    kind = tq.RelativeQLambda if watkins else tq.RelativeSarsaLambda
    options = {"lam": lam, "step": STEP, "replacing": replacing, "exploration": tq.exploration.Uniform()}
    agent = kind(tq.Space(STATES, 2), 1, delta=float(relative), **options)
    one_hot = np.eye(2 * STATES).reshape(STATES, 2, -1)
    close(told(agent, rows), by_hand(one_hot.__getitem__, rows, 1, lam, relative, watkins, replacing), 1e-8)


@pytest.mark.parametrize("basis", [tq.bases.Tiles(3, 5), tq.bases.Fourier(2)], ids=repr)
def test_features_of_points_follow_the_recursion(basis):
    random = np.random.default_rng(0)
    rows = random_rows(random, lambda: random.random(2), 300, ends=0.02)
    space = tq.Space(None, 2, bounds=([0, 0], [1, 1]))
    agent = tq.SarsaLambda(space, 0.9, lam=0.5, step=STEP, features=basis)

    def psi(point):
        return np.kron(np.eye(2), basis(torch.tensor(point[None])).numpy())

    close(told(agent, rows), by_hand(psi, rows, 0.9, 0.5), 1e-8)


def test_only_the_traces_that_are_alive_are_kept():
    agent = tq.TDLambda(tq.Space(100_000, 1), 1, lam=0.1, step=0.5)
    for state in range(1000):
        agent.update(state, 0, 1.0, state + 1)
    assert 10 <= agent.trace_alive.item() == (agent.trace_places > 0).sum() < 20  # 0.1^10 is the cutoff


@pytest.mark.parametrize("name", ["trace_columns", "trace_places", "trace_alive"])
def test_a_damaged_trace_is_refused(name):
    agent = tq.QLambda(tq.Space(3, 2), 0.9, replacing=True)
    with pytest.raises(ValueError, match=name):
        agent.load_state_dict(agent.state_dict() | {name: agent.state_dict()[name] + 1000})


def test_dense_features_have_no_replacing_traces():
    with pytest.raises(ValueError, match="replacing traces need"):
        tq.SarsaLambda(small_model(), 0.9, features=tq.bases.Fourier(), replacing=True)


@pytest.mark.parametrize("kind", [tq.QLambda, tq.SarsaLambda])
def test_with_features_it_converges_to_its_own_root(kind):
    mdp = tq.problems.garnet(6, 2, 2, seed=3)
    options = {"features": np.random.default_rng(1).random((6, 2, 2)), "exploration": tq.exploration.Uniform()}
    agent = kind(mdp, 0.7, lam=0.9, runs=8, step=tq.steps.Harmonic(20, 1000), **options)
    apart = tq.theory.predict(agent, mdp).target - tq.theory.predict(agent.remade(lam=0), mdp).target
    assert tq.train(agent, mdp, 2e6)["sup"][-1] < 0.1 * apart.abs().max()


def test_the_relative_form_learns_the_average_reward():
    mdp = tq.problems.queue(6)
    agent = tq.RelativeQLambda(mdp, 1, runs=8)
    tq.train(agent, mdp, 1e6, record=False)
    close(agent.average_reward().mean(), tq.solve(mdp, 1).average, 0.01)


def test_a_trace_that_was_stored_as_a_vector_goes_on_as_a_list():
    agent = tq.TDLambda(tq.Space(1000, 1), 1, lam=0.5, step=0.5)
    state = {name: tensor for name, tensor in agent.state_dict().items() if not name.startswith("trace_")}
    state["trace"] = torch.zeros_like(agent.values_weights)
    state["trace"][0, [7, 900]] = torch.tensor([0.25, 0.5]).double()
    agent.load_state_dict(state)
    agent.update(900, 0, 8.0, 3)
    assert agent.trace_alive.item() == 2
    close(agent.state_values()[0, [7, 900]], [8 * 0.125, 8 * (0.25 + 0.5)])
