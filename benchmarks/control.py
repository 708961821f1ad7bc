"""What the default settings learn on simulators and live environments."""

import runpy
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

import torchq as tq
from benchmarks import by_hand
from benchmarks.timing import header, row

GAMMA = 0.999  # the command line's
RUNS = 8
LIVE_STEPS = 20_000
PLAYED = 200_000  # steps, where no episode ends
EXAMPLES = Path(__file__).parents[1] / "examples"


def wear(state: Any, action: int, rng: Any) -> Any:
    """A machine costs more as it wears, and fails at last. Action 1 replaces it."""
    worn = 0.0 if action else state[0]
    after = worn + rng.exponential(0.5)
    cost = 8.0 * action + 0.4 * worn
    return ((0.0,), cost + 30.0, False) if after > 10 else ((after,), cost, False)


def fishery(state: Any, action: int, rng: Any) -> Any:
    """Each action catches a further tenth of a stock that grows logistically, at a price that wanders."""
    stock, price = state
    catch = 0.1 * action * stock
    left = stock - catch
    grown = left * (1 + 0.6 * (1 - left)) * rng.uniform(0.8, 1.2) + 0.002
    return (min(grown, 1.3), min(max(1 + 0.8 * (price - 1) + rng.normal(0, 0.1), 0.4), 1.6)), price * catch, False


MACHINE = tq.Simulator(wear, bounds=[(0, 10)], actions=2, start=(0.0,), minimize=True)
SEA = tq.Simulator(fishery, bounds=[(0, 1.3), (0.4, 1.6)], actions=6, start=(0.5, 1.0))


def _with_error(per_run: torch.Tensor) -> str:
    return f"{per_run.mean():.4g} ± {per_run.std() / len(per_run) ** 0.5:.2g}"


def _trained(kind: type[tq.Agent], source: Any, steps: float) -> tuple[tq.Agent, float]:
    started = time.perf_counter()
    agent = kind(source, GAMMA, runs=RUNS)
    tq.train(agent, source, steps)
    return agent, time.perf_counter() - started


def per_step(source: tq.Simulator, policy: Any, runs: int = RUNS) -> torch.Tensor:
    return source.returns(policy, 1, runs=runs, max_steps=PLAYED)[:, 0] / PLAYED


def defaults() -> None:
    header("8 runs of 1e6 steps", "`relsarsa_lambda`", "worst run", "seconds", "`relq_lambda`", "`relq`")
    for make in tq.problems.mountain_car, tq.problems.acrobot, tq.problems.cart_pole:
        source = make()
        agent, seconds = _trained(tq.RelativeSarsaLambda, source, 1e6)
        returns = source.returns(agent).mean(1)
        others = [source.returns(_trained(kind, source, 1e6)[0]).mean(1) for kind in (tq.RelativeQLambda, tq.RelativeQ)]
        row(make.__name__, _with_error(returns), float(returns.min()), seconds, *map(_with_error, others))
    print()
    header("8 live runs of 20,000 steps", "`relsarsa_lambda`", "`relq`", "plain tile coding")
    for name, tiles in ("MountainCar-v0", 8), ("Acrobot-v1", 4):
        live = tq.Environment(name)
        ours = [
            live.returns(_trained(kind, live, LIVE_STEPS)[0], 20) for kind in (tq.RelativeSarsaLambda, tq.RelativeQ)
        ]
        plain = [
            live.returns(by_hand.TileCoder(name, seed, tiles).train(LIVE_STEPS).policy, 20) for seed in range(RUNS)
        ]
        row(name, *(_with_error(returns.mean(1)) for returns in (*ours, torch.cat(plain))))
    print()
    header("8 runs, cost or reward a step", "default", "best simple rule", "which")
    _held_out()
    _examples()


def _held_out() -> None:
    """No default was chosen on these."""
    costs = [per_step(MACHINE, lambda state, at=at: state[0] > at, 1) for at in np.arange(2, 9, 0.25)]
    learned = per_step(MACHINE, _trained(tq.RelativeSarsaLambda, MACHINE, 1e6)[0])
    row("a wearing machine's cost", _with_error(learned), f"{min(map(float, costs)):.4g}", "threshold")
    catches = [
        per_step(SEA, lambda state, left=left: min(max(round(10 * (1 - left / state[0])), 0), 5), 1)
        for left in np.arange(0.3, 0.7, 0.05)
    ]
    learned = per_step(SEA, _trained(tq.RelativeSarsaLambda, SEA, 1e6)[0])
    row("a fishery's reward", _with_error(learned), f"{max(map(float, catches)):.4g}", "constant escapement")


def _examples() -> None:
    names = runpy.run_path(str(EXAMPLES / "lead_time.py"))
    shop = names["shop"]
    best = min(float(per_step(shop, names["base_stock"](level)).mean()) for level in range(6, 18))
    learned = per_step(shop, _trained(tq.EmpiricalQ, shop, 1e7)[0])
    row("`lead_time.py`'s cost", _with_error(learned), f"{best:.4g}", "base stock")
    names = runpy.run_path(str(EXAMPLES / "queue_network.py"))
    network = names["network"]
    best = min(float(per_step(network, names["shortest"](rule)).mean()) for rule in names["RULES"].values())
    learned = per_step(network, _trained(tq.EmpiricalQ, network, 1e7)[0])
    row("`queue_network.py`'s cost", _with_error(learned), f"{best:.4g}", "shortest queue")
