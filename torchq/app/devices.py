"""Whether a job runs on the CPU or on a GPU."""

import sys

import torch

from torchq.algorithms.agent import Agent
from torchq.app.build import Problem
from torchq.app.settings import Options
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.training.backends import has_cuda_compiler
from torchq.training.train import train

GPU_THREADS_PER_CORE = 500  # an estimate: one GPU thread is about that much slower than a core
GPU_WORK = 2e9  # below this, starting CUDA takes longer than the job
TRIAL_RUNS = 8
TRIAL_STEPS = {"trajectory": 1000, "sync": 5}
TRIAL_TOLERANCE = 1e-6  # of the largest value; the GPU rounds otherwise


def require(name: str) -> None:
    count = torch.cuda.device_count() if name.startswith("cuda") and torch.cuda.is_available() else 0
    if name.startswith("cuda") and (torch.device(name).index or 0) >= count:
        raise InputError(f"device={name}, but torch finds {count or 'no'} usable CUDA device; use device=cpu")


def chosen(options: Options, agent: Agent, source: Problem, steps: int) -> torch.device:
    """`auto` takes the GPU for a long job that is wide enough to fill it, once a short one there matches the CPU's."""
    if options["device"] != "auto":
        return torch.device(options["device"])
    threads = agent.runs * (agent.space.n_pairs if options["sampling"] == "sync" else 1)
    wide = agent.parts().pairs_are_independent() and threads >= GPU_THREADS_PER_CORE * torch.get_num_threads()
    worthwhile = wide and threads * steps >= GPU_WORK
    if not (isinstance(source, MDP) and worthwhile and has_cuda_compiler() and torch.cuda.is_available()):
        return torch.device("cpu")
    if failure := _trial_failure(options, agent, source):
        print(f"warning: the GPU is not used, since {failure}; this job runs on the CPU", file=sys.stderr)
        return torch.device("cpu")
    return torch.device("cuda")


def _trial_failure(options: Options, agent: Agent, mdp: MDP) -> str | None:
    def trained(device: str) -> torch.Tensor:
        trial = agent.remade(runs=TRIAL_RUNS).to(device)
        steps = TRIAL_STEPS[options["sampling"]]
        train(trial, mdp, steps, sampling=options["sampling"], backend=options["backend"], record=False)
        return trial.weights().cpu()

    expected = trained("cpu")
    try:
        if 3 * sum(buffer.nbytes for buffer in agent.buffers()) > torch.cuda.mem_get_info()[0]:
            return "too little of its memory is free"
        found = trained("cuda")
    except Exception as error:  # a driver or a compiler can fail in any way
        return f"a short job there failed ({' '.join(str(error).split())[:200]})"
    if not (found - expected).abs().max() <= TRIAL_TOLERANCE * expected.abs().max():
        return "a short job there did not give the CPU's result"
    return None
