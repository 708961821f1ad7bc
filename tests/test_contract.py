"""What every algorithm must do."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms import catalog

from support import close, dense, same_state, simulate, small_model

MDP, GAMMA = small_model(), 0.8
VARIANTS = {name: (kind, {}) for name, kind in catalog().items()} | {
    "vrq": (tq.VarianceReducedQ, {"recentring": 2, "iterations": 4}),
    "balanced speedy": (tq.SpeedyQ, {"balanced": True}),
    "block relzap": (tq.RelativeZapQ, {"block": 1}),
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


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [(tq.TD, {}, [4, 3.5]), (tq.RelativeTD, {}, [2.5, 1.625]), (tq.TDLambda, {"lam": 0.5}, [3.875, 3.5])],
)
def test_evaluation_steps_by_hand(kind, options, expected):
    agent = kind(tq.Space(2, 3), 0.5, step=0.5, init=[[2], [4]], **options)
    agent.update(0, 2, 4, 1)  # td = 4, less 3 if relative
    agent.update(1, 1, 1, 0)  # td = -1, or 1 + 1.25 - 3.25 - 4 if relative
    close(agent.estimate().flatten(), [expected[0], expected[1] - 0.125 * (kind is tq.RelativeTD)])


def test_double_q_values_one_tables_choice_by_the_other():
    agent = tq.DoubleQ(tq.Space(2, 2), 0.5, step=1.0, runs=400, report="a")
    agent.values_weights[0::2, 2:4], agent.values_weights[1::2, 2:4] = (
        torch.tensor([9.0, 1.0]),
        torch.tensor([2.0, 6.0]),
    )
    agent.update(0, 0, 1, 1)
    a = agent.estimate()[:, 0, 0].clone()
    agent.report = "b"
    assert set(zip(a.tolist(), agent.estimate()[:, 0, 0].tolist(), strict=True)) == {(1 + 2 / 2, 0), (0, 1 + 1 / 2)}
    assert abs((a > 0).sum() - 200) < 40


@pytest.mark.parametrize(("balanced", "expected"), [(False, 3.125), (True, 2.875)])
def test_speedy_momentum_by_hand(balanced, expected):
    agent = tq.SpeedyQ(tq.Space(2, 1), 0.5, balanced=balanced)
    for step in (0, 0, 2.25, 1), (1, 0, 2, 1), (0, 0, 3, 1):  # Q(0) = 2.25, Q(1) = 2, then the momentum is 1
        agent.update(*step)
    close(agent.estimate().flatten(), [expected, 2])


def test_variance_reduction_by_hand():
    agent = tq.VarianceReducedQ(tq.Space(1, 1), 0.5, step=0.5, init=2, recentring=2, iterations=2)
    for reward, expected in (1, 2), (5, 2), (100, 3), (-100, 3.75):  # the anchor's image is 4, and later rewards cancel
        agent.update(0, 0, reward, 0)
        close(agent.estimate(), expected)


@pytest.mark.parametrize("block", [0, 1])
@pytest.mark.parametrize("delta", [0, 1])
def test_zap_solves_its_samples_equations(delta, block):
    agent, prior = tq.ZapQ(tq.Space(2, 1), 0.5, gain=1, delta=delta, block=block), 1e-3 * (0.5 + delta)
    for step in (0, 0, 4, 1), (1, 0, 2, 0), (0, 0, 6, 0), (1, 0, 1, 1):
        agent.update(*step)
    matrix = np.array([[1.5, -0.5], [-0.5, 1.5]]) + delta + prior * np.eye(2)
    close(agent.estimate().flatten(), np.linalg.solve(matrix, [10, 3]))


@every_case
def test_torch_equals_fused(name, sampling):
    fused, eager = make(name, runs=3, init="random"), make(name, runs=3, init="random")
    steps = 70 if sampling == "trajectory" else 14
    assert tq.train(fused, MDP, steps, sampling=sampling).backend == "fused-cpu"
    assert tq.train(eager, MDP, steps, sampling=sampling, backend="torch").backend == "torch"
    close(fused.estimate(), eager.estimate(), 1e-8)
    assert (fused.estimate() != make(name, runs=3, init="random").estimate()).double().mean() > 0.5


@pytest.mark.parametrize("name", ["relq", "double", "td_lambda"])
def test_update_equals_the_fused_replay_of_the_same_rows(name):
    log = simulate(MDP, 100, seed=1)
    fused, eager = make(name, runs=2), make(name, runs=2)
    tq.train(fused, log)
    for state, action, next_state, reward, terminated in zip(*log.columns[:5], strict=True):
        eager.update(state, action, reward, next_state, terminated)
    close(fused.estimate(), eager.estimate())


@every_case
def test_converges_to_its_exact_target(name, sampling):
    agent = make(name, runs=4)
    history = tq.train(agent, MDP, 400_000 if sampling == "trajectory" else 30_000, sampling=sampling)
    (P, R), best = dense(MDP), tq.solve(MDP, GAMMA)
    if isinstance(agent, tq.TD):
        expected = tq.evaluate(MDP, np.full(MDP.shape, 0.5), GAMMA)[:, None]
    elif agent.traits.on_policy:
        expected = R + GAMMA * P @ tq.evaluate(MDP, 0.05 + 0.9 * np.eye(2)[best.policy], GAMMA).numpy()
    else:
        expected = best.q
    assert history["q_sup"][0] > 0.5 > 0.06 > history["q_sup"][-1]
    close((agent.q_values() - torch.as_tensor(expected)).abs().amax((1, 2)).mean(), history["q_sup"][-1])
    assert history["sup"][-1] < 0.06


@every_case
def test_a_split_run_equals_the_unbroken_one_bit_for_bit(name, sampling, tmp_path):
    whole, split = make(name, runs=5, seed=3), make(name, runs=5, seed=3)
    tq.train(whole, MDP, 1500, sampling=sampling, record=False)
    for steps in 1, 332, 1167:
        tq.train(split, MDP, steps, sampling=sampling)
        tq.save(split, tmp_path / "agent")
        split = tq.load(tmp_path / "agent")
    assert same_state(whole, split) and torch.equal(whole.q_values(), split.q_values())


@every_case
def test_a_run_does_not_depend_on_threads_or_other_runs(name, sampling):
    many, few, threads = make(name, runs=131), make(name, runs=3, first_run=64), torch.get_num_threads()
    try:
        for agent, count in (many, 3), (few, 1):
            torch.set_num_threads(count)
            tq.train(agent, MDP, 600, sampling=sampling, record=False)
    finally:
        torch.set_num_threads(threads)
    close(many.estimate()[64:67], few.estimate(), 1e-11 if "block" in name else 0)
    assert not torch.equal(few.estimate()[0], few.estimate()[1])


FEATURE_CASES = [
    (name, "trajectory", None)
    for name in VARIANTS
    if "features" not in VARIANTS[name][0].traits.unsupported and name != "td_lambda"
]
FEATURE_CASES += [
    ("relq", "sync", None),
    ("relq", "trajectory", "global"),
    ("double", "sync", "global"),
    ("td_lambda", "trajectory", "global"),
]


@pytest.mark.parametrize(("name", "sampling", "clock"), FEATURE_CASES)
def test_one_hot_features_equal_the_table(name, sampling, clock):
    options = {"runs": 2, "gain": 2, "init": (0, 1), "clock": clock}
    options |= {"mu": VARIANTS[name][1].get("mu", "uniform")} if VARIANTS[name][0].traits.delta else {}
    table, linear = make(name, **options), make(name, features=tq.bases.OneHot(), **options)
    for agent in table, linear:
        tq.train(agent, MDP, 500, sampling=sampling)
    close(linear.estimate(), table.estimate(), 1e-7)
    close(linear.q_values(), table.q_values(), 1e-7)


@pytest.mark.parametrize("name", ["relq", "double", "relzap"])
def test_state_dict_holds_everything(name):
    trained, copy = make(name, runs=2), make(name, runs=2)
    tq.train(trained, MDP, 100, seed=5)
    copy.load_state_dict(trained.state_dict())
    for agent in trained, copy:
        tq.train(agent, MDP, 100)
    assert same_state(trained, copy) and not list(trained.parameters())


@pytest.mark.parametrize("options", [{}, {"features": tq.bases.Fourier(2)}])
def test_float32(options):
    single, double = make("relq", **options).float(), make("relq", **options)
    for agent in single, double:
        tq.train(agent, MDP, 300)
        agent.update(0, 0, 1.0, 1)
    assert single.estimate().dtype == torch.float32
    close(single.estimate(), double.estimate(), 1e-4)
