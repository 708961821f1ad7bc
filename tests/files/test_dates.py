"""Dates as people write them."""

import numpy as np
import pytest

import torchq as tq
from torchq.files import dates

from support.csv_tables import load


def read(cells, day_first=None):
    def refuse(index, problem):
        raise ValueError(f"{cells[index]} {problem}")

    return dates.read(cells, day_first, refuse)


SPELLINGS = {
    "2024-03-15": "2024-03-15|2024/3/15|2024.03.15|20240315|15/03/2024|3/15/2024|15.3.24|03-15-24|15 March 2024"
    "|15-Mar-24|15MAR2024|Mar 15, 2024|March 15th, 2024|Fri, 15 Mar 2024|2024-Mar-15|15. 3. 2024",
    "2024-09-01": "2024-09|2024/9|202409|09/2024|9.2024|2024.09|Sep 2024|Sept. 2024|Sep-24|September '24|2024M09",
    "2024-04-01": "2024-Q2|2024Q2|Q2 2024|2024-W14",
    "1999-12-31": "31/12/99",
    "2024-03-15T14:30": "2024-03-15T14:30:00Z|2024-03-15 16:30+02:00|2024-03-15 09:30:00-0500|3/15/2024 2:30 PM"
    "|15.03.2024 14:30:00|15MAR2024:14:30:00|20240315143000|2024-03-15 14:30:00 UTC|Mar 15, 2024, 2:30 p.m.",
    "2024-03-15T00:05:01.25": "3/15/24 12:05:01.25 AM",
}


@pytest.mark.parametrize("moment", SPELLINGS)
def test_spellings_of_one_moment_read_alike(moment):
    cells = SPELLINGS[moment].split("|")
    assert {cell: read([cell])[0] for cell in cells} == dict.fromkeys(cells, np.datetime64(moment))


@pytest.mark.parametrize(
    ("cells", "day_first", "first"),
    [
        (["01/02/2024", "13/02/2024"], None, "2024-02-01"),
        (["01/02/2024", "01/13/2024"], None, "2024-01-02"),
        (["01/02/2024"], True, "2024-02-01"),
        (["01/02/2024"], False, "2024-01-02"),
        (["01/01/2023", "01/01/2024"], None, "2023-01-01"),
        (["2024-01-02"], True, "2024-01-02"),
    ],
)
def test_the_order_of_day_and_month_is_shown_or_given(cells, day_first, first):
    assert read(cells, day_first)[0] == np.datetime64(first)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2024", "01/13/2024"], "01/13/2024 is not a date that exists with the day first"),
        (["2024-02-30"], "is not a date that exists"),
        (["2024-01-01 25:00"], "is not a date with a year"),
        (["2024-01-01 10:00 EST"], "is not a date with a year"),
        (["08:00"], "is not a date with a year"),
        (["24-01-30", "24-01-31", "24-02-01"], "may end with its day"),
        (["Jan 30", "Jan 31", "Feb 01"], "may end with its day"),
        (["2024-11-03", "2024-12-03", "13/03/2024"], "as if a spreadsheet had swapped"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


def history(*times):
    return "Day,state,action,reward\n" + "".join(f"{time},s{k},x,{k}\n" for k, time in enumerate(times))


def test_monthly_dates_that_could_be_days_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"row 3, column Day: '01/02/2024' could have its day and month .*day_first"):
        load(tmp_path, history("01/01/2024", "01/02/2024", "01/03/2024"), tq.Log, columns={"time": "Day"})


@pytest.mark.parametrize(
    "times",
    [
        ("01/01/2024", "01/12/2023", "01/02/2024"),
        ("202401", "202312", "202402"),
        ("10", "9", "11"),
        ("2024-01-01 10:00:00", "2024-01-01 09:00:00", "2024-01-01 11:00:00"),
        ("2024-10-27T02:00:00+01:00", "2024-10-27T02:00:00+02:00", "2024-10-27T03:00:00+01:00"),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00", "2024-01-01T11:00:00Z"),
    ],
)
def test_a_file_is_sorted_by_what_its_times_mean(times, tmp_path):
    log = load(tmp_path, history(*times), tq.Log, columns={"time": "Day"}, day_first=True)
    assert (log.states, log.columns.reward.tolist()) == (["s1", "s0", "s2"], [1, 0])
