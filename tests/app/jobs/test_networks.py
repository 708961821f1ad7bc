"""`algo=dqn` and `algo=reldqn` on the command line."""

import pytest

import torchq as tq

from support import close, same_state
from support.commands import ROOT, assert_one_line, call, rows, run, spawn, summary
from support.networks import linear

pytestmark = pytest.mark.usefixtures("unsaved_figures")

JOB = "algo=reldqn mdp=queue gamma=0.99 runs=2 algo.batch_size=16"


def in_python(steps, kind=tq.RelativeDeepQ, **options):
    agent = kind(tq.problems.queue(), 0.99, runs=2, batch_size=16, **options)
    tq.train(agent, tq.problems.queue(), steps, record=False)
    return agent


def refusal(folder, line):
    return call(*line.split(), "wandb.mode=disabled", f"hydra.run.dir={folder}")


def test_the_settings_reach_the_agent(tmp_path):
    line = "algo.double=true algo.width=8 algo.depth=1 algo.learning_rate=0.01 algo.steps_per_update=2 seed=3"
    found = run(tmp_path, f"{JOB.replace('reldqn', 'dqn')} steps=100 {line} exploration=softmax")
    options = {"double": True, "width": 8, "depth": 1, "learning_rate": 0.01, "steps_per_update": 2, "seed": 3}
    assert same_state(tq.load(tmp_path), in_python(100, tq.DeepQ, exploration=tq.exploration.Softmax(), **options))
    assert (found["network"]["weights"], found["network"]["updates"]) == (8 + 8 + 2 * 8 + 2, 43)


def test_a_resumed_job_equals_the_unbroken_one_and_reports_its_loss(tmp_path):
    run(tmp_path, f"{JOB} steps=150")
    found = run(tmp_path, f"resume={tmp_path} steps=300")
    agent = in_python(300)
    assert same_state(tq.load(tmp_path), agent)
    mdp = tq.problems.queue()
    worths = [float(tq.evaluate(mdp, policy, 0.99)[0]) for policy in agent.policy()]
    close(found["policy"]["worst_loss"], max(worths) - tq.solve(mdp, 0.99).v[0], 1e-6)
    assert len(rows(tmp_path / "policy.csv")) == 15
    assert "RelativeDeepQ" in (tmp_path / "report.html").read_text("utf-8")


def test_a_users_network_must_be_named_again_to_resume(tmp_path):
    (tmp_path / "net.py").write_text("import torch\ndef make(inputs, actions): return torch.nn.Linear(inputs, actions)")
    named = f"algo=reldqn algo.network={tmp_path}/net.py:make"
    folder = tmp_path / "job"
    run(folder, f"{JOB} steps=50 {named}")
    assert_one_line(refusal(folder, f"resume={folder} steps=100"), f"if you trust it, add {named}")
    run(folder, f"resume={folder} steps=100 {named}")
    assert same_state(tq.load(folder, network=linear), in_python(100, network=linear))


def test_shards_merge_and_a_sweep_compares(tmp_path):
    line = f"-m {JOB} steps=100 shards=2 algo.double=false,true wandb.mode=disabled hydra.sweep.dir={tmp_path}"
    assert call(*line.split()) is None
    close(tq.load(tmp_path / "merged0").q_values(), in_python(100).q_values(), 1e-4)
    assert [row["algo.double"] for row in rows(tmp_path / "comparison.csv")] == ["False", "True"]


def test_a_continuous_simulator_is_played(tmp_path):
    found = run(tmp_path, "algo=dqn mdp=mountain_car runs=2 steps=200")
    assert found["return"]["mean"] == -200


def test_a_log_trains_a_network_and_a_changed_one_is_not_resumed(tmp_path):
    path = tmp_path / "log.csv"
    lines = (ROOT / "examples" / "maintenance.csv").read_text("utf-8").splitlines()
    path.write_text("\n".join(lines))
    folder = tmp_path / "job"
    columns = "columns.state=condition", "columns.action=decision", "columns.next_state=next week"
    run(folder, f"algo=reldqn log={path} steps=100", *columns)
    assert any("logged practice" in note for note in summary(folder)["notes"])
    assert run(folder, f"resume={folder} steps=200")["network"]["updates"] == 50
    path.write_text("\n".join(lines[:-5]))
    assert_one_line(refusal(folder, f"resume={folder} steps=300"), "has changed since the checkpoint")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("algo.gain=3", "has no setting algo.gain"),
        ("step=constant", "use algo.learning_rate"),
        ("features=tiles", "use algo.network"),
        ("sampling=sync", "learns from a trajectory"),
        ("experiment=predict", "not networks"),
        ("algo.network=none.py", "there is no Python file at"),
    ],
)
def test_what_a_network_does_not_take_is_refused(line, message, tmp_path):
    assert_one_line(refusal(tmp_path, f"{JOB} steps=10 {line}"), message)


def test_a_job_in_a_process_of_its_own_ends_quietly(tmp_path):
    done = spawn(tmp_path, f"{JOB} steps=50 wandb.mode=disabled")
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if line.strip() and "steps/s" not in line] == []
