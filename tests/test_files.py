"""Model and log files, as people save them."""

import gzip
import re

import duckdb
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
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "dollars": CLEAN.replace("1.5", "$1.50").replace("-0.5", "-$0.50").replace("1200.5", '"$1,200.50"'),
    "euros": SEMICOLONS.replace("1,5", "1,50 €").replace("-0,5", "-0,50\xa0€").replace("1200,5", "1.200,50 €"),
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
        (CLEAN + '"neuf,run,neuf,1,1,false\nneuf,fix,neuf,1,1,false\n', "unclosed quote"),
        (CLEAN + "usé,fix,neuf,0,3,false\n" * 30_000 + "usé,fix,neuf,0,3,5,false\n", "30006"),
        (CLEAN.replace("1.5", "$1.5").replace(",3,", ",3 €,"), r"column cost mixes \$ and €"),
        (CLEAN.replace("1.5", "1$5"), "row 2, column cost"),
        (CLEAN.replace("neuf,run,neuf", "neuf,run\u200b,neuf"), "row 3, column action: .* is nearly the same as 'run'"),
        (CLEAN.replace("neuf,run,neuf", "neuf,\x1b[32mrun\0,neuf"), "is nearly the same as 'run'"),
        (HEADER + "\n", "no rows"),
        ("", "model.csv"),
    ],
    ids=lambda value: str(value)[-40:],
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


SHOP = "state,action,reward,next_state,{}\ncart,go,0,till,0\ntill,go,4,cart,1\n"


@pytest.mark.parametrize(
    "name",
    ["dones", "terminals", "terminations", "absorbing", "is_last", "episodeEnd", "Game Over", "not_done", "masks"],
)
def test_a_column_that_may_end_episodes_is_not_ignored(name, tmp_path):
    with pytest.raises(ValueError, match=f"a column {name} but none named terminated"):
        load(tmp_path, SHOP.format(name), tq.Log)
    close(tq.fit(load(tmp_path, SHOP.format(name), tq.Log, columns={"terminated": name}), 0.5).v, [2, 4])
    close(tq.fit(load(tmp_path, SHOP.format(name), tq.Log, columns={"terminated": None}), 0.5).v, [8 / 3, 16 / 3])


@pytest.mark.parametrize("text", [SHOP.format("abandoned"), SHOP.format("end_date").replace(",1\n", ",2024\n")])
def test_other_columns_are_ignored_and_listed(text, tmp_path):
    log, name = load(tmp_path, text, tq.Log), text.split("\n")[0].split(",")[-1]
    assert log.ignored_columns == [name] and name in repr(log) and name in tq.fit(log, 0.5).notes[-1]


COUNTED = "state,action,reward,next_state,{}\ns,a,0,s,3\ns,a,4,s,1\n"


def test_a_count_column_weighs_the_rows(tmp_path):
    close(tq.fit(load(tmp_path, COUNTED.format("Count"), tq.Log), 0).v, 1)
    with pytest.raises(ValueError, match="a column Freq but none named count"):
        load(tmp_path, COUNTED.format("Freq"), tq.Log)
    with pytest.raises(ValueError, match=r"row 2, column count: '2\.5' is not a whole number"):
        load(tmp_path, COUNTED.format("count").replace(",3", ",2.5"), tq.Log)


@pytest.mark.parametrize("kind", [tq.MDP, tq.Log])
@pytest.mark.parametrize("name", ["duration", "Duration (h)", "sojourn_time"])
def test_steps_that_differ_in_duration_are_refused(name, kind, tmp_path):
    text = f"state,action,next_state,probability,reward,{name}\ns,short,s,1,100,1\ns,long,s,1,300,10\n"
    with pytest.raises(ValueError, match=re.escape(f"has a column {name}, but torchq takes every step")):
        load(tmp_path, text, kind)
    assert name in load(tmp_path, text, kind, columns={"duration": None}).ignored_columns
    assert name in load(tmp_path, text.replace(",10\n", ",1\n"), kind).ignored_columns


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(encoding, tmp_path):
    text = CLEAN.replace("neuf", "cœur").replace("1200.5", "1200.5 €")
    mdp = load(tmp_path, text.encode(encoding), encoding=encoding)
    assert (mdp.states, mdp.outcomes.reward.min()) == (["cœur", "usé"], -1200.5)


def test_a_no_break_space_is_a_space(tmp_path):
    assert load(tmp_path, CLEAN.replace("neuf", "à neuf").replace("fix,à ", "fix,à\xa0")).states == ["à neuf", "usé"]


def test_commas_in_labels_do_not_hide_the_separator(tmp_path):
    text = "Stock, by site\n" + SEMICOLONS.replace("neuf", "(1, 0, 0, 0, 0)").replace("usé", "(0, 1, 0, 0, 0)")
    assert load(tmp_path, text).states == ["(1, 0, 0, 0, 0)", "(0, 1, 0, 0, 0)"]


def test_a_parquet_column_named_rowid(tmp_path):
    rows = "SELECT 'x' AS rowid, 'a' AS state, 'go' AS action, 2.5 AS reward, 'a' AS next_state"
    duckdb.sql(rows).write_parquet(str(tmp_path / "log.parquet"))
    close(tq.fit(tq.Log.load(tmp_path / "log.parquet"), 0.5).v, 5)


def test_a_compressed_table(tmp_path):
    (tmp_path / "model.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert tq.MDP.load(tmp_path / "model.csv.gz").states == ["neuf", "usé"]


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
