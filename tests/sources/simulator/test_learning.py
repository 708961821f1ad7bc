"""Learning on a simulator, against the exact answer of the same problem as a model."""

import numpy as np
import pytest
import scipy.stats
import torch

import torchq as tq
from torchq.algorithms import catalog
from torchq.training.losses import losses

from support import SIGMAS, close, same_state
from support.simulators import drift, ladder, ladder_model

GAMMA = 0.8
PLAIN = {"gain": 3, "exploration": tq.exploration.Uniform()}
OPTIONS = {"vrq": {"recentring": 50, "iterations": 50}} | {
    name: {} if kind.traits.on_policy or issubclass(kind, tq.TD) else {"exploration": tq.exploration.Uniform()}
    for name, kind in catalog().items()
    if name != "vrq"
}
CASES = [(name, "trajectory") for name in catalog()] + [(name, "sync") for name in ("relq", "empirical", "sarsa", "td")]


@pytest.mark.parametrize(("name", "sampling"), CASES)
def test_every_rule_converges_to_what_it_does_on_the_model(name, sampling):
    has_a_gain = name not in ("speedy", "empirical", "zap", "relzap")
    agent = catalog()[name](ladder(), GAMMA, runs=2, **OPTIONS[name], **{"gain": 3} if has_a_gain else {})
    history = tq.train(agent, ladder(), 2e6 if sampling == "trajectory" else 2e5, sampling=sampling, record=False)
    assert history.backend == "fused-cpu"
    exact = agent.exact(agent.options.sampled(ladder_model()))
    expected = exact.q + exact.level / (1 - GAMMA)
    if name == "speedy":  # on a trajectory it is still 0.12 off, on the model too
        on_the_model = agent.remade()
        tq.train(on_the_model, ladder_model(), 2e6, record=False)
        expected = on_the_model.q_values()
    close(agent.q_values(), expected, 0.02)


def test_td_follows_the_policy_that_it_evaluates():
    agent = tq.TD(ladder(), GAMMA, policy=[1, 0, 1], runs=2, gain=3)
    tq.train(agent, ladder(), 1e6, record=False)
    close(agent.state_values(), tq.evaluate(ladder_model(), [1, 0, 1], GAMMA), 0.02)


def shop_step(state, order, rng):
    stock, coming = state
    sold = min(stock, rng.poisson(2.0))
    return (min(stock - sold + coming, 7), order), 2.0 * order + 0.3 * stock - 5.0 * sold, False


def fits(state, order):
    return state[0] + state[1] + order <= 9 or order == 0


@pytest.fixture(scope="module")
def shop():
    return tq.Simulator(shop_step, states=(8, 4), actions=4, start=(0, 0), allowed=fits, minimize=True)


@pytest.fixture(scope="module")
def shop_model():
    rows = []
    for stock, coming, order in np.ndindex(8, 4, 4):
        for sold in range(stock + 1) if fits((stock, coming), order) else ():
            chance = scipy.stats.poisson.pmf(sold, 2) if sold < stock else scipy.stats.poisson.sf(sold - 1, 2)
            after = 4 * min(stock - sold + coming, 7) + order
            rows.append((4 * stock + coming, order, after, chance, 2.0 * order + 0.3 * stock - 5.0 * sold))
    *columns, costs = zip(*rows, strict=True)
    return tq.MDP.from_outcomes(*columns, costs=costs, start=np.eye(32)[0])


@pytest.fixture(scope="module")
def trained_shop(shop):
    agent = tq.EmpiricalQ(shop, 0.9999, runs=8)
    return agent, tq.train(agent, shop, 1e6)


def test_the_default_is_within_one_percent_of_solve(trained_shop, shop_model):
    best, lost = losses(shop_model, 0.9999, trained_shop[0].policy().numpy())
    assert lost.max() <= 0.01 * abs(best)


def test_the_space_has_the_allowed_pairs_in_row_major_order(shop, shop_model):
    assert np.array_equal(shop.space.admissible, shop_model.admissible)
    assert shop.space.states[4 * 5 + 2] == (5, 2)


def test_the_recorded_cost_is_that_of_the_greedy_policies(trained_shop, shop_model):
    agent, history = trained_shop
    exact = np.mean([tq.evaluate(shop_model, policy, 1).average for policy in agent.policy()])
    assert abs(history["greedy_reward"][-1] - exact) < SIGMAS * history.standard_error("greedy_reward")[-1] < 0.1


def test_a_problem_that_never_ends_records_no_return(trained_shop):
    assert trained_shop[1]["greedy_return"].isnan().all()


def test_returns_are_those_of_the_policy():
    returns = ladder().returns([0, 1, 0], episodes=20_000)
    exact = tq.evaluate(ladder_model(), [0, 1, 0], 1)[0]
    assert abs(returns.mean() - exact) < SIGMAS * returns.std() / 20_000**0.5


def test_a_function_plays_as_its_table_does():
    assert torch.equal(ladder().returns(lambda state: state % 2, runs=2), ladder().returns([0, 1, 0], runs=2))


def test_the_return_while_exploring_is_the_uniform_policys():
    history = tq.train(tq.RelativeQ(ladder(), GAMMA, runs=64, **PLAIN), ladder(), 20_000, record=False)
    exact = tq.evaluate(ladder_model(), np.full((3, 2), 0.5), 1)[0]
    assert abs(history["return"][-1] - exact) < SIGMAS * history.standard_error("return")[-1]


def test_a_time_limit_is_no_termination():
    forever = tq.Simulator(lambda state, action, rng: (0, 1, False), states=1, actions=1, start=0, time_limit=5)
    agent = tq.QLearning(forever, 0.9, step=0.5)
    history = tq.train(agent, forever, 1000)
    close(agent.q_values(), 10, 1e-6)
    assert history["return"][-1] == history["greedy_return"][-1] == 5


SPLIT = {
    "table": lambda **options: (tq.RelativeQ(ladder(), GAMMA, **PLAIN, **options), ladder()),
    "tiles": lambda **options: (tq.RelativeSarsaLambda(drift(), GAMMA, **options), drift()),
}


@pytest.mark.parametrize("name", SPLIT)
def test_a_split_run_equals_the_unbroken_one_bit_for_bit(name, tmp_path):
    whole, source = SPLIT[name](runs=3, seed=2)
    split, _ = SPLIT[name](runs=3, seed=2)
    tq.train(whole, source, 1500, record=False)
    for steps in 1, 332, 1167:
        tq.train(split, source, steps)
        tq.save(split, tmp_path / "agent")
        split = tq.load(tmp_path / "agent")
    assert same_state(whole, split)


@pytest.mark.parametrize("name", SPLIT)
def test_a_run_does_not_depend_on_threads_or_other_runs(name):
    many, source = SPLIT[name](runs=7)
    few, _ = SPLIT[name](runs=2, first_run=3)
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        tq.train(many, source, 30_000, record=False)
    finally:
        torch.set_num_threads(threads)
    tq.train(few, source, 30_000, record=False)
    assert torch.equal(many.weights()[3:5], few.weights())
    assert not torch.equal(*few.weights())


@pytest.mark.parametrize("name", SPLIT)
def test_torch_equals_fused(name):
    fused, source = SPLIT[name](runs=2)
    eager, _ = SPLIT[name](runs=2)
    histories = tq.train(fused, source, 60, record=False), tq.train(eager, source, 60, backend="torch", record=False)
    assert fused.weights().any()
    close(fused.weights(), eager.weights())
    close(*(history["return"] for history in histories))


def test_no_forbidden_action_is_taken_on_continuous_states():
    agent = tq.RelativeSarsaLambda(drift(), GAMMA)
    tq.train(agent, drift(), 20_000, record=False)
    assert agent.q_values([[0.2, 0.5]])[0, 0, 2] != 0
    log = tq.simulate(drift(), agent, 2000)
    on_the_right = np.array(log.states)[log.columns.state, 0] >= 0.5
    assert on_the_right.any()
    assert (log.columns.action[on_the_right] < 2).all()


def test_continuous_states_cannot_be_swept():
    with pytest.raises(ValueError, match="a simulator with finite states"):
        tq.train(tq.RelativeQ(drift(), GAMMA), drift(), 1, sampling="sync")


def test_an_agent_for_other_coordinates_is_refused():
    with pytest.raises(ValueError, match="have 4 coordinates, but in the simulator they have 2"):
        tq.train(tq.RelativeQ(tq.problems.acrobot(), GAMMA), drift(), 1)


def test_long_episodes_are_played_to_their_end():
    long = tq.Simulator(lambda state, action, rng: (state + 1, 1, state == 1999), states=2000, actions=1, start=0)
    assert tq.train(tq.QLearning(long, 1, step=0.5), long, 10_000)["greedy_return"][-1] == 2000
