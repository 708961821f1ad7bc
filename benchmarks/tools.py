"""The calls around training: update, predict and solve."""

import functools

import numpy as np
import torch

import torchq as tq
from benchmarks.timing import header, median_seconds, row, seconds

GAMMA = 0.9999


def calls() -> None:
    header("call", "milliseconds")
    mdp = tq.problems.garnet(30, 4, 5, seed=21)
    for runs in 1000, 100_000:
        agent = tq.RelativeQ(mdp, GAMMA, runs=runs)
        state = torch.arange(runs) % 30
        row(f"update, {runs:,} runs", 1e3 * median_seconds(functools.partial(agent.update, state, 1, 0.5, state), 50))
    for states in 6, 250, 750:
        mdp = tq.problems.garnet(states, 4, 5, seed=22)
        agent = tq.RelativeQ(mdp, GAMMA)
        row(
            f"predict, {4 * states:,} pairs",
            1e3 * seconds(lambda agent=agent, mdp=mdp: tq.theory.predict(agent, mdp).covariance),
        )


def solvers() -> None:
    """QuantEcon's policy iteration is tried only on the queue: on the garnet its sparse LU fills in and does
    not finish.
    """
    from quantecon.markov import DiscreteDP

    header("100,000 states", "tq.solve (s)", "residual", "QuantEcon's best (s)", "its method", "its error", "speed-up")
    for name, make, method in [
        ("garnet 5 actions, 8 outcomes", lambda size: tq.problems.garnet(size, 5, 8, seed=51), "mpi"),
        ("queue", tq.problems.queue, "pi"),
    ]:
        for size in 1000, 100_000:  # the first compiles both
            mdp = make(size)
            transitions = mdp.transitions()[:, :-1]
            transitions.sum_duplicates()
            peer = DiscreteDP(mdp.mean_reward, transitions, GAMMA, *np.divmod(np.arange(mdp.n_pairs), mdp.n_actions))
            mine = float(np.median([seconds(functools.partial(tq.solve, make(size), GAMMA)) for _ in range(3)]))
            theirs = median_seconds(functools.partial(peer.solve, method))
        exact = tq.solve(mdp, GAMMA)
        row(
            name,
            mine,
            exact.residual,
            theirs,
            method,
            float(np.abs(peer.solve(method).v - mdp.sign * exact.v.numpy()).max()),
            theirs / mine,
        )
