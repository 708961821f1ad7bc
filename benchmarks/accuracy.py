"""Statistical checks at full size, which are too slow for the tests."""

import numpy as np

import torchq as tq
from benchmarks.timing import header, row
from tests.support import simulate
from torchq.training.losses import losses

GAMMA = 0.9999


def efficiency() -> None:
    """Relative Zap with default settings and no knowledge of the model, after 1e6 steps."""
    header("1000 runs of relzap", "steps x MSE / least", "standard error", "worst run's sup error / mean")
    garnets = {f"garnet 8 x 3, seed {seed}": tq.problems.garnet(8, seed=seed) for seed in (201, 202)}
    for name, mdp in {"six_state": tq.problems.six_state(), "queue": tq.problems.queue(), **garnets}.items():
        agent = tq.RelativeZapQ(tq.Space(*mdp.shape), GAMMA, runs=1000)
        history = tq.train(agent, mdp, 10**6)
        prediction = tq.theory.predict(agent, mdp)
        scale = 1e6 / float(prediction.optimal_covariance.trace())
        sup = (agent.estimate() - prediction.target)[:, prediction.pairs].abs().amax(1)
        row(
            name,
            float(history["mse"][-1]) * scale,
            float(history.standard_error("mse")[-1]) * scale,
            float(sup.max() / sup.mean()),
        )


def coverage() -> None:
    header("500 logs of 1e5 rows", "advantages covered (%)", "standard error")
    for name, mdp in ("six_state", tq.problems.six_state()), ("queue", tq.problems.queue()):
        exact = tq.solve(mdp, GAMMA)
        shares = []
        truth = exact.q - exact.v[:, None]
        for seed in range(500):
            low, high = tq.fit(simulate(mdp, 100_000, seed), GAMMA).advantage_interval(0.95)
            shares.append(100 * float(((low <= truth) & (truth <= high))[mdp.mask & (truth != 0)].double().mean()))
        row(name, float(np.mean(shares)), float(np.std(shares)) / 500**0.5)


def policies() -> None:
    header("1000 runs of relq, 1e6 steps", "gamma", "optimal (%)", "within 1% (%)")
    models = [(name, tq.MDP.from_gymnasium(name), 0.99) for name in ("FrozenLake-v1", "CliffWalking-v1", "Taxi-v4")]
    models += [(name, getattr(tq.problems, name)(), GAMMA) for name in ("gridworld", "queue")]
    models += [(f"garnet, seed {seed}", tq.problems.garnet(seed=seed), GAMMA) for seed in range(201, 205)]
    for name, mdp, gamma in models:
        agent = tq.RelativeQ(mdp, gamma, runs=1000)
        history = tq.train(agent, mdp, 10**6)
        best, lost = losses(mdp, gamma, agent.policy().numpy())
        row(name, str(gamma), 100 * float(history["optimal"][-1]), 100 * float(np.mean(lost <= 0.01 * abs(best))))
