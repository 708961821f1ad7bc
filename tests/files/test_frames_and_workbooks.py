"""Data frames and workbooks read as the same table in CSV does."""

import datetime
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import torchq as tq
from torchq.files import workbooks

from support import close

MONTHS = [datetime.date(2024, month, 1) for month in (2, 1, 3)]
DATA = {"id": [7, 7, 7], "date": MONTHS, "state": [2, 1, 1], "action": [1, 0, None], "reward": [1.125, 4.0, None]}
ROWS = [list(DATA), *zip(*DATA.values(), strict=True)]
FRAME = pd.DataFrame(DATA)
DATES = pd.to_datetime(FRAME["date"])
FRAMES = {
    "pandas": FRAME,
    "named index": FRAME.set_index(["id", "date"]),
    "index that repeats a column": FRAME.set_index("id", drop=False),
    "shuffled index": FRAME.iloc[::-1],
    "nullable": FRAME.convert_dtypes(),
    "objects": FRAME.astype(object),
    "categories": FRAME.astype("category"),
    "floats": FRAME.astype({"state": float, "id": float}),
    "datetimes": FRAME.assign(date=DATES),
    "time zone": FRAME.assign(date=DATES.dt.tz_localize("Asia/Tokyo")),
    "periods": FRAME.assign(date=DATES.dt.to_period("M")),
    "time spans": FRAME.assign(date=DATES - DATES.min()),
    "polars": pl.DataFrame(DATA),
    "polars with NaN": pl.DataFrame(DATA).with_columns(pl.col("action").cast(float).fill_null(float("nan"))),
    "pyarrow": pa.table(DATA),
}


def assert_is_the_log(log):
    rows = log.columns
    assert (log.states, log.actions) == ([1, 2], range(2))
    assert (rows.state.tolist(), rows.next_state.tolist(), rows.reward.tolist()) == ([0, 1], [1, 0], [4, 1.125])


@pytest.mark.parametrize("name", FRAMES)
def test_frames_read_alike(name):
    assert_is_the_log(tq.Log.load(FRAMES[name]))


def test_a_frame_is_left_as_it_was():
    frame = FRAMES["periods"].copy()
    tq.Log.load(frame)
    pd.testing.assert_frame_equal(frame, FRAMES["periods"])


def test_bins_are_labels():
    assert tq.Log.load(FRAME.assign(state=pd.cut(FRAME["state"], [0, 1, 2]))).states == ["(0, 1]", "(1, 2]"]


def test_a_decimal_comma_leaves_typed_numbers_alone():
    assert_is_the_log(tq.Log.load(FRAME, decimal=","))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(reward=[None, 1, 1]), "the data frame, row 0, column reward: the cell"),
        (FRAME.assign(State=0), "more than one column named state"),
        (FRAME.drop(columns="date").set_index(pd.DatetimeIndex(MONTHS)), "a column index but none named time"),
        (FRAME.iloc[:0], "no rows"),
        (DATA, "a table is a path, or a pandas, polars or pyarrow frame; got dict"),
    ],
)
def test_faults_of_frames_are_named(frame, message):
    with pytest.raises(ValueError, match=message):
        tq.Log.load(frame)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_the_sheet_with_the_columns_is_read(tmp_path):
    assert_is_the_log(tq.Log.load(workbook(tmp_path, Empty=[], Notes=[["state of play"]], Log=[["Title"], [], *ROWS])))


def test_of_several_sheets_with_the_columns_one_must_be_chosen(tmp_path):
    path = workbook(tmp_path, Old=ROWS[:2], New=ROWS)
    with pytest.raises(ValueError, match=r"several sheets \(Old, New\); give sheet="):
        tq.Log.load(path)
    with pytest.raises(ValueError, match="did you mean New"):
        tq.Log.load(path, sheet="Newe")
    assert_is_the_log(tq.Log.load(path, sheet="New"))


def test_an_error_cell_is_not_taken_for_an_empty_one(tmp_path):
    rows = [[], ["id", "state", "action", "reward", "terminated"], [1, "a", "x", 1, "#N/A"]]
    with pytest.raises(ValueError, match="sheet Log, row 3, column terminated: '#N/A'"):
        tq.Log.load(workbook(tmp_path, Log=rows))


def test_a_number_cell_beside_text_with_a_decimal_comma_keeps_its_value(tmp_path):
    path = workbook(tmp_path, Log=[*ROWS[:2], [*ROWS[2][:-1], "4,0"], ROWS[3]])
    with pytest.raises(ValueError, match="mixes decimal marks"):
        tq.Log.load(path)
    assert_is_the_log(tq.Log.load(path, decimal=","))


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_UNPACKED_BYTES"])
def test_a_workbook_past_a_limit_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, limit, 10)
    with pytest.raises(ValueError, match="the limit is 10; save the sheet as CSV"):
        tq.Log.load(workbook(tmp_path, Log=ROWS))


def test_a_file_that_is_no_workbook_is_named(tmp_path):
    (tmp_path / "text.xlsx").write_text("text")
    zipfile.ZipFile(tmp_path / "empty.xlsx", "w").close()
    for name in "text.xlsx", "empty.xlsx":
        with pytest.raises(ValueError, match=f"{name} is not a readable"):
            tq.Log.load(tmp_path / name)


def test_a_model_loads_from_a_frame_or_a_workbook(tmp_path):
    header = ["state", "action", "next_state", "probability", "reward"]
    rows = [["dock", "wait", "dock", 1, 0], ["dock", "sail", "bay", 1, -1], ["bay", "sail", "port", 1, 9]]
    for table in pd.DataFrame(rows, columns=header), workbook(tmp_path, Model=[header, *rows]):
        close(tq.solve(tq.MDP.load(table, end_states=["port"]), 1).v[:2], [8, 9])
