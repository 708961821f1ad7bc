"""Shards, under each launcher, merge to the result of one process."""

import shutil
import subprocess
import sys

import pytest

import torchq as tq

from support import same_state
from support.commands import (
    JOB,
    run,
    spawn,
    summary,
)

LOOPBACK_ONLY = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RAY = (
    "hydra/launcher=ray +hydra.launcher.ray.init.include_dashboard=false "
    "+hydra.launcher.ray.init._node_ip_address=127.0.0.1"
)
LAUNCHERS = {"basic": "", "submitit": "hydra/launcher=submitit_local", "ray": RAY}


def has_network_namespaces():
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*LOOPBACK_ONLY, sys.executable, "-c", ""], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(folder, f"{JOB} steps=1e4")
    return folder


@pytest.fixture(scope="module", params=LAUNCHERS)
def sharded(request, tmp_path_factory):
    launcher = request.param
    if launcher != "basic":
        pytest.importorskip(f"hydra_plugins.hydra_{launcher}_launcher")
    prefix = LOOPBACK_ONLY if launcher == "ray" else []  # Ray looks for its own address on any network it can find
    if prefix and not has_network_namespaces():
        pytest.skip("Ray is tested only in a network namespace, which needs unshare and ip")
    place = tmp_path_factory.mktemp(launcher)
    line = f"{JOB} steps=1e4 shards=3 wandb.mode=disabled hydra.run.dir=sharded {LAUNCHERS[launcher]}"
    done = spawn(place, line, prefix)
    assert done.returncode == 0, done.stderr
    return place / "sharded"


def test_shards_merge_to_the_one_process_state(sharded, whole):
    assert same_state(tq.load(whole), tq.load(sharded))


def test_shards_merge_to_the_one_process_error(sharded, whole):
    assert summary(sharded)["errors"]["sup"] == pytest.approx(summary(whole)["errors"]["sup"], rel=1e-12)
