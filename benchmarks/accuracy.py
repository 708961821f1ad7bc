"""Statistical checks at full size, which are too slow for the tests."""

import numpy as np

import torchq as tq
from benchmarks import models
from benchmarks.timing import header, row
from tests.support import simulate
from torchq.runtime import adapted
from torchq.training.losses import losses

GAMMA = 0.9999
RUNS = 400
STEPS = 10**6
NO_NOISE = 1e-12  # a squared error that is only rounding


def defaults() -> None:
    """Default settings after 1e6 steps. The least error is that of the theory, for the runs' own shares of visits."""
    names = "empirical: within 1% (%)", "in sweeps (%)", "error / least", "relq: within 1% (%)", "error / empirical's"
    for title, judged in ("tuned on", models.tuned_on()), ("held out", models.held_out()):
        header(f"{RUNS} runs, {title}", "gamma", *names, "median gain")
        for name, (mdp, gamma) in judged.items():
            row(name, f"{gamma:.10g}", *_judged(mdp, gamma))
        print()


def _judged(mdp: tq.MDP, gamma: float) -> list[object]:
    counted = tq.EmpiricalQ(mdp, gamma, runs=RUNS)
    relative = tq.RelativeQ(mdp, gamma, runs=RUNS)
    swept = tq.EmpiricalQ(mdp, gamma, runs=RUNS)  # equal samples of every pair, which no trajectory can get
    tq.train(swept, mdp, STEPS // mdp.n_pairs, sampling="sync", record=False)
    for agent in counted, relative:
        tq.train(agent, mdp, STEPS, record=False)
    prediction = tq.theory.predict(counted, mdp)
    errors = [(agent.estimate() - prediction.target)[:, prediction.pairs].var(1) for agent in (counted, relative)]
    noisy = errors[0].mean() > NO_NOISE
    over_least = "-"
    if noisy and prediction.zero_sum_covariance is not None:
        least = float(prediction.zero_sum_covariance.trace()) / (int(prediction.pairs.sum()) - 1) / STEPS
        over_least = f"{errors[0].mean() / least:.2f} ± {errors[0].std() / least / RUNS**0.5:.2f}"
    over_counts = float(errors[1].mean() / errors[0].mean()) if noisy else "-"
    shares = [_within_1_percent(mdp, agent) for agent in (counted, swept, relative)]
    return [*shares[:2], over_least, shares[2], over_counts, float(np.median(adapted.gains(relative.rule_state)))]


def _within_1_percent(mdp: tq.MDP, agent: tq.Agent) -> float:
    best, lost = losses(mdp, agent.gamma, agent.policy().numpy())
    return 100 * float(np.mean(lost <= 0.01 * abs(best)))


def horizons() -> None:
    header("1000 runs of relq on six_state", "sup error of H", "standard error", "predicted", "measured / predicted")
    mdp = tq.problems.six_state()
    for gamma in 0.99, 0.999, 0.9999, 0.99999:
        agent = tq.RelativeQ(mdp, gamma, runs=1000)
        history = tq.train(agent, mdp, STEPS, record=[STEPS])
        measured = float(history["sup"][-1])
        predicted = tq.theory.predict(agent, mdp).error(STEPS)["sup"]
        row(f"gamma = {gamma}", measured, float(history.standard_error("sup")[-1]), predicted, measured / predicted)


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
