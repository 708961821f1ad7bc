"""How far `fit` can be trusted, over many simulated logs of each of several companies."""

import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import threadpoolctl
import torch

from benchmarks.timing import header, row
from tests.support import company_logs

LOGS = 250
ROWS = 1000, 3000, 10_000, 30_000
TUNED_ON = "offers", "fleet", "neglected_fleet", "subscribers", "debts"
HELD_OUT = "call_centre", "shop", "well_kept_fleet"
FIRST_SEED = 1_000_000  # past those that were used for tuning
Z_95 = 1.96


def decisions(names: tuple[str, ...] = TUNED_ON + HELD_OUT, logs: int = LOGS, first_seed: int = FIRST_SEED) -> None:
    """Each estimate has its coverage in %, its median width over the width that its errors ask, and its bias in their
    standard deviations. An estimate that is unknown has an infinite interval.
    """
    estimates = "recommended", "its gain", "a given policy"
    header("model", "behaviour", "rows", *estimates, "worse (%)", "greedy: worse (%)", "share of the best gain (%)")
    seeds = range(first_seed, first_seed + logs)
    cells = list(itertools.product(names, (False, True), ROWS, [seeds]))
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for cells_of_the_row in pool.map(_cell, *zip(*cells, strict=True)):
            row(*cells_of_the_row)


def _cell(name: str, habitual: bool, rows: int, seeds: range) -> list[object]:
    threadpoolctl.threadpool_limits(1)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "The log never shows")
    company = getattr(company_logs, name)()
    behaviour = company.behaviour(habitual)
    trials = [company_logs.trial(company, behaviour, rows, seed) for seed in seeds]
    recommended, gain, proposed, today, policy, _, best = map(np.array, zip(*trials, strict=True))
    return [
        name.replace("_", " "),
        "habitual" if habitual else "uniform",
        f"{rows:,}",
        *map(_summary, (recommended, gain, proposed)),
        100 * float(np.mean([trial.is_worse(trial.policy) for trial in trials])),
        100 * float(np.mean([trial.is_worse(trial.greedy) for trial in trials])),
        round(100 * np.mean(policy - today) / np.mean(best - today)),
    ]


def _summary(results: np.ndarray) -> str:
    truth, value, low, high = results.T
    errors = (value - truth)[~np.isnan(value)]
    covered = np.mean((low <= truth) & (truth <= high))
    width = np.median(high - low) / (2 * Z_95 * errors.std())
    missing = f" ({np.isnan(value).mean():.0%} unknown)" if np.isnan(value).any() else ""
    return f"{100 * covered:.1f}, {width:.2f}, {errors.mean() / errors.std():+.2f}{missing}"
