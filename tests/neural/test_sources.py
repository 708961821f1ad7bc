"""What a network keeps of each kind of source, and what it learns there."""

import gymnasium
import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import DivergenceError, InputError
from torchq.neural.rows import ACTION, OBSERVATION, REWARD, TERMINATED
from torchq.training.losses import losses

from support import close, same_state, simulators
from support.networks import QUICK, linear, remembered, trained
from support.own_environments import Corridor

NEXT = OBSERVATION + 1


def test_on_a_model_it_learns_q():
    mdp = simulators.ladder_model()
    agent = trained(mdp, 12_000, width=32)
    exact = tq.solve(mdp, 0.9)
    assert (agent.q_values() - exact.q).abs().max() < 0.05 * exact.q.max()
    assert (agent.policy() == exact.policy).all()


@pytest.mark.parametrize("gamma", [0.9999, 1])
def test_the_relative_rule_finds_the_average_reward_and_a_good_policy(gamma):
    mdp = tq.problems.access_control()
    agent = trained(mdp, 40_000, gamma)
    best, lost = losses(mdp, gamma, agent.policy().numpy())
    assert lost.max() < 0.01 * best
    close(agent.average_reward(), losses(mdp, 1, agent.policy().numpy()).best, 0.04)


def test_the_history_has_the_error_against_the_exact_answer():
    mdp = tq.problems.queue()
    agent = tq.RelativeDeepQ(mdp, 0.9, runs=2, **QUICK)
    history = tq.train(agent, mdp, 200)
    errors = (agent.q_values() - tq.solve(mdp, 0.9).q).flatten(1)
    close(history.last("q_sup"), errors.abs().amax(1), 1e-6)
    close(history.last("span"), errors.amax(1) - errors.amin(1), 1e-6)


def test_a_models_rows_are_its_outcomes_and_keep_to_its_mask():
    mdp = tq.problems.access_control()
    rows = remembered(trained(mdp, 600, **QUICK)).numpy()
    state, action, after = rows[:, [OBSERVATION, ACTION, NEXT]].astype(int).T
    assert len(rows) == 600
    assert not mdp.admissible[after].all()
    assert mdp.admissible[state, action].all()
    assert (state[1:] == after[:-1]).all()
    assert (rows[:, REWARD] == action * mdp.coordinates[state, 1]).all()
    assert ((rows[:, -4:-2] == 0) == mdp.admissible[state]).all()
    assert ((rows[:, -2:] == 0) == mdp.admissible[after]).all()


def test_the_memory_keeps_the_latest_transitions():
    mdp = tq.problems.queue()
    uniform = QUICK | {"exploration": tq.exploration.Uniform()}
    whole = remembered(trained(mdp, 130, **uniform))
    assert torch.equal(remembered(trained(mdp, 130, **uniform | {"replay_size": 50})), whole[80:].roll(30, 0))


def test_a_time_limit_cuts_an_episode_and_is_no_termination():
    counter = tq.Simulator(
        lambda x, action, rng: ((x[0] + 1,), 1.0, False), bounds=[(0, 9)], actions=2, start=(0.0,), time_limit=3
    )
    rows = remembered(trained(counter, 7, **QUICK))
    assert rows[:, OBSERVATION].tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert rows[:, NEXT].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert not rows[:, TERMINATED].any()


def test_a_simulators_mask_is_heeded_and_kept():
    rows = remembered(trained(simulators.drift(), 600, **QUICK))
    source = simulators.drift()
    goes_on = rows[:, TERMINATED] == 0
    allowed = [[source.functions.allowed(tuple(row.tolist()), action) for action in range(3)] for row in rows[:, 3:5]]
    next_allowed = [source.functions.allowed(tuple(row.tolist()), 2) for row in rows[goes_on, 5:7]]
    assert 0 < goes_on.sum() < 600
    assert all(row[int(action)] for row, action in zip(allowed, rows[:, ACTION], strict=True))
    assert (rows[goes_on, -1] == 0).tolist() == next_allowed
    assert not all(next_allowed)


def test_each_action_is_the_networks_best_in_the_state_that_it_is_taken_in():
    """Also at the start of an episode. With so small a learning rate, the scales alone change."""
    source = simulators.drift()
    options = {"exploration": tq.exploration.EpsilonGreedy(0), "learning_rate": 1e-30, "steps_per_update": 200}
    agent = trained(source, 200, network=linear, runs=8, **options)
    tq.train(agent, source, 199, record=False)
    taken = set()
    for run in range(8):
        rows = remembered(agent, run)[200:]
        values = agent.module(run)(rows[:, 3:5]).detach()
        values[:, 2] -= torch.tensor(
            [0 if source.functions.allowed(tuple(x.tolist()), 2) else np.inf for x in rows[:, 3:5]]
        )
        assert values.argmax(1).tolist() == rows[:, ACTION].tolist()
        taken |= set(rows[:, ACTION].tolist())
    assert taken == {0, 1, 2}


@pytest.mark.parametrize("vector", [False, True], ids=["copies", "a vector environment"])
def test_a_live_environment_with_masks(vector):
    source = tq.Environment(gymnasium.vector.SyncVectorEnv([Corridor] * 2) if vector else Corridor)
    agent = trained(source, 3000, gamma=1, width=32, batch_size=32)
    q = agent.q_values()
    assert (q[:, 1, 1] == -np.inf).all()
    close(q[:, [0, 0, 1, 2, 2], [0, 1, 0, 0, 1]], [-3, -2.5, -2, -1, -2.5], 0.03)


def test_a_change_of_units_changes_nothing_else():
    def queue(unit, shift):
        base = tq.problems.queue()
        outcomes = base.outcomes
        state, action = np.divmod(outcomes.pair, base.n_actions)
        costs = -unit * outcomes.reward + shift
        mdp = tq.MDP.from_outcomes(state, action, outcomes.next_state, outcomes.probability, costs=costs, start=0)
        agent = tq.RelativeDeepQ(mdp, 0.99, runs=2, features=unit * np.arange(15) - shift, **QUICK).double()
        tq.train(agent, mdp, 600, record=False)
        return agent

    plain = queue(1, 0)
    for unit, shift in (1e-6, 0), (1e4, 1e7):
        close((queue(unit, shift).q_values() - shift / (1 - 0.99)) / unit, plain.q_values(), 1e-6)


def test_on_a_log_it_learns_the_values_of_its_counts():
    log = tq.simulate(simulators.ladder_model(), None, 300)
    exact = tq.fit(log, 0.9).q
    assert (trained(log, 12_000, width=32).q_values() - exact).abs().max() < 0.03 * exact.max()


def test_a_rows_count_is_its_weight():
    log = tq.Log([0, 0], [0, 0], [0, 4], [0, 0], count=[3, 1])
    close(trained(log, 3000, gamma=0, width=16).q_values(), 1, 0.05)


def test_a_log_of_readings_is_a_continuous_space():
    """No reading comes twice and nothing ends, so a table could use no row of it."""
    random = np.random.default_rng(0)
    readings = random.uniform(100, 200, 1001)
    actions = random.integers(2, size=1000)
    log = tq.Log(readings[:-1], actions, (2 * actions - 1) * (readings[:-1] - 150), readings[1:])
    agent = trained(log, 2000, gamma=0.5, width=16)
    assert agent.policy([[120], [180]]).tolist() == [[0, 1]] * 2


def test_a_new_agent_from_a_bare_space_takes_on_the_models_mask_and_costs():
    mdp = tq.problems.six_state()
    agents = [tq.DeepQ(space, 0.9, **QUICK) for space in (mdp, tq.Space(*mdp.shape))]
    for agent in agents:
        tq.train(agent, mdp, 100, record=False)
    assert same_state(*agents)
    assert torch.equal(agents[0].q_values(), agents[1].q_values())


def test_another_problem_is_refused():
    with pytest.raises(InputError, match="the agent has 15 states and 2 actions"):
        tq.train(tq.DeepQ(tq.problems.queue(), 0.9), tq.problems.six_state(), 10)


def test_divergence_is_an_error():
    with pytest.raises(DivergenceError, match="lower learning_rate"):
        trained(tq.problems.queue(), 2000, learning_rate=1000, **QUICK)
