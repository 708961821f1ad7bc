"""The period of a log, and its gaps."""

import datetime

import pytest

import torchq as tq


def log_at(times, **options):
    """One history, whose row k is in state k and pays k."""
    times = [time.replace("_", " ") for time in times.split()]
    rows = list(range(len(times)))
    return tq.Log(rows, [0] * len(rows), rows, time=times, **options)


def left_out(log):
    return sorted(set(range(len(log.states) - 1)) - set(log.columns.state.tolist()))


@pytest.mark.parametrize(
    ("times", "period", "gaps"),
    [
        ("5 10 15 25 30", "5", [2]),
        ("0.1 0.2 0.3 0.5", "0.1", [2]),
        ("2024-02-27 2024-02-28 2024-02-29 2024-03-02 2024-03-03", "1 day", [2]),
        ("2024-01-01 2024-01-02 2024-01-03 2024-01-05", "1 day", [2]),
        ("2024-01-04 2024-01-05 2024-01-08 2024-01-09 2024-01-11", "1 working day", [3]),
        ("2024-01-01 2024-01-08 2024-01-22 2024-01-29", "1 week", [1]),
        ("2024-01-01 2024-01-15 2024-01-29 2024-02-26", "14 days", [2]),
        ("2024-01-01 2024-01-29 2024-02-26 2024-04-22", "28 days", [2]),
        ("2024-01-01 2024-02-01 2024-03-01 2024-05-01", "1 month", [2]),
        ("2023-12-31 2024-01-31 2024-02-29 2024-03-31 2024-05-31", "1 month", [3]),
        ("2024-01-28 2024-02-03 2024-03-05 2024-04-04 2024-05-06 2024-07-01", "1 month", [4]),
        ("202311 202312 202401 202403", "1 month", [2]),
        ("2023-Q3 2023-Q4 2024-Q1 2024-Q3", "1 quarter", [2]),
        ("2020-12-31 2021-12-31 2022-12-31 2024-12-31", "1 year", [2]),
        ("2024-01-01_08:00:02 2024-01-01_08:59:41 2024-01-01_10:00:30 2024-01-01_12:00:00", "1 hour", [2]),
        ("2024-03-30_00:00+01:00 2024-03-31_00:00+01:00 2024-04-01_00:00+02:00 2024-04-02_00:00+02:00", "1 day", []),
        ("2024-10-27_01:00+02:00 2024-10-27_02:00+02:00 2024-10-27_02:00+01:00", "1 hour", []),
        ("2024-01-01_17:00 2024-01-02_08:00 2024-01-03_09:00 2024-01-04_10:00", "1 day", []),
    ],
)
def test_the_period_and_the_gaps_are_found(times, period, gaps):
    log = log_at(times)
    assert left_out(log) == gaps
    assert log.notes[0].endswith(f" is {period}.")


def test_a_week_may_rest_on_other_days():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(k) for k in range(21)]
    assert left_out(log_at(" ".join(str(day) for day in days if day.weekday() not in (4, 5)))) == []


IRREGULAR = "2024-01-01 2024-01-02 2024-01-09 2024-01-13 2024-02-20"


def test_irregular_times_are_refused():
    with pytest.raises(ValueError, match=r"time\[1\] .* is 1 day after .* usual step is 4 days.*period=any"):
        log_at(IRREGULAR)


@pytest.mark.parametrize(
    ("times", "period", "gaps"),
    [
        (IRREGULAR, "any", []),
        (IRREGULAR, "4 days", [0, 1, 3]),
        (IRREGULAR, datetime.timedelta(days=1), [1, 2, 3]),
        ("2024-01-04 2024-01-05 2024-01-08", "day", [1]),
        ("2024-01-05 2024-01-08 2024-01-10", "working_day", [1]),
        ("2024-01-01_08:00 2024-01-01_08:15 2024-01-01_08:45", "15min", [1]),
        ("1 2 4 6", 1, [1, 2]),
    ],
)
def test_a_period_may_be_given(times, period, gaps):
    assert left_out(log_at(times, period=period)) == gaps


@pytest.mark.parametrize(
    ("times", "period", "message"),
    [
        ("1 2", "month", "where times are numbers"),
        (IRREGULAR, 1, "needs a unit"),
        (IRREGULAR, "mnth", "did you mean month"),
        (IRREGULAR, "year", "no two rows of a history are 1 year apart"),
    ],
)
def test_a_period_that_cannot_be_right_is_refused(times, period, message):
    with pytest.raises(ValueError, match=message):
        log_at(times, period=period)


def test_an_end_may_come_before_the_period_is_over():
    log = log_at("2024-01-01 2024-02-01 2024-03-01 2024-03-09", end_states=3)
    assert log.columns.terminated.tolist() == [False, False, True]
