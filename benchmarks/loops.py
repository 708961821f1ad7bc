"""Training speed through `tq.train` with default recording, in millions of updates per second."""

from typing import Any

import numpy as np

import torchq as tq
from benchmarks import peers, plain
from benchmarks.timing import Job, header, rates, row, seconds
from torchq.algorithms import catalog

GAMMA = 0.9999
EXPLORATIONS = {
    "uniform": tq.exploration.Uniform(),
    "epsilon_greedy": tq.exploration.EpsilonGreedy(plain.EPSILON),
    "softmax": tq.exploration.Softmax(),
}
COUNTING = "empirical", "zap", "relzap"
TRACED = tuple(name for name in catalog() if name.endswith("_lambda"))
WITH_NO_BASELINE = *COUNTING, *TRACED, "maxmin", "relmaxmin", "soft", "relsoft"
PLAIN = {"gain": plain.GAIN, "exploration": EXPLORATIONS["uniform"]}  # the recursion that the baselines run


def ours(
    mdp: tq.MDP,
    runs: int,
    algo: str = "relq",
    gamma: float = GAMMA,
    device: str = "cpu",
    train: Any = None,
    **options: Any,
) -> Job:
    template = catalog()[algo](mdp, gamma, **options)

    def prepare(steps: int) -> Any:
        agent = template.remade(runs=runs).to(device)
        return lambda: tq.train(agent, mdp, steps, **(train or {}))

    return prepare


def headline() -> None:
    header("job, 1000 runs", "torchq", "plain Numba", "JAX", "eager torch", "pymdptoolbox", "x plain", "x JAX")
    models = {
        "six_state": tq.problems.six_state(),
        "garnet 7 x 3": tq.problems.garnet(7, 3, 3, seed=11),
        "garnet 5 x 4": tq.problems.garnet(5, 4, 5, seed=12),
        "queue 9 x 2": tq.problems.queue(9),
    }
    for name, mdp in models.items():
        jobs = [
            ours(mdp, 1000, **PLAIN),
            plain.table(mdp, GAMMA, 1000),
            peers.jax_table(mdp, GAMMA, 1000),
            ours(mdp, 1000, train={"backend": "torch"}, **PLAIN),
        ]
        fused, numba, jax, eager = rates(jobs, 1000, duration=1.5)
        row(name, fused, numba, jax, eager, peers.toolbox_rate(mdp, GAMMA), fused / numba, fused / jax)
    for branching in 4, 8:
        mdp = tq.problems.garnet(200, 5, branching, seed=13)
        fused, numba = rates(
            [ours(mdp, 1000, train={"sampling": "sync"}, **PLAIN), plain.table(mdp, GAMMA, 1000, sync=True)],
            1000 * mdp.n_pairs,
            duration=1.5,
        )
        row(f"sync, garnet 200 x 5, {branching} outcomes", fused, numba, "-", "-", "-", fused / numba, "-")


def rules() -> None:
    """Every rule, sampling and exploration on one model that nothing was tuned on."""
    mdp = tq.problems.garnet(30, 4, 5, seed=21)
    runs = 256
    header("rule", "sampling", "exploration", "torchq", "plain Numba", "x plain", "share of relq")
    cells = [
        (algo, "trajectory", "epsilon_greedy" if "sarsa" in algo else "uniform")
        for algo in ("relq", *(name for name in catalog() if name != "relq"), "averaged")
    ]
    cells += [
        (algo, "trajectory", explore) for algo in ("relq", "double") for explore in ("epsilon_greedy", "softmax")
    ] + [("sarsa", "trajectory", "softmax")]
    cells += [(algo, "sync", explore) for algo, _, explore in cells[: len(catalog()) + 1] if algo not in TRACED]
    for algo, sampling, explore in cells:
        evaluates = "td" in algo
        sync = sampling == "sync"
        if algo in COUNTING and not sync:  # so short a job would time only their solves; `adaptive` has a whole one
            continue
        options = {} if evaluates else {"exploration": EXPLORATIONS[explore]}
        if algo == "averaged":
            options["averaging"] = True
        if algo not in ("averaged", "speedy", "empirical", "zap", "relzap"):  # those have steps of their own
            options["gain"] = plain.GAIN
        model = mdp.under(np.zeros(mdp.n_states)) if evaluates else mdp
        jobs = [
            ours(model, runs, algo.replace("averaged", "relq"), 0.99, train={"sampling": sampling}, **options),
            ours(model, runs, "relq", 0.99, train={"sampling": sampling}, **PLAIN),
        ]
        jobs += [plain.table(model, 0.99, runs, algo, explore, sync)] if algo not in WITH_NO_BASELINE else []
        fused, relq, *numba = rates(jobs, runs * (model.n_pairs if sync else 1), duration=0.3)
        row(algo, sampling, explore, fused, *([numba[0], fused / numba[0]] if numba else "--"), fused / relq)


def adaptive() -> None:
    """Whole jobs of 1e6 steps with the parts that adapt, their warm-up and their solves included."""
    header("job", "runs", "rate", "beside", "its rate", "ratio")
    six = tq.problems.six_state()
    mdp = tq.problems.garnet(30, 4, 5, seed=21)
    uniform = ours(mdp, 256, exploration=EXPLORATIONS["uniform"])
    cells = [
        ("default, six_state", 1000, ours(six, 1000), "plain Numba", plain.table(six, GAMMA, 1000)),
        ("default, six_state", 1000, ours(six, 1000), "fixed gain", ours(six, 1000, **PLAIN)),
        ("`LeastVisited`", 256, ours(mdp, 256, exploration=tq.exploration.LeastVisited()), "uniform", uniform),
        ("`Optimistic`", 256, ours(mdp, 256, exploration=tq.exploration.Optimistic()), "uniform", uniform),
        ("`empirical`", 256, ours(mdp, 256, "empirical"), "`relq`", ours(mdp, 256)),
    ]
    for name, runs, job, other, baseline in cells:
        for each in job, baseline:
            each(200_000)()  # far enough to compile the loops of every phase
        times = np.median([[seconds(each(10**6)) for each in (job, baseline)] for _ in range(3)], 0).tolist()
        row(name, f"{runs:,}", runs / times[0], other, runs / times[1], times[1] / times[0])


def shapes() -> None:
    header("states x actions", "runs", "sampling", "torchq", "plain Numba", "x plain", "default settings")
    cells = [((6, 3), runs, False) for runs in (1, 8, 64, 100_000)] + [
        ((6, 3), runs, True) for runs in (1, 64, 100_000)
    ]
    cells += [
        (shape, runs, sync)
        for shape in ((50, 20), (1000, 4), (20_000, 5), (1_000_000, 5))
        for runs in (1, 64 if shape[0] < 10**6 else 16)
        for sync in (False, True)
    ]
    models: dict[Any, tq.MDP] = {}
    for shape, runs, sync in cells:
        models = {shape: models.get(shape) or tq.problems.garnet(*shape, 4, seed=31)}
        mdp = models[shape]
        sampling = "sync" if sync else "trajectory"
        jobs = [
            ours(mdp, runs, train={"sampling": sampling}, **PLAIN),
            plain.table(mdp, GAMMA, runs, sync=sync),
            ours(mdp, runs, train={"sampling": sampling}),
        ]
        per_step = runs * (mdp.n_pairs if sync else 1)
        if shape[0] < 100:  # compiles the loop that follows the warm-up, which the job would reach while it is sized
            ours(mdp, 1, train={"sampling": sampling})(2000 * (1 if sync else mdp.n_pairs))()
        if shape[0] < 10**6:
            fused, numba, default = rates(jobs, per_step, duration=0.7)
        else:  # one timing each, of a fixed size, since setting up takes seconds
            steps = {(1, False): 10**7, (1, True): 50, (16, False): 2 * 10**6, (16, True): 5}[runs, sync]
            for options in PLAIN, {}:
                ours(mdp, 1, train={"sampling": sampling}, **options)(1)()
            fused, numba, default = (steps * per_step / seconds(job(steps)) / 1e6 for job in jobs)
        row(f"{shape[0]:,} x {shape[1]}", f"{runs:,}", sampling, fused, numba, fused / numba, default)


def features() -> None:
    header("rule", "features", "torchq", "plain Numba", "JAX", "x plain", "x JAX")
    mdp = tq.problems.garnet(100, 4, 4, seed=41)
    gamma = 0.5
    for algo in "q", "zap":
        for size in 20, 200:
            psi = np.random.default_rng(size).normal(size=(*mdp.shape, size))
            zap = algo == "zap"
            runs, options = (
                (64, {"block": 0})
                if zap
                else (256, {"clock": "global", "step": tq.steps.Harmonic(plain.GAIN / size, plain.GAIN)})
            )
            jobs = [
                ours(mdp, runs, algo, gamma, features=psi, **options),
                plain.linear(mdp, gamma, runs, psi, zap),
                peers.jax_linear(mdp, gamma, runs, psi, zap),
            ]
            fused, numba, jax = rates(jobs, runs, duration=1.5)
            row("Zap" if zap else "Q(0)", size, fused, numba, jax, fused / numba, fused / jax)
    mdp = tq.problems.garnet(500, 4, 4, seed=42)
    row("Zap in blocks, 1e7 steps", "2,000 (table)", 10 / seconds(ours(mdp, 1, "relzap", block=1)(10**7)), *"----")


def scaling() -> None:
    header("runs", "steps", "seconds")
    mdp = tq.problems.six_state()
    ours(mdp, 1000)(10)()
    for runs, steps in (1000, 10**6), (10_000, 10**6), (1000, 10**7):
        row(f"{runs:,}", f"{steps:,}", seconds(ours(mdp, runs)(steps)))
