"""The choice of device, on mock CUDA tensors."""

import importlib

import pytest
import torch

from torchq.app.jobs import devices
from torchq.engine.eager import Eager

from support.commands import (
    call,
    run,
)
from support.mock_cuda import MockCuda

pytestmark = pytest.mark.usefixtures("unsaved_figures")


@pytest.fixture(autouse=True)
def mock_cuda():
    with MockCuda():
        yield


class Wrong(Eager):
    def __call__(self, done, until):
        super().__call__(done, until)
        self.rule.values.weights[:, 0] += 1e-2


class Broken(Eager):
    def __init__(self, *_):
        raise RuntimeError("PTX JIT compilation failed")


@pytest.fixture
def offer_a_gpu(monkeypatch):
    """A function that makes any job seem worth a GPU, whose loop it takes."""
    session = importlib.import_module("torchq.runtime.session")
    usual = session.loop_for
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**33, 2**33))
    monkeypatch.setattr(devices, "GPU_WORK", 0)
    monkeypatch.setattr(devices, "GPU_THREADS_PER_CORE", 0)
    monkeypatch.setattr(devices, "has_cuda_compiler", lambda: True)
    monkeypatch.setitem(devices.TRIAL_STEPS, "trajectory", 20)

    def offer(loop):
        monkeypatch.setattr(
            session, "loop_for", lambda device, name: loop if device.type == "cuda" else usual(device, name)
        )

    return offer


def test_auto_takes_a_gpu_that_passes_its_trial(offer_a_gpu, tmp_path, capsys):
    offer_a_gpu(Eager)
    assert run(tmp_path, "steps=20 runs=2")["speed"]["backend"] == "torch"
    assert "GPU is not used" not in capsys.readouterr().err


@pytest.mark.parametrize(("loop", "reason"), [(Wrong, "did not give the CPU's result"), (Broken, "PTX JIT")])
def test_auto_leaves_a_gpu_that_fails_its_trial_and_says_why(loop, reason, offer_a_gpu, tmp_path, capsys):
    offer_a_gpu(loop)
    assert run(tmp_path, "steps=20 runs=2")["speed"]["backend"] == "fused-cpu"
    said = capsys.readouterr().err
    assert "GPU is not used" in said
    assert reason in said


def test_a_gpu_whose_driver_is_too_old_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "no usable CUDA device" in call("device=cuda", f"hydra.run.dir={tmp_path}")
