"""What a training job reports, on each kind of problem."""

import pytest

from support import close, figures, panels
from support.commands import SMALL, call, rows, run, spawn


@pytest.mark.parametrize(
    ("line", "cause"), [("step=constant step.alpha=3", "step size"), ("mdp=baird algo=q gamma=0.99", "off-policy")]
)
def test_a_diverging_run_reports_no_result(line, cause, tmp_path):
    assert cause in call(*line.split(), "runs=8", "wandb.mode=disabled", f"hydra.run.dir={tmp_path}")
    assert not (tmp_path / "summary.json").exists()


def test_a_published_model_is_learned_and_then_played(tmp_path):
    assert run(tmp_path, "mdp=gym mdp.id=CliffWalking-v1 gamma=0.99 runs=2")["return"]["mean"] == -13


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    return run(tmp_path_factory.mktemp("live"), "mdp=gym mdp.id=Blackjack-v1 gamma=1 steps=300")


def test_a_live_environment_reports_its_return(live):
    assert -1 < live["return"]["mean"] < 0


def test_a_live_environment_has_no_prediction(live):
    assert live["prediction"] is None


def test_a_live_environment_gets_its_outcomes_counted(live):
    assert (live["algorithm"], live["settings"]["algo"]["name"]) == ("EmpiricalQ", "empirical")
    assert "No algo was named" in live["notes"][0]


def test_a_short_live_job_says_that_it_has_not_settled(live):
    settling = live["settling"]
    assert not settling["settled"]
    assert settling["rare"] > 0.1
    assert settling["undecided_states"] > 0


def test_the_average_reward_is_set_beside_the_exact_one(tmp_path):
    average = run(tmp_path, "gamma=1 steps=1e5 runs=20")["average"]
    assert average["exact"] == pytest.approx(98.669329)
    assert average["mean"] == pytest.approx(average["exact"], abs=0.2)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return run(tmp_path_factory.mktemp("large"), "mdp=garnet mdp.n_states=50000 steps=1000")


def test_a_large_model_gets_fewer_runs(large):
    assert large["runs"] <= 200


def test_a_large_model_gets_a_note_in_place_of_a_prediction(large):
    assert large["prediction"] is None
    assert "No prediction" in large["notes"][0]


def test_zap_solves_its_blocks_on_several_threads(tmp_path):
    done = spawn(tmp_path, "algo=relzap mdp=gridworld runs=8 steps=1e5 threads=2 wandb.mode=disabled")
    assert "optimal in 100.0%" in done.stdout, done.stderr


def test_the_figure_of_errors_shows_the_table_of_curves(tmp_path):
    with figures.captured() as saved:
        run(tmp_path, SMALL)
    table = rows(tmp_path / "curves.csv")
    for axis, measure in zip(saved[0].axes, ["sup", "span", "mse"], strict=True):
        close(panels.named_lines(axis)["Measured"], [[row["step"], row[measure]] for row in table], 0)


def test_a_loss_without_bound_is_said_in_words(tmp_path, capsys):
    run(tmp_path, "algo=q mdp=gridworld gamma=1 runs=1 steps=1")
    printed = capsys.readouterr().out
    assert "1 run of 1 step" in printed
    assert "lose value from the start: some without bound" in printed
