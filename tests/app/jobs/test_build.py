"""From the settings to the model and the agent."""

import functools
import types

import pytest

import torchq as tq
from torchq.app.settings.schema import CONFIG_FOLDER

from support import close, same_state
from support.commands import (
    SMALL,
    run,
    summary,
)

pytestmark = pytest.mark.usefixtures("unsaved_figures")

# What each choice means in Python, at gamma = 0.8.
MEANINGS = {
    "algo": {
        "auto": tq.RelativeQ,
        "empirical": tq.EmpiricalQ,
        "double": tq.DoubleQ,
        "expected_sarsa": tq.ExpectedSarsa,
        "maxmin": functools.partial(tq.MaxminQ, tables=2),
        "relmaxmin": functools.partial(tq.RelativeMaxminQ, tables=2),
        "soft": functools.partial(tq.SoftQ, temperature=1),
        "relsoft": functools.partial(tq.RelativeSoftQ, temperature=1),
        "q": tq.QLearning,
        "q_lambda": functools.partial(tq.QLambda, lam=0.9),
        "relq_lambda": functools.partial(tq.RelativeQLambda, lam=0.9),
        "relsarsa_lambda": functools.partial(tq.RelativeSarsaLambda, lam=0.9),
        "reltd_lambda": functools.partial(tq.RelativeTDLambda, lam=0.5),
        "sarsa_lambda": functools.partial(tq.SarsaLambda, lam=0.9),
        "reldouble": tq.RelativeDoubleQ,
        "relq": tq.RelativeQ,
        "reltd": tq.RelativeTD,
        "relzap": tq.RelativeZapQ,
        "sarsa": tq.Sarsa,
        "speedy": tq.SpeedyQ,
        "td": tq.TD,
        "td_lambda": functools.partial(tq.TDLambda, lam=0.5),
        "vrq": tq.VarianceReducedQ,
        "zap": tq.ZapQ,
    },
    "step": {
        "auto": None,
        "constant": tq.steps.Constant(0.01),
        "harmonic": tq.steps.Harmonic(1, 0),
        "inverse_root": tq.steps.InverseRoot(0.5, 100),
        "linear": tq.steps.Linear(0.5, 0.01, 10_000),
        "polynomial": tq.steps.Polynomial(0.7, 1),
        "rescaled_linear": tq.steps.RescaledLinear(1 - 0.8),
        "switch": tq.steps.Switch(tq.steps.RescaledLinear((1 - 0.8) / 2), 0.001, at=1000),
    },
    "exploration": {
        "auto": None,
        "epsilon_greedy": tq.exploration.EpsilonGreedy(0.1),
        "least_visited": tq.exploration.LeastVisited(),
        "optimistic": tq.exploration.Optimistic(),
        "softmax": tq.exploration.Softmax(1),
        "uniform": tq.exploration.Uniform(),
    },
    "features": {
        "aggregation": tq.bases.Aggregation(4),
        "auto": None,
        "fourier": tq.bases.Fourier(3),
        "mixed_tiles": tq.bases.MixedTiles(),
        "one_hot": tq.bases.OneHot(),
        "polynomial": tq.bases.Polynomial(3),
        "radial": tq.bases.Radial(4, 0.6),
        "tiles": tq.bases.Tiles(4, 4),
    },
    "mdp": {
        "access_control": tq.problems.access_control(),
        "deep_sea": tq.problems.deep_sea(),
        "forest": tq.problems.forest(),
        "river": tq.problems.river(),
        "garnet": tq.problems.garnet(20, 3, 4, seed=0),
        "gridworld": tq.problems.gridworld(),
        "maximization_bias": tq.problems.maximization_bias(),
        "queue": tq.problems.queue(),
        "six_state": tq.problems.six_state(),
        "wainwright": tq.problems.wainwright(0.8),
    },
}
CHOICES = [f"{group}={name}" for group, names in MEANINGS.items() for name in names]
TESTED_APART = ["algo=exact", "mdp=file", "mdp=gym", "mdp=baird", "exploration=randomized"]  # each has its own needs
TESTED_APART += ["algo=dqn", "algo=reldqn"]
TESTED_APART += [f"mdp={name}" for name in ("own", "simulator", "mountain_car", "cart_pole", "acrobot")]


def test_no_choice_is_left_out():
    offered = [f"{group}={path.stem}" for group in MEANINGS for path in (CONFIG_FOLDER / group).glob("*.yaml")]
    assert sorted(offered) == sorted(CHOICES + TESTED_APART)


@pytest.fixture(scope="module", params=CHOICES)
def job(request, tmp_path_factory, unsaved_figures):
    folder = tmp_path_factory.mktemp("choice")
    run(folder, f"{request.param} gamma=0.8 {SMALL}")
    return types.SimpleNamespace(choice=request.param, folder=folder)


def test_every_choice_runs_to_the_end(job):
    assert tq.load(job.folder).steps == 2000


def test_every_choice_has_a_bounded_error(job):
    assert 0 <= summary(job.folder)["errors"]["q_sup"]["mean"] < 1000


def test_every_choice_trains_the_agent_that_it_names(job):
    group, name = job.choice.split("=")
    options = {group: MEANINGS[group][name]}
    kind = options.pop("algo", tq.RelativeQ)
    mdp = options.pop("mdp", tq.problems.six_state())
    expected = kind(mdp, 0.8, runs=4, **options)
    tq.train(expected, mdp, 2000)
    trained = tq.load(job.folder)
    assert type(trained) is type(expected)
    assert same_state(expected, trained)


def test_settings_reach_the_agent(tmp_path):
    line = (
        "mdp=queue mdp.n_states=2 features=fourier features.order=0 algo.matrix_gain=[[2,0],[0,1]] algo.delta=0.5 "
        "algo.averaging=7 seed=4 exploration=randomized exploration.policy=[[0.3,0.7],[0.5,0.5]] "
        "step=polynomial step.scale=0.1"
    )
    run(tmp_path, f"{line} {SMALL}")
    mdp = tq.problems.queue(2)
    agent = tq.RelativeQ(
        mdp,
        0.999,
        features=tq.bases.Fourier(0),
        matrix_gain=[[2, 0], [0, 1]],
        delta=0.5,
        averaging=tq.Averaging(7),
        seed=4,
        exploration=tq.exploration.Randomized([[0.3, 0.7], [0.5, 0.5]]),
        step=tq.steps.Polynomial(0.7, 0.1),
        runs=4,
    )
    tq.train(agent, mdp, 2000)
    close(tq.load(tmp_path).estimate(), agent.estimate(), 0)
