"""Training speed on a GPU, through `tq.train` with default recording, in millions of updates per second."""

import os

import torch

import torchq as tq
from benchmarks import peers
from benchmarks.loops import GAMMA, PLAIN, ours
from benchmarks.simulators import TILE_CODING, UNRECORDED, shop
from benchmarks.timing import header, rates, row

SYNC = {"sampling": "sync"}


def headline() -> None:
    """JAX uses the GPU only if its CUDA build is installed, so its device is printed."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    print(f"{torch.cuda.get_device_name()}; JAX on {jax.default_backend()}\n")
    header("model", "runs", "torchq", "JAX", "x JAX", "default settings")
    six = tq.problems.six_state()
    cells = [("six_state", six, runs) for runs in (1024, 16_384, 262_144)]
    cells.append(("garnet 200 x 5", tq.problems.garnet(200, 5, 4, seed=13), 65_536))
    for name, mdp, runs in cells:
        contenders = [
            ours(mdp, runs, device="cuda", **PLAIN),
            peers.jax_table(mdp, GAMMA, runs),
            ours(mdp, runs, device="cuda"),
        ]
        fused, peer, default = rates(contenders, runs, duration=1)
        row(name, f"{runs:,}", fused, peer, fused / peer, default)


def jobs() -> None:
    """Other kinds of job, beside the same on all the CPU's threads."""
    header("job", "runs", "GPU", "CPU", "ratio")
    cells = [
        ("sync, garnet 200 x 5", tq.problems.garnet(200, 5, 4, seed=13), 4096, "relq", SYNC, PLAIN),
        ("sync, garnet 100,000 x 5", tq.problems.garnet(100_000, 5, 4, seed=14), 8, "relq", SYNC | UNRECORDED, PLAIN),
        ("simulator, shop", shop(), 65_536, "relq", UNRECORDED, PLAIN),
        ("Mountain Car with tiles", tq.problems.mountain_car(), 16_384, "sarsa", UNRECORDED, TILE_CODING),
    ]
    for name, source, runs, algo, train, options in cells:
        contenders = [ours(source, runs, algo, 0.999, device, train, **options) for device in ("cuda", "cpu")]
        gpu, cpu = rates(contenders, runs * (source.n_pairs if "sampling" in train else 1), duration=0.7)
        row(name, f"{runs:,}", gpu, cpu, gpu / cpu)


def threshold() -> None:
    """With default settings: how many GPU threads do the work of one of the CPU's."""
    header("model", "runs", "GPU", "CPU", "ratio", "GPU threads for a CPU thread")
    models = {"six_state": tq.problems.six_state(), "garnet 200 x 5": tq.problems.garnet(200, 5, 4, seed=13)}
    for name, mdp in models.items():
        for runs in 512, 4096:
            gpu, cpu = rates([ours(mdp, runs, device=device) for device in ("cuda", "cpu")], runs, duration=0.7)
            row(name, f"{runs:,}", gpu, cpu, gpu / cpu, runs * cpu / gpu / torch.get_num_threads())
