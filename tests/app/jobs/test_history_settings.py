"""The command line's settings for logs that are kept by id and time."""

import pytest

from support.checkpoints import with_settings_changed
from support.commands import call, rows, run

HISTORY = (
    "unit,day,wear level,âge,action,reward\n"
    "1,01/02/2024,low,1,run,2\n1,01/03/2024,high,2,run,3\n1,01/04/2024,scrap,3,,\n"
)


@pytest.mark.parametrize("ends", ["scrap", "[scrap]", "[[scrap,3]]"])
def test_a_history_is_fitted(ends, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())
    (tmp_path / "log.csv").write_text(HISTORY, "utf-8")
    line = f"log={tmp_path / 'log.csv'} gamma=1 columns.id=unit columns.time=day day_first=true period=month"
    run(tmp_path / "out", line, "columns.state=[wear level, âge]", f"end_states={ends}")
    assert [float(row["value"]) for row in rows(tmp_path / "out" / "policy.csv")] == [5, 3, 0]


def test_a_model_file_takes_end_states(tmp_path):
    (tmp_path / "model.csv").write_text("state,action,next_state,probability,reward\nbay,sail,007,1,9\n")
    run(tmp_path / "out", f"mdp=file mdp.path={tmp_path / 'model.csv'} gamma=1 end_states=[007]")
    assert float(rows(tmp_path / "out" / "policy.csv")[0]["value"]) == 9


@pytest.mark.parametrize("setting", ["end_states=port", "sheet=Log", "period=1", "day_first=true"])
def test_a_setting_for_tables_needs_a_table(setting, tmp_path):
    assert "so they need log=" in str(call(setting, f"hydra.run.dir={tmp_path}"))


def test_a_run_from_before_these_settings_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())
    (tmp_path / "model.csv").write_text("state,action,next_state,probability,reward\nbay,sail,bay,1,9\n")
    run(tmp_path / "old", f"mdp=file mdp.path={tmp_path / 'model.csv'} algo=q steps=10 runs=1")

    def forget(options):
        del options["end_states"], options["period"], options["day_first"], options["sheet"]
        del options["columns"]["id"], options["columns"]["time"], options["columns"]["truncated"]

    with_settings_changed(tmp_path / "old", forget)
    assert run(tmp_path / "new", f"resume={tmp_path / 'old'} steps=20")["settings"]["end_states"] is None
