"""Model and log files, as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq
from torchq.files.writing import as_text, from_text

from support import close, dense
from support.properties import models, seeded

CLEAN = """state,action,next_state,probability,cost,terminated
neuf,run,usé,0.25,1.5,false
neuf,run,neuf,0.75,-0.5,false
usé,run,usé,1,1200.5,true
usé,fix,neuf,1,3,false
"""
HEADER, ROWS = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case": "STATE,Action,Next State,Probability , COST,Terminated\n" + ROWS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    "title": "Pump model, second draft\n\n" + CLEAN,
    "padded title": "Pump model;;;;;\n;;;;;\n" + SEMICOLONS,
    "TRUE and FALSE": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "spreadsheet numbers": CLEAN.replace("1200.5", '"1,200.50"').replace("0.25", "25%").replace("-0.5", "−0.5"),
    "extra column": "".join(
        f"{note},{line}\n" for note, line in zip(["note", "a", '"b\nc"', "", "#"], CLEAN.splitlines(), strict=True)
    ),
}


def load(tmp_path, text, kind=tq.MDP, **options):
    path = tmp_path / "my [1] model.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return kind.load(path, **options)


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_read_alike(name, tmp_path):
    mdp = load(tmp_path, SAVED[name])
    assert (mdp.states, mdp.actions, mdp.minimize) == (["neuf", "usé"], ["run", "fix"], True)
    close(dense(mdp)[0], [[[0.75, 0.25], [0, 0]], [[0, 0], [1, 0]]])
    close(dense(mdp)[1], [[0, 0], [-1200.5, -3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("-0.5", "abc"), "row 5, column cost: 'abc' is not a finite number"),
        (CLEAN.replace("1.5", "nan"), "row 2, column cost"),
        (CLEAN.replace("1.5", ""), "row 2, column cost: the cell"),
        (CLEAN.replace("usé,fix", ",fix"), "row 5, column state: the cell is empty"),
        (CLEAN.replace("true", "maybe"), "row 4, column terminated: 'maybe'"),
        (CLEAN.replace("0.25", "25"), "row 2, column probability: '25' is not from 0 to 1"),
        (CLEAN.replace("0.25", "0.2"), r"\(neuf,run\) sum to 0.95"),
        (CLEAN.replace("1.5", "1,5"), "row 2 has more cells than the header"),
        (CLEAN.replace("probability", "p"), "no column probability; its columns are: state, action"),
        (CLEAN.replace("terminated", "done"), "a column done but none named terminated"),
        (CLEAN.replace("terminated", "reward"), "both a reward and a cost"),
        (CLEAN.replace("terminated", "State"), "more than one column named state"),
        (SEMICOLONS.replace("1,5", "1.5"), "mixes decimal marks"),
        ("state;action;next_state;probability;reward\na;b;a;1;1.250\n", "1.250, whose mark may be"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.replace("neuf,run,neuf", "neuf,Run,neuf"), "row 3, column action: 'Run' is nearly the same as 'run'"),
        (CLEAN.replace("\n", "\r\n", 2), "mixed line endings"),
        (HEADER + "\n", "no rows"),
        ("", "model.csv"),
    ],
)
def test_faults_are_named(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


def test_options_settle_what_a_file_leaves_open(tmp_path):
    text = "from;do;to;p;gain;done\né;b;é;1;1.250;1\n".encode("latin-1")
    columns = {
        "state": "From",
        "action": "do",
        "next_state": "to",
        "probability": "p",
        "reward": "gain",
        "terminated": None,
    }
    for decimal, reward in (".", 1.25), (",", 1250):
        mdp = load(tmp_path, text, columns=columns, decimal=decimal, encoding="latin-1")
        assert (mdp.outcomes.reward.tolist(), mdp.episodic, mdp.states) == ([reward], False, ["é"])


def test_labels_stay_as_typed(tmp_path):
    labels = ["007", "7", "NA", "1e3", "1000", "null", "#3", "it's", "=1+1"]
    log = load(
        tmp_path,
        "state,action,reward,next_state\n" + "".join(f"{label},2024-01-02,1,{label}\n" for label in labels),
        tq.Log,
    )
    assert (log.states, log.actions) == (labels, ["2024-01-02"])
    assert load(
        tmp_path, "state,action,reward,next_state\n1,ab,1,0.0\n0,aB,1,1.0\n", tq.Log, exact_labels=True
    ).states == range(2)
    assert load(tmp_path, "state,action,reward,next_state\n10,1,1,-2\n-2,0,1,9\n9,0,1,10\n", tq.Log).states == [
        -2,
        9,
        10,
    ]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz"])
def test_save_and_load(suffix, tmp_path):
    labels = {"states": ["=SUM(A1)", "'=b", 'c,"d"'], "actions": ["-1", "@x"]}
    mdp = tq.MDP.from_outcomes(
        [0, 0, 1],
        [0, 1, 1],
        [1, 2, 0],
        [1, 1, 1],
        costs=[1 / 3, 2e-20, 3],
        terminated=[0, 1, 0],
        start=[0.25, 0.75, 0],
        **labels,
    )
    mdp.save(tmp_path / f"model{suffix}")
    again = tq.MDP.load(tmp_path / f"model{suffix}")
    assert (again.states, again.actions, again.minimize, again.start.tolist()) == (
        *labels.values(),
        True,
        [0.25, 0.75, 0],
    )
    assert all(map(np.array_equal, again.outcomes, mdp.outcomes))
    assert suffix != ".csv" or "\n=" not in (tmp_path / "model.csv").read_text()


@seeded
@given(mdp=models(episodic=True))
def test_npz_keeps_any_model(mdp, tmp_path_factory):
    mdp.save(path := tmp_path_factory.mktemp("npz") / "model.npz")
    assert all(map(np.array_equal, tq.MDP.load(path).outcomes, mdp.outcomes))


@seeded
@given(st.text("'=+-@ a1."))
def test_spreadsheet_text_is_undone_exactly(label):
    assert from_text(as_text(label)) == label and not as_text(label).lstrip().startswith(("=", "@"))


def test_arrays_in_an_npz(tmp_path):
    np.savez(tmp_path / "model.npz", P=np.array([np.eye(2), np.eye(2)]).transpose(1, 0, 2), R=[[1, 4], [2, 0]])
    close(tq.solve(tq.MDP.load(tmp_path / "model.npz", layout="ass"), 0.5).v, [20 / 3, 16 / 3])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "model.npz", P=np.array([Trap()]))
    with pytest.raises(ValueError, match="never unpickled"):
        tq.MDP.load(tmp_path / "model.npz")
    for name in "text.npz", "text.parquet", "text.pkl":
        (tmp_path / name).write_text("text")
        with pytest.raises(ValueError, match=name):
            tq.MDP.load(tmp_path / name)
    with pytest.raises(ValueError, match="not found"):
        tq.Log.load(tmp_path / "missing.csv")
