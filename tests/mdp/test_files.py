"""Saving models, and loading them again."""

import numpy as np
import pytest
from hypothesis import given

import torchq as tq

from support import close
from support.properties import models, seeded
from support.worked_models import machine

STATES = ["=SUM(A1)", "'=b", 'c,"d"']
ACTIONS = ["-1", "@x"]
START = [0.25, 0.75, 0]
AWKWARD = tq.MDP.from_outcomes(
    [0, 0, 1],
    [0, 1, 1],
    [1, 2, 0],
    [1, 1, 1],
    costs=[1 / 3, 2e-20, 3],
    terminated=[0, 1, 0],
    start=START,
    states=STATES,
    actions=ACTIONS,
)


@pytest.fixture(scope="module", params=[".csv", ".parquet", ".npz"])
def reloaded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / f"model{request.param}"
    AWKWARD.save(path)
    return tq.MDP.load(path)


def test_a_saved_model_keeps_its_labels(reloaded):
    assert (reloaded.states, reloaded.actions) == (STATES, ACTIONS)


def test_a_saved_model_of_costs_still_minimises(reloaded):
    assert reloaded.minimize is True


def test_a_saved_model_keeps_its_start(reloaded):
    assert reloaded.start.tolist() == START


def test_a_saved_model_keeps_its_outcomes_exactly(reloaded):
    assert all(map(np.array_equal, reloaded.outcomes, AWKWARD.outcomes, strict=True))


def test_no_row_of_a_saved_csv_starts_a_formula(tmp_path):
    AWKWARD.save(tmp_path / "model.csv")
    assert "\n=" not in (tmp_path / "model.csv").read_text()


@pytest.mark.parametrize("suffix", [".npz", ".csv"])
def test_a_saved_model_keeps_whole_number_labels(suffix, tmp_path):
    machine(0, 1, 0, 1, states=[1, 0]).save(tmp_path / f"model{suffix}")
    mdp = tq.MDP.load(tmp_path / f"model{suffix}")
    assert dict(zip(mdp.states, tq.solve(mdp, 1).policy.tolist(), strict=True)) == {0: 0, 1: 1}


@seeded
@given(mdp=models(episodic=True))
def test_npz_keeps_any_model(mdp, tmp_path_factory):
    path = tmp_path_factory.mktemp("npz") / "model.npz"
    mdp.save(path)
    assert all(map(np.array_equal, tq.MDP.load(path).outcomes, mdp.outcomes, strict=True))


def test_plain_arrays_in_an_npz_are_read_in_the_layout_given(tmp_path):
    np.savez(tmp_path / "model.npz", P=np.array([np.eye(2), np.eye(2)]).transpose(1, 0, 2), R=[[1, 4], [2, 0]])
    close(tq.solve(tq.MDP.load(tmp_path / "model.npz", layout="ass"), 0.5).v, [20 / 3, 16 / 3])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "model.npz", P=np.array([Trap()]))
    with pytest.raises(ValueError, match="never unpickled"):
        tq.MDP.load(tmp_path / "model.npz")


@pytest.mark.parametrize("name", ["text.npz", "text.parquet", "text.pkl"])
def test_a_file_that_holds_no_model_is_named(name, tmp_path):
    (tmp_path / name).write_text("text")
    with pytest.raises(ValueError, match=name):
        tq.MDP.load(tmp_path / name)
