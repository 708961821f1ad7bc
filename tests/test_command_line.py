"""Single jobs, through Hydra."""

import csv
import re
import subprocess
import sys

import pytest

import torchq as tq
from torchq.app.settings.schema import CONFIG_FOLDER

from support import close
from support.commands import ROOT, call, run, spawn, summary

SMALL = "steps=2000 runs=4"


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_main_job(tmp_path):
    done = spawn(tmp_path, "algo=relq gamma=0.9999 steps=1e5 runs=200")
    (folder,) = tmp_path.glob("outputs/*/*")
    result, curves, mdp = summary(folder), rows(folder / "curves.csv"), tq.problems.six_state()
    expected = tq.train(tq.RelativeQ(mdp, 0.9999, runs=200), mdp, 100_000)
    assert done.returncode == 0 and "from the true model" in done.stdout and "optimal in 100.0%" in done.stdout
    assert (
        result["errors"]["sup"]["mean"] == expected["sup"][-1]
        and [float(row["mse"]) for row in curves] == expected["mse"].tolist()
    )
    close(result["errors"]["sup"]["high"] - expected["sup"][-1], 1.971957 * expected.standard_error("sup")[-1], 1e-6)
    assert result["prediction"]["errors"]["sup"] == pytest.approx(result["errors"]["sup"]["mean"], rel=0.1)
    assert [(row["state"], row["action"]) for row in rows(folder / "policy.csv")] == list(
        zip("123456", "121032", strict=True)
    )
    report = (folder / "report.html").read_text()
    assert (
        report.count("data:image/png") == 3
        and "http:" not in report
        and "https:" not in report
        and (folder / "error.pdf").exists()
    )
    (offline,) = folder.glob("wandb/offline-run-*/*.wandb")
    history = subprocess.run(
        [sys.executable, "-m", "wandb", "leet", "history", "--keys", "curves/*", offline],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert (
        "curves/sup" in history and b"algo.name" in offline.read_bytes() and b"errors.sup.mean" in offline.read_bytes()
    )
    assert len(list(offline.parent.glob("files/media/images/figures/*.png"))) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gamma=1.5", "gamma must be a finite number, at least 0 and at most 1; got 1.5"),
        ("gamma=nan", "gamma must be"),
        ("gamma=0,99", "write decimals with a point"),
        ("runs=0", "runs must be"),
        ("steps=1.5", "steps must be"),
        ("steps=0", "steps must be"),
        ("algo=relqq", "algo must be one of double, "),
        ("algo=nope", "got 'nope'"),
        ("algo=[q,relq]", "algo must be one of"),
        ("algo=null", "algo must be one of"),
        ("~gamma", "gamma cannot be removed"),
        ("~mdp", "mdp cannot be removed"),
        ("mdp=gridworld ~mdp.name", "mdp.name must be one of"),
        ("wandb=off", "wandb is a group of settings"),
        ("mdp=gridworld mdp.layout=5", "layout must be rows of cells"),
        (f"mdp=file mdp.path={ROOT}/examples/inventory.csv mdp.layout=5", "layout must be one of sas, ass"),
        ("record=[10,20]", "no setting record"),
        ("--config-name=nowhere", "nowhere.yaml is not found"),
        ("gama=0.9", "did you mean gamma"),
        ("+gama=0.9", "did you mean gamma"),
        ("+algo.lam=0.5", "no setting algo.lam"),
        ("mdp.n_states=5", "no setting mdp.n_states"),
        ("algo.mu=[9,0]", "mu's state must be an index from 0 to 5"),
        ("mdp=file", "mdp.path is needed"),
        ("mdp=file mdp.path=~/no/é=1,2.csv", "é=1,2.csv is not found"),
        ("runs=1e9", "lower runs"),
        ("algo=td_lambda sampling=sync", "needs a trajectory"),
        ("algo=q gamma=1", "a relative rule"),
        ("device=cuda:99", "CUDA device"),
        ("gamma==", "could not be read"),
        ("log=x.csv mdp=queue", "does not go with"),
        ("resume=nowhere", "no checkpoint"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, message, tmp_path):
    said = call(*line.split(), f"hydra.run.dir={tmp_path / 'run'}")
    assert said.startswith("error: ") and message in said and "\n" not in said and not list(tmp_path.iterdir())


def test_numba_switched_off_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = spawn(tmp_path, SMALL)
    assert done.stderr.count("\n") == 1 and "NUMBA_DISABLE_JIT" in done.stderr


def test_an_error_exits_non_zero_with_no_traceback(tmp_path):
    done = spawn(tmp_path, "gamma=1.5")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and not done.stdout


@pytest.mark.parametrize(
    ("line", "cause"), [("step=constant step.alpha=3", "step size"), ("mdp=baird algo=q gamma=0.99", "off-policy")]
)
def test_a_diverging_run_reports_no_result(line, cause, tmp_path):
    assert cause in call(*line.split(), "runs=8", "wandb.mode=disabled", f"hydra.run.dir={tmp_path}")
    assert not (tmp_path / "summary.json").exists()


CHOICES = [
    f"{path.parent.name}={path.stem}"
    for group in ("algo", "step", "exploration", "features", "mdp")
    for path in sorted((CONFIG_FOLDER / group).glob("*.yaml"))
]


@pytest.mark.parametrize(
    "choice",
    [choice for choice in CHOICES if choice not in ("mdp=file", "mdp=gym", "mdp=baird", "exploration=randomized")],
)
def test_every_choice_runs(choice, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())  # the slow part
    result = run(tmp_path, f"{choice} gamma=0.8 {SMALL}")
    assert 0 <= result["errors"]["q_sup"]["mean"] < 1000 and tq.load(tmp_path).steps == 2000


def test_settings_reach_the_agent(tmp_path):
    line = (
        "mdp=queue mdp.n_states=2 features=fourier features.order=0 algo.matrix_gain=[[2,0],[0,1]] algo.delta=0.5 "
        "algo.averaging=7 seed=4"
    )
    run(
        tmp_path,
        f"{line} exploration=randomized exploration.policy=[[0.3,0.7],[0.5,0.5]] step=polynomial step.scale=0.1 "
        f"{SMALL}",
    )
    mdp, options = (
        tq.problems.queue(2),
        {"matrix_gain": [[2, 0], [0, 1]], "delta": 0.5, "averaging": tq.Averaging(7), "seed": 4, "runs": 4},
    )
    agent = tq.RelativeQ(
        mdp,
        0.999,
        features=tq.bases.Fourier(0),
        step=tq.steps.Polynomial(0.7, 0.1),
        exploration=tq.exploration.Randomized([[0.3, 0.7], [0.5, 0.5]]),
        **options,
    )
    tq.train(agent, mdp, 2000)
    close(tq.load(tmp_path).estimate(), agent.estimate(), 0)


@pytest.mark.parametrize("key", ["mdp=file mdp.path", "log"])
def test_labels_stay_text(key, tmp_path):
    labels = ["=1+1", "<script>alert(1)</script>", "007", r"$\frac$"]
    lines = [
        f"{state},{action},{labels[(k + j) % 4]},0.5,{k * j + shock}\n"
        for k, state in enumerate(labels)
        for j, action in enumerate(["@a", "b"], 1)
        for shock in (0, 1)
    ]
    (tmp_path / "it's é.csv").write_text("state,action,next_state,probability,cost\n" + "".join(lines), "utf-8")
    *group, key = key.split()
    run(tmp_path / "out", " ".join(["gamma=0.9 steps=2000 runs=40", *group]), f"{key}={tmp_path}/it's é.csv")
    policy = rows(tmp_path / "out" / "policy.csv")
    assert [row["state"] for row in policy] == ["'=1+1", *labels[1:]] and {row["action"] for row in policy} <= {
        "'@a",
        "b",
    }
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "<script>" not in report and "&lt;script&gt;" in report


def test_a_log_is_solved_unless_an_algorithm_is_named(tmp_path):
    line = f"log={ROOT / 'examples' / 'maintenance.csv'} columns.state=condition columns.action=decision"
    solved, replayed = (
        run(tmp_path / name, f"{line} {more}", "columns.next_state=next week")
        for name, more in [("a", ""), ("b", "algo=relzap")]
    )
    assert (solved["algorithm"], replayed["algorithm"]) == ("The empirical model", "RelativeZapQ")
    assert solved["average"]["low"] < replayed["average"]["mean"] < solved["average"]["high"]
    seen = [row for row in rows(tmp_path / "a" / "pairs.csv") if row["rows"] != "0"]
    assert len(seen) == 15 - solved["unseen_pairs"] and all(
        float(row["q_low"]) < float(row["q"]) < float(row["q_high"]) for row in seen
    )


def test_gymnasium_jobs(tmp_path):
    assert run(tmp_path / "a", "mdp=gym mdp.id=CliffWalking-v1 gamma=0.99 runs=2")["return"]["mean"] == -13
    live = run(tmp_path / "b", "mdp=gym mdp.id=Blackjack-v1 gamma=1 steps=300")
    assert (
        -1 < live["return"]["mean"] < 0
        and live["prediction"] is None
        and live["step_size"]["source"] == "needs no model"
    )


def test_average_reward(tmp_path):
    average = run(tmp_path, "gamma=1 steps=1e5 runs=20")["average"]
    assert average["mean"] == pytest.approx(average["exact"], abs=0.2) and average["exact"] == pytest.approx(98.669329)


def test_a_large_model_gets_smaller_defaults_and_trains_without_a_prediction(tmp_path):
    result = run(tmp_path, "mdp=garnet mdp.n_states=50000 steps=1000")
    assert result["runs"] <= 200 and result["prediction"] is None and "No prediction" in result["notes"][0]


def test_predict_trains_nothing(tmp_path):
    result = run(tmp_path, "experiment=predict algo=q gamma=0.99")
    assert (
        result["prediction"]["trace"] == pytest.approx(1.036246e8, rel=1e-6)
        and not (tmp_path / "checkpoint.safetensors").exists()
    )


@pytest.mark.parametrize(
    "study",
    [
        path.stem
        for path in sorted((CONFIG_FOLDER / "experiment").glob("*.yaml"))
        if path.stem not in ("none", "predict")
    ],
)
def test_every_study_writes_its_figure_and_numbers(study, tmp_path):
    result = run(tmp_path, f"experiment={study} runs=8 steps=1000")
    assert len(rows(tmp_path / "results.csv")) == len(result["results"]) > 0
    assert (tmp_path / f"{study}.png").read_bytes()[:4] == b"\x89PNG" and (tmp_path / f"{study}.pdf").read_bytes()[
        :4
    ] == b"%PDF"


def test_zap_solves_its_blocks_on_several_threads(tmp_path):
    done = spawn(tmp_path, "algo=relzap mdp=gridworld runs=8 steps=1e5 threads=2 wandb.mode=disabled")
    assert "optimal in 100.0%" in done.stdout, done.stderr


def test_a_race_with_no_least_error_shows_the_errors(tmp_path):
    rows = run(tmp_path, "experiment=compare experiment.algos=[q,relq] mdp=gridworld runs=2 steps=1000")["results"]
    assert [row["measure"] for row in rows] == ["mse", "mse", "span", "span"]


@pytest.mark.parametrize("key", ["mdp=file mdp.path", "log"])
def test_ignored_columns_are_listed(key, tmp_path, capsys):
    (tmp_path / "table.csv").write_text("state,action,next_state,probability,reward,shift\na,x,a,1,1,night\n")
    run(tmp_path / "out", f"{key}={tmp_path / 'table.csv'} steps=1 runs=1")
    assert re.search("ignored: .*shift", capsys.readouterr().out)


def test_the_slope_of_double_q_learning(tmp_path):
    for row in run(tmp_path, "experiment=double_wainwright runs=300 steps=1000")["results"]:
        assert row["slope"] == pytest.approx(-0.5, abs=0.06)


def test_double_q_learning_removes_the_bias(tmp_path):
    single, double = (
        row for row in run(tmp_path, "experiment=double_bias runs=500 steps=1000")["results"] if row["step"] == 1000
    )
    assert single["bias"] > 0.3 and abs(double["bias"]) < 4 * double["standard_error"]


def test_hydra_prints_a_section_of_the_settings(capsys):
    assert not call("algo=double", "--cfg", "job", "-p", "algo")
    assert "report: mean" in capsys.readouterr().out


def test_help_explains_torchq(capsys):
    assert not call("--help")
    text = capsys.readouterr().out
    assert "predicts its own error" in text and "relzap" in text and "six_state" in text
