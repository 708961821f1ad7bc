"""How the program ends on an error, and what it says of itself."""

import pytest

from support.commands import SMALL, assert_one_line, call, spawn


def test_an_error_exits_non_zero_with_one_line_on_stderr(tmp_path):
    done = spawn(tmp_path, "gamma=1.5")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert_one_line(done.stderr.rstrip(), "gamma must be")


def test_numba_switched_off_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = spawn(tmp_path, SMALL)
    assert done.stderr.count("\n") == 1
    assert "NUMBA_DISABLE_JIT" in done.stderr


def test_hydra_prints_a_section_of_the_settings(capsys):
    assert not call("algo=double", "--cfg", "job", "-p", "algo")
    assert "report: mean" in capsys.readouterr().out


@pytest.mark.parametrize("words", ["predicts its own error", "relzap", "six_state"])
def test_help_explains_torchq_and_lists_its_choices(words, capsys):
    assert not call("--help")
    assert words in capsys.readouterr().out
