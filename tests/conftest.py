import os
import signal

import pytest
import torch

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", RAY_USAGE_STATS_ENABLED="0")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    import threadpoolctl

    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
