"""No job writes over another's results."""

import subprocess

import pytest

from support.commands import JOB, RUN, assert_one_line, call, contents, run, started, summary

pytestmark = pytest.mark.usefixtures("unsaved_figures")


@pytest.fixture
def taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path / "taken", f"{JOB} steps=100")
    return tmp_path / "taken"


def test_an_earlier_runs_folder_is_refused_and_left_as_it_was(taken):
    before = contents(taken)
    assert "holds an earlier run" in call("steps=200", "hydra.run.dir=taken")
    assert contents(taken) == before


def test_a_folder_below_a_file_is_refused(taken):
    assert_one_line(call("steps=200", "hydra.run.dir=taken/summary.json/below"), "summary.json")


def test_two_jobs_that_start_together_get_a_folder_each(tmp_path):
    jobs = [subprocess.Popen([*RUN, "experiment=predict"], cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    first, second = (summary(path.parent) for path in tmp_path.glob("outputs/*/*/summary.json"))
    assert first["prediction"]["trace"] == pytest.approx(second["prediction"]["trace"])


def test_a_second_resume_into_a_folder_is_refused(tmp_path):
    run(tmp_path, f"{JOB} steps=100")
    job = started(tmp_path, f"resume={tmp_path} steps=1e12")
    try:
        assert "another job is running" in call(f"resume={tmp_path}", "steps=200", f"hydra.run.dir={tmp_path}")
    finally:
        job.kill()
        job.communicate()
