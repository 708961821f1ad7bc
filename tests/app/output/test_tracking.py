"""W&B: its failures, and the file for its sweeps."""

from pathlib import Path

import pytest
import yaml

from torchq.app.settings.schema import flat

from support.commands import JOB, ROOT, RUN, run

pytestmark = pytest.mark.usefixtures("unsaved_figures")

SWEEP = yaml.safe_load((ROOT / "wandb_sweep.yaml").read_text())


def test_a_failure_in_wandb_costs_nothing(tmp_path, monkeypatch, capsys):
    def broken(**_):
        raise RuntimeError("no service")

    monkeypatch.setattr("wandb.init", broken)
    assert run(tmp_path, f"{JOB} steps=100 wandb.mode=offline")["steps"] == 100
    assert "W&B failed, so this run goes on without it: no service" in capsys.readouterr().err


def test_the_sweep_files_parameters_give_its_metric(tmp_path):
    first_values = [f"{key}={parameter['values'][0]}" for key, parameter in SWEEP["parameters"].items()]
    result = run(tmp_path, " ".join([*first_values, "steps=100 runs=2"]))
    assert flat(result)[SWEEP["metric"]["name"]] > 0


def test_the_sweep_file_names_the_program():
    assert ROOT / SWEEP["program"] == Path(RUN[-1])
    assert (ROOT / SWEEP["program"]).exists()


def test_the_sweep_file_passes_settings_as_hydra_reads_them():
    assert "${args_no_hyphens}" in SWEEP["command"]
