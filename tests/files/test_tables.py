"""Tables in the forms that people save them, and what is said about faulty ones."""

import gzip

import duckdb
import pytest

import torchq as tq

from support import close, dense
from support.csv_tables import load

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


def assert_is_clean(mdp, new="neuf", worn="usé"):
    """It is the model that CLEAN describes, with these labels for its states."""
    assert (mdp.states, mdp.actions, mdp.minimize) == ([new, worn], ["run", "fix"], True)
    P, R = dense(mdp)
    close(P, [[[0.75, 0.25], [0, 0]], [[0, 0], [1, 0]]])
    close(R, [[0, 0], [-1200.5, -3]])


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_read_alike(name, tmp_path):
    assert_is_clean(load(tmp_path, SAVED[name]))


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


@pytest.mark.parametrize(("decimal", "reward"), [(".", 1.25), (",", 1250)])
def test_options_settle_what_a_file_leaves_open(decimal, reward, tmp_path):
    text = "from;do;to;p;gain;done\né;b;é;1;1.250;1\n".encode("latin-1")
    columns = {
        "state": "From",
        "action": "do",
        "next_state": "to",
        "probability": "p",
        "reward": "gain",
        "terminated": None,
    }
    mdp = load(tmp_path, text, columns=columns, decimal=decimal, encoding="latin-1")
    assert (mdp.outcomes.reward.tolist(), mdp.episodic, mdp.states) == ([reward], False, ["é"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_is_read_in_the_encoding_given(encoding, tmp_path):
    text = CLEAN.replace("neuf", "cœur").replace("1200.5", "1200.5 €")
    mdp = load(tmp_path, text.encode(encoding), encoding=encoding)
    assert_is_clean(mdp, new="cœur")
    assert mdp.outcomes.reward.min() == -1200.5


def test_a_no_break_space_is_a_space(tmp_path):
    text = CLEAN.replace("neuf", "à neuf").replace("fix,à ", "fix,à\xa0")
    assert_is_clean(load(tmp_path, text), new="à neuf")


def test_commas_in_labels_do_not_hide_the_separator(tmp_path):
    new = "(1, 0, 0, 0, 0)"
    worn = "(0, 1, 0, 0, 0)"
    text = "Stock, by site\n" + SEMICOLONS.replace("neuf", new).replace("usé", worn)
    assert_is_clean(load(tmp_path, text), new, worn)


def test_a_parquet_column_named_rowid_does_no_harm(tmp_path):
    rows = "SELECT 'x' AS rowid, 'a' AS state, 'go' AS action, 2.5 AS reward, 'a' AS next_state"
    duckdb.sql(rows).write_parquet(str(tmp_path / "log.parquet"))
    close(tq.fit(tq.Log.load(tmp_path / "log.parquet"), 0.5).v, 2.5 / (1 - 0.5))


def test_a_compressed_table_reads_as_the_plain_one(tmp_path):
    (tmp_path / "model.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_is_clean(tq.MDP.load(tmp_path / "model.csv.gz"))


def test_a_missing_file_is_reported(tmp_path):
    with pytest.raises(ValueError, match="not found"):
        tq.Log.load(tmp_path / "missing.csv")


LOG_HEADER = "state,action,reward,next_state\n"


def test_labels_stay_as_typed(tmp_path):
    labels = ["007", "7", "NA", "1e3", "1000", "null", "#3", "it's", "=1+1"]
    rows = "".join(f"{label},2024-01-02,1,{label}\n" for label in labels)
    log = load(tmp_path, LOG_HEADER + rows, tq.Log)
    assert (log.states, log.actions) == (labels, ["2024-01-02"])


def test_whole_numbers_are_indices_with_or_without_a_decimal_point(tmp_path):
    log = load(tmp_path, LOG_HEADER + "1,ab,1,0.0\n0,aB,1,1.0\n", tq.Log, exact_labels=True)
    assert log.states == range(2)


def test_exact_labels_may_differ_only_in_case(tmp_path):
    log = load(tmp_path, LOG_HEADER + "1,ab,1,0.0\n0,aB,1,1.0\n", tq.Log, exact_labels=True)
    assert log.actions == ["ab", "aB"]


def test_whole_number_labels_are_sorted_as_numbers(tmp_path):
    log = load(tmp_path, LOG_HEADER + "10,1,1,-2\n-2,0,1,9\n9,0,1,10\n", tq.Log)
    assert log.states == [-2, 9, 10]
