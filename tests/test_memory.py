"""The limits on memory that a container or a scheduler sets."""

import psutil
import pytest

import torchq as tq
from torchq import memory


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("4:cpu,memory:/slurm/job/step", "cpu,memory/slurm/job/memory.limit_in_bytes"),
        ("0::/job/step", "job/memory.max"),
    ],
    ids=["version 1", "version 2"],
)
def test_the_limit_of_a_control_group_refuses_in_time(groups, file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"1:pids:/\n{groups}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 10**8}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"0\.1 GB is free; lower runs"):
        tq.RelativeQ(tq.Space(1000, 5), 0.9, runs=10_000)


@pytest.mark.parametrize("name", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_slurms_limit_refuses_in_time(name, monkeypatch):
    monkeypatch.setenv(name, "500")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    with pytest.raises(ValueError, match="GB is free; "):
        tq.RelativeQ(tq.Space(1000, 5), 0.9, runs=10_000)
