"""Runs the named suites, or all that need no GPU, and prints Markdown tables."""

import platform
import sys

import torch

from benchmarks import (
    accuracy,
    commands,
    control,
    decisions,
    experiments,
    gpu,
    horizons,
    lattices,
    logs,
    loops,
    networks,
    regret,
    simulators,
    tools,
)

SUITES = {
    "headline": loops.headline,
    "rules": loops.rules,
    "adaptive": loops.adaptive,
    "shapes": loops.shapes,
    "features": loops.features,
    "scaling": loops.scaling,
    "batches": experiments.batches,
    "autograd": experiments.autograd,
    "simulators": simulators.speed,
    "compiling": simulators.compiling,
    "live": simulators.live,
    "control": control.defaults,
    "network_speed": networks.speed,
    "network_learning": networks.learning,
    "tools": tools.calls,
    "solve": tools.solvers,
    "lattices": lattices.solve,
    "backward_induction": horizons.backward_induction,
    "logs": logs.logs,
    "commands": commands.commands,
    "sources": commands.sources,
    "start_up": commands.start_up,
    "reports": commands.reports,
    "defaults": accuracy.defaults,
    "horizons": accuracy.horizons,
    "regret": regret.regret,
    "coverage": accuracy.coverage,
    "decisions": decisions.decisions,
}
GPU_SUITES = {
    "gpu": gpu.headline,
    "gpu_jobs": gpu.jobs,
    "gpu_threshold": gpu.threshold,
    "gpu_networks": networks.on_a_gpu,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SUITES)
    suites = SUITES | GPU_SUITES
    if set(names) - set(suites):
        sys.exit(f"the suites are: {', '.join(suites)}")
    print(
        f"{platform.machine()}, {torch.get_num_threads()} threads, Python {platform.python_version()}, "
        f"torch {torch.__version__}"
    )
    for name in names:
        print(f"\n### {name}\n")
        suites[name]()
