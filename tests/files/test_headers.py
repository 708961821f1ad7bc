"""Columns that torchq does not ask for: which are ignored, and which may change the meaning of a table."""

import re

import pytest

import torchq as tq

from support import close
from support.csv_tables import load

SHOP = "state,action,reward,next_state,{}\ncart,go,0,till,0\ntill,go,4,cart,1\n"

every_name_for_an_end = pytest.mark.parametrize(
    "name",
    ["dones", "terminals", "terminations", "absorbing", "is_last", "episodeEnd", "Game Over", "not_done", "masks"],
)


@every_name_for_an_end
def test_a_column_that_may_end_episodes_is_not_ignored(name, tmp_path):
    with pytest.raises(ValueError, match=f"a column {name} but none named terminated"):
        load(tmp_path, SHOP.format(name), tq.Log)


@every_name_for_an_end
def test_a_column_named_as_terminated_ends_episodes(name, tmp_path):
    log = load(tmp_path, SHOP.format(name), tq.Log, columns={"terminated": name})
    close(tq.fit(log, 0.5).v, [2, 4])  # the till pays once


@every_name_for_an_end
def test_no_column_ends_episodes_if_terminated_is_none(name, tmp_path):
    log = load(tmp_path, SHOP.format(name), tq.Log, columns={"terminated": None})
    close(tq.fit(log, 0.5).v, [8 / 3, 16 / 3])  # the till pays every other step


HARMLESS = {"abandoned": SHOP.format("abandoned"), "end_date": SHOP.format("end_date").replace(",1\n", ",2024\n")}


@pytest.mark.parametrize("name", HARMLESS)
def test_any_other_column_is_ignored(name, tmp_path):
    assert load(tmp_path, HARMLESS[name], tq.Log).ignored_columns == [name]


@pytest.mark.parametrize("name", HARMLESS)
def test_a_log_shows_the_column_that_it_ignored(name, tmp_path):
    assert name in repr(load(tmp_path, HARMLESS[name], tq.Log))


@pytest.mark.parametrize("name", HARMLESS)
def test_a_fit_notes_the_column_that_was_ignored(name, tmp_path):
    log = load(tmp_path, HARMLESS[name], tq.Log)
    assert name in tq.fit(log, 0.5).notes[-1]


COUNTED = "state,action,reward,next_state,{}\ns,a,0,s,3\ns,a,4,s,1\n"


def test_a_count_column_weighs_the_rows(tmp_path):
    log = load(tmp_path, COUNTED.format("Count"), tq.Log)
    close(tq.fit(log, 0).v, (3 * 0 + 1 * 4) / 4)


def test_a_column_that_may_hold_counts_is_not_ignored(tmp_path):
    with pytest.raises(ValueError, match="a column Freq but none named count"):
        load(tmp_path, COUNTED.format("Freq"), tq.Log)


def test_a_count_must_be_whole(tmp_path):
    with pytest.raises(ValueError, match=r"row 2, column count: '2\.5' is not a whole number"):
        load(tmp_path, COUNTED.format("count").replace(",3", ",2.5"), tq.Log)


TIMED = "state,action,next_state,probability,reward,{}\ns,short,s,1,100,1\ns,long,s,1,300,10\n"

models_and_logs = pytest.mark.parametrize("kind", [tq.MDP, tq.Log])
every_name_for_a_duration = pytest.mark.parametrize("name", ["duration", "Duration (h)", "sojourn_time"])


@models_and_logs
@every_name_for_a_duration
def test_steps_that_differ_in_duration_are_refused(name, kind, tmp_path):
    with pytest.raises(ValueError, match=re.escape(f"has a column {name}, but torchq takes every step")):
        load(tmp_path, TIMED.format(name), kind)


@models_and_logs
@every_name_for_a_duration
def test_durations_are_ignored_on_request(name, kind, tmp_path):
    assert name in load(tmp_path, TIMED.format(name), kind, columns={"duration": None}).ignored_columns


@models_and_logs
@every_name_for_a_duration
def test_equal_durations_are_ignored(name, kind, tmp_path):
    assert name in load(tmp_path, TIMED.format(name).replace(",10\n", ",1\n"), kind).ignored_columns
