"""What every algorithm must do."""

import types

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms import catalog

from support import close, dense, same_state, simulate, small_model, soft_q

MDP = small_model()
GAMMA = 0.8
VARIANTS = {name: (kind, {}) for name, kind in catalog().items()} | {
    "vrq": (tq.VarianceReducedQ, {"recentring": 2, "iterations": 4}),
    "balanced speedy": (tq.SpeedyQ, {"balanced": True}),
    "matrix relzap": (tq.RelativeZapQ, {"block": 0}),
    "block relzap": (tq.RelativeZapQ, {"block": 1}),
    "maxmin": (tq.MaxminQ, {"tables": 3}),
    "soft": (tq.SoftQ, {"temperature": 0.3}),
    "relsoft": (tq.RelativeSoftQ, {"temperature": 0.3}),
    "averaged relq": (tq.RelativeQ, {"averaging": tq.Averaging(10)}),
    "softmax, empirical mu": (tq.RelativeQ, {"exploration": tq.exploration.Softmax(), "mu": "empirical"}),
}
CASES = [
    (name, sampling)
    for name in VARIANTS
    for sampling in ("trajectory", "sync")
    if sampling not in VARIANTS[name][0].traits.unsupported
]
every_case = pytest.mark.parametrize(("name", "sampling"), CASES)


def make(name, **options):
    kind, defaults = VARIANTS[name]
    return kind(MDP, GAMMA, **defaults | options)


# From Q = [[1, 2], [4, 8]], with gamma = 1/2 and alpha = 1/2, pair (0,1) pays 6 and leads to state 1.
HAND_STEPS = {
    "q": ({}, 2 + (6 + 4 - 2) / 2),
    "relq": ({}, 2 + (6 + 4 - 15 / 4 - 2) / 2),
    "double": ({}, 2 + (6 + 4 - 2) / 4),  # one of two equal tables moves
    "reldouble": ({}, 2 + (6 + 4 - 15 / 4 - 2) / 4),
    "speedy": ({}, 2 + (6 + 4 - 2) / 2),
    "sarsa": ({"next_action": 0}, 2 + (6 + 2 - 2) / 2),
    "expected_sarsa": ({}, 2 + (6 + (0.05 * 4 + 0.95 * 8) / 2 - 2) / 2),
}


@pytest.mark.parametrize("name", HAND_STEPS)
def test_a_step_by_hand(name):
    agent = catalog()[name](tq.Space(2, 2), 0.5, step=0.5, init=[[1, 2], [4, 8]])
    agent.update(0, 1, 6, 1, **HAND_STEPS[name][0])
    close(agent.estimate()[0], [[1, HAND_STEPS[name][1]], [4, 8]])


@every_case
def test_torch_equals_fused(name, sampling):
    fused = make(name, runs=3, init="random")
    eager = make(name, runs=3, init="random")
    initial = make(name, runs=3, init="random").estimate()
    steps = 70 if sampling == "trajectory" else 14
    assert tq.train(fused, MDP, steps, sampling=sampling).backend == "fused-cpu"
    assert tq.train(eager, MDP, steps, sampling=sampling, backend="torch").backend == "torch"
    assert (fused.estimate() != initial).double().mean() > 0.5, "too little was learned to compare"
    close(fused.estimate(), eager.estimate(), 1e-8)


@pytest.mark.parametrize("name", ["relq", "double", "td_lambda"])
def test_update_equals_the_fused_replay_of_the_same_rows(name):
    log = simulate(MDP, 100, seed=1)
    fused = make(name, runs=2)
    eager = make(name, runs=2)
    tq.train(fused, log)
    for state, action, next_state, reward, terminated in zip(*log.columns[:5], strict=True):
        eager.update(state, action, reward, next_state, terminated)
    close(fused.estimate(), eager.estimate())


def exact_q(agent):
    """What the agent should converge to, worked out without its own `exact`."""
    if isinstance(agent, tq.TD):
        return tq.evaluate(MDP, np.full(MDP.shape, 0.5), GAMMA)[:, None]
    if isinstance(agent, tq.SoftQ):
        return torch.tensor(soft_q(MDP, GAMMA, 0.3))
    best = tq.solve(MDP, GAMMA)
    if not agent.traits.on_policy:
        return best.q
    P, R = dense(MDP)
    exploring = 0.05 + 0.9 * np.eye(2)[best.policy]
    return torch.as_tensor(R + GAMMA * P @ tq.evaluate(MDP, exploring, GAMMA).numpy())


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def long_run(request):
    name, sampling = request.param
    agent = make(name, runs=4)
    history = tq.train(agent, MDP, 400_000 if sampling == "trajectory" else 30_000, sampling=sampling)
    return types.SimpleNamespace(agent=agent, history=history)


def test_converges_to_its_exact_target(long_run):
    history = long_run.history
    assert history["q_sup"][0] > 0.5, "it began too near for the check to mean anything"
    assert history["q_sup"][-1] < 0.06
    assert history["sup"][-1] < 0.06


def test_its_error_is_measured_from_the_right_target(long_run):
    errors = long_run.agent.q_values() - exact_q(long_run.agent)
    close(errors.abs().amax((1, 2)).mean(), long_run.history["q_sup"][-1])


@every_case
def test_a_split_run_equals_the_unbroken_one_bit_for_bit(name, sampling, tmp_path):
    whole = make(name, runs=5, seed=3)
    split = make(name, runs=5, seed=3)
    tq.train(whole, MDP, 1500, sampling=sampling, record=False)
    for steps in 1, 332, 1167:
        tq.train(split, MDP, steps, sampling=sampling)
        tq.save(split, tmp_path / "agent")
        split = tq.load(tmp_path / "agent")
    assert same_state(whole, split)
    assert torch.equal(whole.q_values(), split.q_values())


def trained_on_threads(count, agent, sampling):
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        tq.train(agent, MDP, 600, sampling=sampling, record=False)
    finally:
        torch.set_num_threads(usual)
    return agent.estimate()


@every_case
def test_a_run_does_not_depend_on_threads_or_other_runs(name, sampling):
    many = trained_on_threads(3, make(name, runs=131), sampling)
    few = trained_on_threads(1, make(name, runs=3, first_run=64), sampling)
    close(many[64:67], few, 1e-11 if "block" in name else 0)


@every_case
def test_runs_differ_from_each_other(name, sampling):
    few = trained_on_threads(1, make(name, runs=3, first_run=64), sampling)
    assert not torch.equal(few[0], few[1])


FEATURE_CASES = [
    (name, "trajectory", None)
    for name in VARIANTS
    if "features" not in VARIANTS[name][0].traits.unsupported and not name.endswith("_lambda")
]
FEATURE_CASES += [
    ("relq", "sync", None),
    ("relq", "trajectory", "global"),
    ("double", "sync", "global"),
    *((name, "trajectory", "global") for name in VARIANTS if name.endswith("_lambda")),
]


@pytest.mark.parametrize(("name", "sampling", "clock"), FEATURE_CASES)
def test_one_hot_features_equal_the_table(name, sampling, clock):
    options = {"runs": 2, "gain": 2, "init": (0, 1), "clock": clock}
    options["exploration"] = VARIANTS[name][1].get("exploration", None if "sarsa" in name else tq.exploration.Uniform())
    options |= {"mu": VARIANTS[name][1].get("mu", "uniform")} if VARIANTS[name][0].traits.delta else {}
    table = make(name, **options)
    linear = make(name, features=tq.bases.OneHot(), **options)
    for agent in table, linear:
        tq.train(agent, MDP, 500, sampling=sampling)
    close(linear.estimate(), table.estimate(), 1e-7)
    close(linear.q_values(), table.q_values(), 1e-7)


@pytest.mark.parametrize("name", ["relq", "double", "relzap"])
def test_state_dict_holds_everything(name):
    trained = make(name, runs=2)
    copy = make(name, runs=2)
    tq.train(trained, MDP, 100, seed=5)
    copy.load_state_dict(trained.state_dict())
    for agent in trained, copy:
        tq.train(agent, MDP, 100)
    assert same_state(trained, copy)


@pytest.mark.parametrize("name", ["relq", "double", "relzap"])
def test_a_trained_agent_has_no_parameters(name):
    agent = make(name, runs=2)
    tq.train(agent, MDP, 100)
    assert not list(agent.parameters())


@pytest.mark.parametrize("options", [{}, {"features": tq.bases.Fourier(2)}])
def test_float32_follows_float64(options):
    single = make("relq", **options).float()
    double = make("relq", **options)
    for agent in single, double:
        tq.train(agent, MDP, 300)
        agent.update(0, 0, 1.0, 1)
    assert single.estimate().dtype == torch.float32
    close(single.estimate(), double.estimate(), 1e-4)
