"""The CUDA kernels: compiled to PTX and run thread by thread on the CPU everywhere, and run for real where
there is a GPU.
"""

import ctypes
import functools
import importlib
import threading
import types
from typing import NamedTuple

import numba
import pytest
import torch
from numba.extending import overload

import torchq as tq
from torchq.engine import threads
from torchq.engine.grid import Grid
from torchq.kernel.parts import pack
from torchq.rules.baselines import NoBaseline

from support import algorithms_and_samplings, close, small_model
from support.simulators import drift, ladder, noisy

MDP = small_model()
TRAPPING = tq.MDP.from_arrays([[[0.5, 0.5]] * 9, [[0, 1]] * 9], rewards=[range(9), range(9)])
CASES = {f"{name}-{sampling}": (kind, sampling, {}, MDP) for name, kind, sampling in algorithms_and_samplings()}
CASES |= {
    "softmax, averaged, restarts": (
        tq.RelativeQ,
        "trajectory",
        {"exploration": tq.exploration.Softmax(), "averaging": tq.Averaging(3)},
        TRAPPING,
    ),
    "fixed gain": (tq.QLearning, "sync", {"gain": 2}, MDP),
    "matrix zap": (tq.RelativeZapQ, "trajectory", {"block": 0}, MDP),
    "least visited": (tq.RelativeQ, "trajectory", {"exploration": tq.exploration.LeastVisited()}, MDP),
    "optimistic": (tq.EmpiricalQ, "trajectory", {"exploration": tq.exploration.Optimistic()}, MDP),
    "empirical mu": (tq.RelativeQ, "sync", {"mu": "empirical"}, tq.problems.six_state()),
    "features": (tq.RelativeQ, "trajectory", {"features": tq.bases.Fourier(2)}, MDP),
    "features, given gain": (
        tq.QLearning,
        "sync",
        {"features": tq.bases.Fourier(0), "matrix_gain": [[0.1, 0], [0, 0.2]]},
        MDP,
    ),
    "blocks": (tq.ZapQ, "trajectory", {"features": tq.bases.Fourier(1), "block": 1}, MDP),
}
CASES |= {
    "simulator": (tq.RelativeQ, "trajectory", {}, ladder),
    "simulator, sync": (tq.EmpiricalQ, "sync", {}, ladder),
    "simulator, policy": (tq.TD, "trajectory", {}, ladder),
    "tiles, masks and traces": (tq.RelativeQLambda, "trajectory", {}, drift),
    "waves": (tq.SarsaLambda, "trajectory", {"features": tq.bases.Fourier(1)}, tq.problems.acrobot),
    "bumps": (tq.QLearning, "trajectory", {"features": tq.bases.Radial(2)}, tq.problems.mountain_car),
    "monomials, every draw": (tq.QLearning, "trajectory", {"features": tq.bases.Polynomial(2)}, noisy),
}
CASES |= {
    "grid of gains": (tq.RelativeQ, "trajectory", {"gain": [1, 2, 3, 4, 5]}, MDP),
    "grid of deltas, sync": (tq.RelativeQ, "sync", {"delta": [0, 0.5, 1, 2, 3], "mu": "uniform"}, MDP),
    "falling epsilon": (
        tq.Sarsa,
        "trajectory",
        {"exploration": tq.exploration.EpsilonGreedy(tq.steps.Linear(1, 0.1, 30)), "step": 0.5},
        TRAPPING,
    ),
}
every_case = pytest.mark.parametrize("name", CASES)


def trained(name, device="cpu", steps=40, runs=5, **train):
    kind, sampling, options, mdp = CASES[name]
    if kind is tq.VarianceReducedQ:
        options = options | {"recentring": 1}
    source = mdp() if callable(mdp) else mdp
    finite = getattr(source, "space", source).finite
    agent = kind(source, 0.8, runs=runs, init="random" if finite else 0, **options).to(device)
    history = tq.train(agent, source, steps, sampling=sampling, **train)
    return (agent.q_values() if finite else agent.weights()).cpu(), history


def use_loop(monkeypatch, loop):
    monkeypatch.setattr(importlib.import_module("torchq.runtime.session"), "loop_for", lambda *_: loop)


@ctypes.CFUNCTYPE(None)
def wait_for_block():
    threading.current_thread().block.wait(60)


@overload(threads.barrier, target="cpu")
def barrier_on_the_cpu():
    return lambda: wait_for_block()


@functools.cache
def with_bounds_checks(body):
    """It holds the GIL, so that a block's threads change places only at barriers."""
    return numba.njit(boundscheck=True)(
        lambda thread, rule, sampler, keys, lookaheads, launch: body(thread, rule, sampler, keys, lookaheads, launch)
    )


class Simulated(Grid):
    """A tiny GPU whose blocks and threads start in reverse order."""

    warp = 2
    widest_block = 4

    def prepare(self, body):
        self.body = with_bounds_checks(body)
        self.views = pack(self.arguments, torch.Tensor.numpy)
        spare_thread = self.runs * self.workers  # it must do nothing
        self.body(spare_thread, *self.views, threads.Launch(0, 1, self.workers, 0))

    def launch(self, blocks, launch):
        for block in reversed(range(blocks)):
            barrier = threading.Barrier(self.block)
            team = [
                threading.Thread(target=self.body, args=(block * self.block + k, *self.views, launch))
                for k in reversed(range(self.block))
            ]
            for thread in team:
                thread.block = barrier
                thread.start()
            for thread in team:
                thread.join()


@every_case
def test_simulated_threads_give_the_cpus_result(name, monkeypatch):
    expected = trained(name)[0]
    use_loop(monkeypatch, Simulated)
    close(trained(name)[0], expected, 1e-8)


def test_simulated_threads_give_the_cpus_result_through_every_phase(monkeypatch):
    """Some runs switch their exploration, all take Newton steps on the constant, and the warm-up ends."""
    mdp = tq.MDP.from_outcomes(
        [0, 0, 0, 1], [0] * 4, [0, 1, 0, 0], [0.934, 0.065, 0.001, 1], rewards=[1] * 4, terminated=[0, 0, 1, 0]
    )
    expected = tq.RelativeQ(mdp, 1, runs=8)
    tq.train(expected, mdp, 6000, record=False)
    assert 0 < expected.exploration_seeks.sum() < 8
    assert expected.tuner_longest_lift.any()
    use_loop(monkeypatch, Simulated)
    agent = expected.remade()
    tq.train(agent, mdp, 6000, record=False)
    close(agent.q_values(), expected.q_values(), 1e-8)


def test_a_run_spread_over_several_blocks_gives_the_cpus_result(monkeypatch):
    expected = trained("relq-sync", steps=10)[0]
    launches = []

    class Spread(Simulated):
        pairs_per_worker = 1

        def launch(self, blocks, launch):
            launches.append(launch)
            super().launch(blocks, launch)

    use_loop(monkeypatch, Spread)
    values = trained("relq-sync", steps=10)[0]
    assert (len(launches), launches[0].workers) == (20, 8), "the run was not spread"
    close(values, expected)


class Kernel(NamedTuple):
    ptx: str
    shares_a_sum: bool  # a baseline's or a probe's, among several threads


@pytest.fixture(scope="module", params=CASES)
def kernels(request):
    """What a case compiles to."""
    pytest.importorskip("numba_cuda")
    from numba import cuda

    from torchq.engine.cuda import KERNELS, signature

    compiled = []

    class Compiled(Grid):
        def prepare(self, body):
            ptx = cuda.compile_ptx(KERNELS[body], signature(self.arguments), cc=(9, 0), device=False)[0]
            rule = self.arguments[0]
            has_sums = not isinstance(rule.baseline, NoBaseline) or hasattr(rule.tuner, "contended")
            compiled.append(Kernel(ptx, self.workers > 1 and has_sums))

        def launch(self, blocks, launch):
            pass

    device = types.SimpleNamespace(compute_capability=(9, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
        use_loop(patch, Compiled)
        trained(request.param, steps=1, record=False)
    return compiled


def test_every_kernel_compiles_to_ptx_that_writes_to_memory(kernels):
    assert ".entry" in kernels[0].ptx
    assert "st.global" in kernels[0].ptx


def test_no_kernel_uses_approximate_arithmetic(kernels):
    assert "approx" not in kernels[0].ptx.replace("rcp.approx", "")


def test_a_kernel_is_atomic_only_where_threads_share_a_sum(kernels):
    for kernel in kernels:
        is_atomic = "atom." in kernel.ptx or "red." in kernel.ptx
        assert is_atomic == kernel.shares_a_sum


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["fused", "torch"])
@every_case
def test_the_gpu_gives_the_cpus_result(name, backend):
    values, history = trained(name, "cuda", runs=300, backend=backend)
    assert history.backend == {"fused": "fused-cuda", "torch": "torch"}[backend]
    close(values, trained(name, runs=300)[0], 1e-7)


@pytest.mark.gpu
def test_a_large_sweep_on_a_side_stream_gives_the_cpus_result_in_place():
    mdp = tq.problems.garnet(20_000, 4, 3)
    cpu = tq.RelativeQ(mdp, 0.99, runs=2)
    gpu = tq.RelativeQ(mdp, 0.99, runs=2)
    tq.train(cpu, mdp, 20, sampling="sync")
    with torch.cuda.stream(torch.cuda.Stream()):
        address = gpu.cuda().values_weights.data_ptr()
        tq.train(gpu, mdp, 20, sampling="sync")
        close(gpu.estimate().cpu(), cpu.estimate())
    assert gpu.values_weights.data_ptr() == address
