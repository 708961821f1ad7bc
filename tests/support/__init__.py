"""Helpers that the tests share."""

import numpy as np
import torch

import torchq as tq
from torchq.algorithms import catalog

SIGMAS = 4  # statistical checks allow this many standard errors


def close(actual, expected, tolerance=1e-9):
    actual, expected = (torch.as_tensor(np.asarray(value, dtype=float)) for value in (actual, expected))
    torch.testing.assert_close(actual, expected.expand_as(actual), rtol=tolerance, atol=tolerance)


def dense(mdp):
    """P[s,a,s'] without the moves that end, and the mean rewards to maximise, summed outcome by outcome."""
    P = np.zeros((*mdp.shape, mdp.n_states + 1))
    R = np.zeros(mdp.shape)
    outcomes = mdp.outcomes
    for pair, p, reward, landing in zip(
        outcomes.pair, outcomes.probability, outcomes.reward, outcomes.landing, strict=True
    ):
        P[(*divmod(pair, mdp.n_actions), landing)] += p
        R[divmod(pair, mdp.n_actions)] += p * reward
    return P[..., :-1], R


def iterated_q(mdp, gamma, value_of, sweeps=3000):
    """Value iteration in the user's sign, where `value_of` turns [S,A] scores into [S] values."""
    P, R = dense(mdp)
    q = np.where(mdp.admissible, 0.0, -np.inf)
    for _ in range(sweeps):
        q[mdp.admissible] = (R + gamma * P[..., mdp.active] @ value_of(q[mdp.active]))[mdp.admissible]
    return mdp.sign * q


def soft_q(mdp, gamma, temperature, sweeps=3000):
    return iterated_q(mdp, gamma, lambda q: temperature * np.logaddexp.reduce(q / temperature, 1), sweeps)


def simulate(mdp, rows, seed):
    """A log of one uniformly exploring trajectory, made without torchq's samplers."""
    random = np.random.default_rng(seed)
    outcomes = mdp.outcomes
    actions = [np.flatnonzero(row).tolist() for row in mdp.admissible]
    offsets = outcomes.offsets.tolist()
    landing = outcomes.landing.tolist()
    cumulative = np.concatenate([part.cumsum() for part in np.split(outcomes.probability, offsets[1:-1])]).tolist()
    state = int(random.choice(mdp.n_states, p=mdp.initial))
    chosen = []
    for first, second in random.random((rows, 2)).tolist():
        pair = state * mdp.n_actions + actions[state][int(first * len(actions[state]))]
        k = offsets[pair]
        while cumulative[k] < second and k + 1 < offsets[pair + 1]:
            k += 1
        chosen.append(k)
        state = landing[k] if landing[k] < mdp.n_states else int(random.choice(mdp.n_states, p=mdp.initial))
    paid = {"cost" if mdp.minimize else "reward": mdp.sign * outcomes.reward[chosen]}
    state, action = np.divmod(outcomes.pair[chosen], mdp.n_actions)
    ended = outcomes.landing[chosen] == mdp.n_states
    return tq.Log(state, action, next_state=outcomes.next_state[chosen], terminated=ended, **paid)


def assert_mse_matches(agent, prediction, trace=None):
    """steps ** rate * MSE is within sampling error of the predicted trace."""
    squares = (agent.estimate() - prediction.target)[:, prediction.pairs].square().sum(1) * agent.steps**prediction.rate
    trace = float(prediction.scaled_covariance.trace()) if trace is None else trace
    error = float(squares.std()) / agent.runs**0.5
    assert error < 0.08 * trace, "too few runs for the check to mean anything"
    assert abs(float(squares.mean()) - trace) < SIGMAS * error, (float(squares.mean()), trace, error)


def algorithms_and_samplings():
    """Each algorithm's name and class, with each sampling that it takes."""
    return [
        (name, kind, sampling)
        for name, kind in catalog().items()
        for sampling in ("trajectory", "sync")
        if sampling not in kind.traits.unsupported
    ]


def small_model():
    """Episodic, with random rewards and clear gaps between actions."""
    return tq.problems.garnet(5, 2, 3, seed=8, reward_noise=0.3, termination=0.1)


def same_state(first, second):
    return all(torch.equal(tensor, second.state_dict()[name]) for name, tensor in first.state_dict().items())
