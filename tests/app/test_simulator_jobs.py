"""The command line on simulators."""

import pytest

import torchq as tq

from support import same_state
from support.commands import assert_one_line, call, rows, run

SHOP = """
import torchq as tq
from neighbour import DEMAND

def make(price=5.0):
    def step(stock, order, rng):
        sold = min(stock + order, rng.poisson(DEMAND))
        return min(stock + order - sold, 3), price * sold - 2.0 * order - stock, False

    return tq.Simulator(step, states=4, actions=["none", "one", "two"], start=0)

shop = make()
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "neighbour.py").write_text("DEMAND = 1.5\n")
    (folder / "shop.py").write_text(SHOP)
    return folder / "shop.py"


@pytest.fixture(scope="module")
def job(shop):
    folder = shop.parent / "job"
    return folder, run(folder, f"mdp=simulator mdp.path={shop}:shop steps=20000")


def test_a_finite_simulator_is_counted_by_default(job):
    assert (job[1]["algorithm"], job[1]["runs"]) == ("EmpiricalQ", 8)


def test_the_policy_has_the_users_labels(job):
    assert [row["action"] for row in rows(job[0] / "policy.csv")] == ["two", "one", "none", "none"]


def test_the_greedy_reward_is_reported_and_recorded(job):
    reward = job[1]["reward"]
    assert reward["low"] < reward["mean"] < reward["high"]
    assert float(rows(job[0] / "curves.csv")[-1]["greedy_reward"]) == pytest.approx(reward["mean"], rel=0.1)


def test_a_checkpoint_alone_runs_no_file(job, tmp_path):
    assert_one_line(
        call(f"resume={job[0]}", f"hydra.run.dir={tmp_path}"), "if you trust it, add mdp=simulator mdp.path="
    )


def test_a_resumed_job_equals_the_unbroken_one(job, shop, tmp_path):
    run(tmp_path / "first", f"mdp=simulator mdp.path={shop} steps=777")
    run(tmp_path / "second", f"resume={tmp_path / 'first'} mdp=simulator mdp.path={shop} steps=20000")
    assert same_state(tq.load(tmp_path / "second"), tq.load(job[0]))


def test_a_simulator_that_has_changed_is_refused(job, shop, tmp_path):
    dearer = shop.with_name("dearer.py")
    dearer.write_text(SHOP.replace("5.0", "6.0"))
    said = call(f"resume={job[0]}", "mdp=simulator", f"mdp.path={dearer}", f"hydra.run.dir={tmp_path}")
    assert_one_line(said, "has changed since the checkpoint")


def test_a_function_takes_options(shop, tmp_path):
    line = f"mdp=simulator mdp.path={shop}:make +mdp.options.price=0 steps=5000 algo=q step=constant"
    assert run(tmp_path, line)["reward"]["mean"] == 0  # it orders nothing


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (None, ":shop", "there is no Python file"),
        ("x = 1", "", "has no simulators"),
        ("x = 1", ":shop", "has nothing named shop"),
        ("x = 1", ":x", "must be a tq.Simulator"),
        ("\nx = 1 / 0", ":x", "line 2: ZeroDivisionError"),
        ("x = (", ":x", "SyntaxError"),
    ],
)
def test_a_file_with_no_simulator_is_refused(text, name, message, tmp_path):
    if text:
        (tmp_path / "mine.py").write_text(text)
    said = call("mdp=simulator", f"mdp.path={tmp_path}/mine.py{name}", f"hydra.run.dir={tmp_path / 'out'}")
    assert_one_line(said, message)


def test_the_defaults_for_continuous_states_are_named(tmp_path, capsys):
    summary = run(tmp_path, "mdp=mountain_car steps=50000")
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("RelativeSarsaLambda", "MixedTiles(", "epsilon=0.05", "lambda = 0.9"))
    assert summary["return"]["low"] > -130


@pytest.mark.parametrize("name", ["mountain_car", "cart_pole", "acrobot"])
def test_a_built_in_simulator_trains_the_agent_that_python_does(name, tmp_path):
    run(tmp_path, f"mdp={name} steps=300 runs=2")
    simulator = getattr(tq.problems, name)()
    agent = tq.RelativeSarsaLambda(simulator, 0.999, runs=2)
    tq.train(agent, simulator, 300, record=False)
    assert same_state(agent, tq.load(tmp_path))


def test_a_file_that_has_changed_in_no_step_is_mentioned(job, shop, tmp_path):
    edited = shop.with_name("edited.py")
    edited.write_text(SHOP + "# a remark")
    notes = run(tmp_path, f"resume={job[0]} mdp=simulator mdp.path={edited} steps=20001")["notes"]
    assert any("file changed" in note for note in notes)
