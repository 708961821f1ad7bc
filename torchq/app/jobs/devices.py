"""Whether a job runs on the CPU or on a GPU."""

import sys

import torch

from torchq.algorithms.agent import Agent
from torchq.app.jobs.build import Trainable
from torchq.app.settings.schema import Settings
from torchq.engine.backends import has_cuda_compiler
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.training.train import train

GPU_THREADS_PER_CORE = 500  # an estimate: one GPU thread is about that much slower than a core
GPU_WORK = 2e9  # below this, starting CUDA takes longer than the job
GPU_COPIES = 3  # of the agent's buffers, for which there must be room
TRIAL_RUNS = 8
TRIAL_STEPS = {"trajectory": 1000, "sync": 5}
TRIAL_TOLERANCE = 1e-6  # of the largest value; the GPU rounds otherwise


def require(name: str) -> None:
    """Refuses a CUDA device that is not there."""
    if name.startswith("cuda"):
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if (torch.device(name).index or 0) >= count:
            raise InputError(f"device={name}, but torch finds {count or 'no'} usable CUDA device; use device=cpu")


def chosen(settings: Settings, agent: Trainable, mdp: MDP | None, steps: int) -> torch.device:
    """`auto` takes the GPU for a long job that is wide enough to fill it, once a short one there matches the CPU's.

    A network goes there only on request.
    """
    if settings.device != "auto":
        return torch.device(settings.device)
    if not isinstance(agent, Agent):
        return torch.device("cpu")
    threads = agent.runs * (agent.space.n_pairs if settings.sampling == "sync" else 1)
    wide = agent.rule_state.parts.pairs_are_independent() and threads >= GPU_THREADS_PER_CORE * torch.get_num_threads()
    worthwhile = wide and threads * steps >= GPU_WORK
    if mdp is None or not (worthwhile and has_cuda_compiler() and torch.cuda.is_available()):
        return torch.device("cpu")
    failure = _trial_failure(settings, agent, mdp)
    if failure:
        print(f"warning: the GPU is not used, since {failure}; this job runs on the CPU", file=sys.stderr)
        return torch.device("cpu")
    return torch.device("cuda")


def _trial_failure(settings: Settings, agent: Agent, mdp: MDP) -> str | None:
    def trained(device: str) -> torch.Tensor:
        trial = agent.remade(runs=TRIAL_RUNS * (len(agent.grouping.settings) if agent.grouping else 1)).to(device)
        steps = TRIAL_STEPS[settings.sampling]
        train(trial, mdp, steps, sampling=settings.sampling, backend=settings.backend, record=False)
        return trial.weights().cpu()

    expected = trained("cpu")
    try:
        if GPU_COPIES * sum(buffer.nbytes for buffer in agent.buffers()) > torch.cuda.mem_get_info()[0]:
            return "too little of its memory is free"
        found = trained("cuda")
    except Exception as error:  # a driver or a compiler can fail in any way
        return f"a short job there failed ({' '.join(str(error).split()):.200})"
    if not (found - expected).abs().max() <= TRIAL_TOLERANCE * expected.abs().max():
        return "a short job there did not give the CPU's result"
    return None
