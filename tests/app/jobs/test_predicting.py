"""experiment=predict."""

import pytest

from support.commands import run, summary


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    run(folder, "experiment=predict algo=q algo.gain=paper gamma=0.99")
    return folder


def test_predict_gives_the_trace_of_the_covariance(folder):
    assert summary(folder)["prediction"]["trace"] == pytest.approx(1.036246e8, rel=1e-6)


def test_predict_trains_nothing(folder):
    assert not (folder / "checkpoint.safetensors").exists()
