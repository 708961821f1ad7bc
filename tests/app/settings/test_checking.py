"""Bad settings on the command line."""

import pytest

from support.commands import ROOT, assert_one_line, call


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gamma=1.5", "gamma must be a finite number, at least 0 and at most 1; got 1.5"),
        ("gamma=nan", "gamma must be"),
        ("gamma=0,99", "write decimals with a point"),
        ("runs=0", "runs must be"),
        ("steps=1.5", "steps must be"),
        ("steps=0", "steps must be"),
        ("algo=relqq", "algo must be one of auto, double, "),
        ("algo=nope", "got 'nope'"),
        ("algo=[q,relq]", "algo must be one of"),
        ("algo=null", "algo must be one of"),
        ("~gamma", "gamma cannot be removed"),
        ("~mdp", "mdp cannot be removed"),
        ("mdp=gridworld ~mdp.name", "mdp.name must be one of"),
        ("wandb=off", "wandb is a group of settings"),
        ("mdp=gridworld mdp.layout=5", "layout must be rows of cells"),
        (f"mdp=file mdp.path={ROOT}/examples/inventory.csv mdp.layout=5", "layout must be one of sas, ass"),
        ("points=[10,20]", "no setting points"),
        ("record=[10,-20]", "each step in record"),
        ("--config-name=nowhere", "nowhere.yaml is not found"),
        ("gama=0.9", "did you mean gamma"),
        ("+gama=0.9", "did you mean gamma"),
        ("+algo.lam=0.5", "no setting algo.lam"),
        ("mdp.n_states=5", "no setting mdp.n_states"),
        ("algo.mu=[9,0]", "mu's state must be an index from 0 to 5"),
        ("mdp=file", "mdp.path is needed"),
        ("mdp=file mdp.path=~/no/é=1,2.csv", "é=1,2.csv is not found"),
        ("runs=1e9", "lower runs"),
        ("algo=td_lambda sampling=sync", "needs a trajectory"),
        ("runs=1e9 exploration=optimistic", "lower runs"),
        ("algo=exact mdp=gym mdp.id=Blackjack-v1", "algo=exact solves a model"),
        ("algo=empirical algo.gain=2", "does not take the option gain"),
        ("algo=q gamma=1", "a relative rule"),
        ("device=cuda:99", "CUDA device"),
        ("gamma==", "could not be read"),
        ("log=x.csv mdp=queue", "does not go with"),
        ("resume=nowhere", "no checkpoint"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, message, tmp_path):
    said = call(*line.split(), f"hydra.run.dir={tmp_path / 'run'}")
    assert_one_line(said, message)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exact_labels=maybe", "exact_labels has the wrong type"),
        ("encoding=null", "encoding has the wrong type"),
        ("wandb.project=[a,b]", "wandb.project has the wrong type"),
    ],
)
def test_a_value_of_the_wrong_type_gets_one_line_that_names_its_key(line, message, tmp_path):
    assert_one_line(call(line, f"hydra.run.dir={tmp_path}"), message)


@pytest.mark.parametrize("prefix", ["", "+"])
@pytest.mark.parametrize("key", ["wandb.colour", "columns.colour"])
def test_an_unknown_key_in_a_section_gets_one_line_that_names_it(key, prefix, tmp_path):
    assert_one_line(call(f"{prefix}{key}=red", f"hydra.run.dir={tmp_path}"), f"there is no setting {key}")
