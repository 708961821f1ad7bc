"""Logs with an id and a time in place of the next state."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq

from support import close
from support.commands import ROOT
from support.csv_tables import load
from support.properties import seeded


def read(folder, header, rows, **options):
    return load(folder, header + "\n" + "\n".join(rows.split()) + "\n", tq.Log, **options)


def moves(log):
    """Each transition as (state, reward, next state), with None for the end."""
    rows = log.columns
    landings = [None if ended else log.states[k] for k, ended in zip(rows.next_state, rows.terminated, strict=True)]
    return list(zip([log.states[k] for k in rows.state], rows.reward.tolist(), landings, strict=True))


def starts(log):
    return {label: count for label, count in zip(log.states, log.starts.tolist(), strict=True) if count}


TRIP = "trip,state,action,reward,terminated", "1,low,push,1,0 1,high,push,6,1"
BY_ID = "id,state,action,reward"
TIMED = "id,time,state,action,reward"


def test_a_trip_needs_no_next_state(tmp_path):
    close(tq.fit(read(tmp_path, *TRIP, columns={"id": "trip"}), 0.5).v, [4, 6])


def test_an_id_that_is_not_mapped_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"no column next_state.*columns=\{id: trip\}"):
        read(tmp_path, *TRIP)


def test_rows_are_one_history_on_request(tmp_path):
    close(tq.fit(read(tmp_path, *TRIP, columns={"id": None}), 0.5).v, [4, 6])


# Of the 6 months whose outcome is known, 2 end in churn, so a customer is worth 10 / (1/3).
CUSTOMERS = {
    "a flag": (
        "id,date,state,action,reward,terminated",
        "a,2024-01,on,x,10,0 a,2024-02,on,x,10,1 b,2024-01,on,x,10,1 c,2024-01,on,x,10,0 c,2024-02,on,x,10,0 "
        "c,2024-03,on,x,10,0 d,2024-02,on,x,10,0 d,2024-03,on,x,10,0",
        {},
    ),
    "an end state": (
        "id,date,state,action,reward",
        "a,2024-01,on,x,10 a,2024-02,on,x,10 a,2024-03,gone,, b,2024-01,on,x,10 b,2024-02,gone,x,0 c,2024-01,on,x,10 "
        "c,2024-02,on,x,10 c,2024-03,on,, d,2024-02,on,x,10 d,2024-03,on,NA,NA b,2024-03,gone,,",
        {"end_states": "gone"},
    ),
    "a flagged row with no action": (
        "id,date,state,action,reward,terminated",
        "a,2024-01,on,x,10, a,2024-02,on,x,10, a,2024-03,on,,,1 b,2024-01,on,x,10, b,2024-02,off,,,1 "
        "c,2024-01,on,x,10, c,2024-02,on,x,10, c,2024-03,on,,, d,2024-02,on,x,10, d,2024-03,on,,,",
        {},
    ),
}


@pytest.mark.parametrize("form", CUSTOMERS)
def test_customers_that_are_cut_off_do_not_churn(form, tmp_path):
    header, rows, options = CUSTOMERS[form]
    log = read(tmp_path, header, rows, **options)
    close(tq.fit(log, 1).v[0], 30)
    assert (log.actions, starts(log), log.columns.group.tolist()) == (["x"], {"on": 4}, [0, 0, 1, 2, 2, 3])
    assert "no mark of an end: 2." in log.notes[1]


VOYAGE = "dock,wait,0,dock dock,sail,-1,bay bay,sail,9,port"


@pytest.mark.parametrize("more", ["", " port,wait,0,port", " port,,,"])
def test_a_named_state_ends_a_log(more, tmp_path):
    log = read(tmp_path, "state,action,reward,next_state", VOYAGE + more, end_states=["port"])
    close(tq.fit(log, 1).v, [8, 9, 0])


def test_a_named_state_ends_a_log_of_arrays():
    log = tq.Log(
        ["dock", "dock", "bay"], ["wait", "sail", "sail"], [0, -1, 9], ["dock", "bay", "port"], end_states="port"
    )
    close(tq.fit(log, 1).v, [8, 9, 0])


def test_an_unknown_end_state_gets_a_suggestion(tmp_path):
    with pytest.raises(ValueError, match=r"end_states has 'Prot', .*did you mean port"):
        read(tmp_path, "state,action,reward,next_state", VOYAGE, end_states=["Prot"])


def test_a_truncated_row_neither_ends_nor_leads_to_the_next_episode(tmp_path):
    rows = "1,a,x,1,0,0 1,b,x,2,0,1 1,c,x,3,0,0 1,a,x,4,1,0 1,c,x,5,0,0 1,b,x,6,0,0"
    log = read(tmp_path, BY_ID + ",terminated,truncated", rows)
    assert moves(log) == [("a", 1, "b"), ("c", 3, "a"), ("a", 4, None), ("c", 5, "b")]
    assert starts(log) == {"a": 1, "c": 2}


def test_a_last_observation_after_a_stop_starts_nothing(tmp_path):
    log = read(tmp_path, BY_ID + ",terminated", "1,a,x,1,1 1,goal,,,0 1,b,x,2,1")
    assert (moves(log), starts(log)) == ([("a", 1, None), ("b", 2, None)], {"a": 1, "b": 1})


def test_a_gap_is_not_bridged_and_starts_nothing(tmp_path):
    log = read(tmp_path, TIMED, "1,5,d,x,4 1,1,a,x,1 1,2,b,x,2 1,4,c,x,3")
    assert (moves(log), starts(log)) == ([("a", 1, "b"), ("c", 3, "d")], {"a": 1})
    assert "1 of 3 steps" in log.notes[1]


def test_without_a_time_ids_may_take_turns(tmp_path):
    log = read(tmp_path, BY_ID, "007,a,x,1 7,b,x,2 007,c,x,3 7,d,x,4")
    assert moves(log) == [("a", 1, "c"), ("b", 2, "d")]


def test_without_an_id_rows_are_one_history(tmp_path):
    log = read(tmp_path, "time,state,action,reward", "10,b,x,2 9,a,x,1 11,a,,")
    assert (moves(log), log.columns.group) == ([("a", 1, "b"), ("b", 2, "a")], None)


def test_an_id_and_a_time_may_span_columns(tmp_path):
    rows = "n,1,2024,1,b,x,2 n,1,2023,12,a,x,1 s,1,2023,12,b,x,3 s,1,2024,1,a,x,4"
    columns = {"id": ["site", "unit"], "time": ["year", "month"]}
    log = read(tmp_path, "site,unit,year,month,state,action,reward", rows, columns=columns)
    assert moves(log) == [("a", 1, "b"), ("b", 3, "a")]


def test_a_count_weighs_a_whole_history(tmp_path):
    log = read(tmp_path, BY_ID + ",terminated,count", "1,a,x,0,0,3 1,b,x,4,1,3 2,a,x,0,1,1")
    close(tq.fit(log, 1).v, [3, 4])
    assert starts(log) == {"a": 4}


def test_missing_words_in_a_last_row_leave_actions_whole_numbers(tmp_path):
    assert read(tmp_path, BY_ID, "1,a,1,1 1,a,0,1 1,a,NA,NA").actions == range(2)


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (TIMED, "1,1,a,x,1 2,1,a,x,1 1,1,b,x,1", "row 4, column time: '1' is also the time of another row with"),
        ("time,state,action,reward", "1,a,x,1 1,b,x,1", "row 3, column time: .*give their id"),
        (TIMED, "1,2,a,x,1 1,1,a,,1", "row 3, column action: the cell is empty"),
        (TIMED, "1,2,a,x,1 1,1,a,x,", "row 3, column reward: the cell is not a finite"),
        (TIMED, "1,1,a,x,1 1,,a,x,1", "row 3, column time"),
        (TIMED, "1,1,a,x,1 ,2,a,x,1", "row 3, column id: the cell is empty"),
        (TIMED, "1,1,a,x,1 NA,2,a,x,1", "row 3, column id: 'NA'"),
        (BY_ID, "1,a,x,1 1,,, 1,b,x,1", "row 3, column state: the cell is empty"),
        (BY_ID, "ab,a,x,1 AB,a,x,1", "'ab' is nearly the same as 'AB'"),
        (BY_ID, "1,a,x,1 2,a,x,1", "no id of the log has two rows"),
        (BY_ID + ",count", "1,a,x,1,2 1,a,x,1,3", "row 3, column count: '3' differs"),
        (BY_ID + ",terminated", "1,a,x,1,0 1,b,,5,1", "row 3, column action: .*has a reward"),
        (BY_ID + ",timeouts", "1,a,x,1,1 1,a,x,1,0", "a column timeouts but none named truncated"),
        (BY_ID + ",Churned", "1,a,x,1,0 1,a,x,1,1", "a column Churned but none named terminated"),
        (BY_ID + ",week", "1,a,x,1,2 1,a,x,1,1", "a column week but none named time"),
        (BY_ID + ",seen", "1,a,x,1,2024-02-01 1,a,x,1,2024-01-01", "a column seen but none named time"),
        ("CustomerID,time,state,action,reward", "1,1,a,x,1 2,2,a,x,1", "a column CustomerID but none named id"),
        (TIMED + ",date", "1,1,a,x,1,2024-01-01", "both a date and a time"),
    ],
    ids=lambda value: value[-30:],
)
def test_faults_are_named(header, rows, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, header, rows)


@pytest.mark.parametrize(
    ("more", "rows", "note"),
    [
        (",terminated", "1,1,a,x,1,0 1,2,a,x,1,1 1,3,a,x,1,1", "If the flag only stays on"),
        (",terminated,truncated", "1,1,a,x,1,0,0 1,2,a,x,1,1,1", "Every truncated row is also terminated"),
        ("", "1,1,a,x,1 1,2,a,x,1", "No episode ends"),
    ],
)
def test_what_may_mislead_is_noted(more, rows, note, tmp_path):
    assert note in " ".join(read(tmp_path, TIMED + more, rows).notes)


def test_a_reward_in_an_end_state_is_noted(tmp_path):
    assert "have a reward or cost: 1." in read(tmp_path, BY_ID, "1,a,x,1 1,end,,50", end_states="end").notes[0]


NAMED = "id,time,state,action,reward,next_state"


@pytest.mark.parametrize(
    "rows",
    [
        "1,2,b,x,2,a 1,1,a,x,1,b",
        "1,soon,b,x,2,a 1,soon,a,x,1,b",
        ",1,b,x,2,a 1,1,a,x,1,b",
        "1,1,b,x,2,a 2,1,a,x,1,b Total,,,,,",
    ],
)
def test_an_id_and_a_time_beside_next_state_change_no_row(rows, tmp_path):
    log = read(tmp_path, NAMED, rows)
    assert (moves(log), log.states) == ([("b", 2, "a"), ("a", 1, "b")], ["b", "a"])


def test_an_id_beside_next_state_groups_the_rows(tmp_path):
    log = read(tmp_path, NAMED, "9,1,a,x,1,b 10,1,b,x,1,a 9,2,b,x,1,b")
    assert (log.columns.group.tolist(), starts(log), log.ignored_columns) == ([0, 1, 0], {"a": 1, "b": 1}, ["time"])


def test_an_id_that_numbers_the_rows_is_ignored(tmp_path):
    log = read(tmp_path, NAMED, "1,1,a,x,1,b 2,1,b,x,1,a")
    assert (log.columns.group, log.starts, log.ignored_columns) == (None, None, ["id", "time"])


def test_rows_that_are_out_of_order_show_no_starts(tmp_path):
    assert read(tmp_path, NAMED, "1,2,b,x,1,c 1,1,a,x,1,b").starts is None


def test_a_mapped_time_sorts_rows_that_have_next_states(tmp_path):
    log = read(tmp_path, NAMED, "1,2,b,x,2,c 1,1,a,x,1,b", columns={"time": "time"})
    assert (moves(log), starts(log)) == ([("a", 1, "b"), ("b", 2, "c")], {"a": 1})


@pytest.mark.parametrize("missing", [None, np.nan])
def test_arrays_are_linked_as_a_file_is(missing):
    time = np.array(["2024-03-31", "2024-01-31", "2024-02-29", "2024-01-31"], "datetime64[D]")
    log = tq.Log(["c", "a", "b", "a"], [missing, 1, 0, 1], [missing, 1, 2, 3], id=["p", "p", "p", "q"], time=time)
    assert (moves(log), starts(log), log.actions) == ([("a", 1, "b"), ("b", 2, "c")], {"a": 2}, range(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give next_state, or else id or time"),
        ({"id": [1]}, "id must be a 1-D array of 2 entries"),
        ({"id": ["a", None]}, r"id\[1\] is missing"),
        ({"id": [1, np.nan]}, r"id\[1\] must be a finite number"),
        ({"time": [3, 3]}, r"time\[1\] is 3, which is also the time"),
        ({"time": ["01/02/2024", "01/03/2024"]}, r"time\[0\] is '01/02/2024', which could have its day and month"),
        ({"id": [1, 1], "period": 1}, "period needs a time"),
    ],
)
def test_faults_of_arrays_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tq.Log([0, 0], [0, 0], [1, 1], **options)


def test_a_log_that_torchq_made_knows_no_histories():
    log = tq.Log.of(tq.Log([0, 1], [0, 0], [1, 1], [1, 0]).columns, False)
    assert (log.starts, log.notes, log.state_names, log.coordinates().tolist()) == (None, [], ["state"], [[0], [1]])


def test_many_ids_are_kept_apart(tmp_path):
    ids = np.random.default_rng(0).permutation(12_000)
    rows = [f"c{k:05},{time},s{k % 7 + time},x,{k}" for time in (1, 0) for k in ids]
    log = read(tmp_path, TIMED, " ".join(rows))
    assert moves(log) == [(f"s{k % 7}", k, f"s{k % 7 + 1}") for k in range(12_000)]


def test_the_customers_example_gives_discounts_only_to_those_who_may_leave():
    names = {"id": "customer", "state": ["plan", "usage"], "action": "offer", "reward": "revenue"}
    log = tq.Log.load(ROOT / "examples" / "customers.csv", columns=names, end_states="churned")
    best = tq.fit(log, 0.99).recommendations
    assert (log.starts.sum(), best["basic", 1], log.state_names) == (250, "discount", ["plan", "usage"])


STEPS = st.tuples(st.sampled_from(["low", "mid", "high"]), st.sampled_from(["go", "stay"]), st.sampled_from("----tcg"))


@seeded
@given(histories=st.lists(st.lists(STEPS, min_size=1, max_size=5), min_size=1, max_size=4), data=st.data())
def test_any_order_of_the_rows_gives_the_same_log(histories, data):
    """A step is terminated (t), cut short (c), followed by a gap (g), or none of those."""
    rows = [("z", 0, "low", "go", 0, False, False), ("z", 1, "low", "go", 0, False, False)]
    expected = []
    for name, history in zip("abcd", histories, strict=False):
        time = 0
        for k, (state, action, mark) in enumerate(history):
            rows.append((name, time, state, action, len(rows), mark == "t", mark == "c"))
            time += 3 if mark == "g" else 1
            if mark == "t" or (mark == "-" and k + 1 < len(history)):
                expected.append((state, len(rows) - 1, None if mark == "t" else history[k + 1][0]))

    def built(rows):
        name, time, state, action, reward, terminated, truncated = map(list, zip(*rows, strict=True))
        return tq.Log(state, action, reward, None, terminated, id=name, time=time, truncated=truncated, period=1)

    log = built(rows)
    other = built(data.draw(st.permutations(rows)))
    assert moves(log) == [*expected, ("low", 0, "low")]
    assert all(map(np.array_equal, log.columns, other.columns, strict=True))
    assert (starts(log), log.notes) == (starts(other), other.notes)


def test_any_order_of_a_file_gives_the_same_log(tmp_path):
    header, *rows = (ROOT / "examples" / "customers.csv").read_text().splitlines()
    names = {"id": "customer", "state": ["plan", "usage"], "action": "offer", "reward": "revenue"}
    first, second = (
        read(
            tmp_path,
            header,
            " ".join(np.random.default_rng(seed).permutation(rows)),
            columns=names,
            end_states="churned",
        )
        for seed in (0, 1)
    )
    assert first.states == second.states
    assert all(map(np.array_equal, first.columns, second.columns, strict=True))
