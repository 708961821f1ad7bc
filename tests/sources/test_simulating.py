"""`tq.simulate`."""

import numpy as np
import pytest

import torchq as tq

from support import SIGMAS, dense
from support.own_environments import Corridor
from support.simulators import drift, ladder, ladder_model

MACHINE = tq.MDP.from_outcomes(
    ["new", "new", "worn", "worn"],
    ["run", "run", "run", "replace"],
    ["new", "worn", "worn", "new"],
    [0.9, 0.1, 1, 1],
    costs=[0, 0, 4, 22],
)


@pytest.mark.parametrize("source", [ladder, ladder_model])
def test_outcomes_come_with_their_probabilities(source):
    rows = tq.simulate(source(), None, 60_000, seed=1).columns
    visits = np.bincount(rows.pair)
    stays = np.bincount(rows.pair, (rows.next_state == rows.state) & ~rows.terminated) / visits
    exact = dense(ladder_model())[0][np.arange(3), :, np.arange(3)].ravel()
    assert (np.abs(stays - exact) < SIGMAS * np.sqrt(exact * (1 - exact) / visits)).all()


def test_rows_follow_each_other_and_start_again_after_an_end():
    rows = tq.simulate(ladder(), None, 500).columns
    assert rows.terminated.any()
    assert np.array_equal(rows.state[1:], np.where(rows.terminated, 0, rows.next_state)[:-1])


def test_a_random_policy_takes_its_actions_in_proportion():
    actions = tq.simulate(ladder_model(), [[0.25, 0.75]] * 3, 10_000).columns.action
    assert abs(actions.mean() - 0.75) < SIGMAS * (0.25 * 0.75 / 10_000) ** 0.5


@pytest.mark.parametrize("policy", [{"new": "run", "worn": "replace"}, lambda state: "run" if state == "new" else 1])
def test_labels_and_costs_are_the_users(policy):
    log = tq.simulate(MACHINE, policy, 1000)
    assert log.minimize
    assert set(log.columns.reward) == {0, 22}
    assert tq.fit(log, 0.9).recommendations == {"new": "run", "worn": "replace"}


def test_an_agent_acts_greedily():
    agent = tq.QLearning(ladder_model(), 0.5, init=[[0, 1], [1, 0], [0, 1]])
    rows = tq.simulate(ladder(), agent, 200).columns
    assert np.array_equal(rows.action, 1 - rows.state % 2)


def test_an_agent_whose_features_are_a_function_acts_greedily():
    agent = tq.QLearning(drift(), 0.5, features=lambda points: points, step=0.1)
    tq.train(agent, drift(), 200, record=False)
    log = tq.simulate(drift(), agent, 50)
    points = np.array(log.states)[log.columns.state]
    values = agent.estimate(points)[0].numpy()
    values[points[:, 0] >= 0.5, 2] = -np.inf
    assert np.array_equal(log.columns.action, values.argmax(1))


def test_a_seed_fixes_the_log():
    first, again, other = (tq.simulate(ladder(), None, 100, seed=seed).columns.reward for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_environments_masks_and_labels_are_kept():
    log = tq.simulate(tq.Environment(Corridor), None, 300)
    assert (list(log.states), list(log.actions)) == ([-1, 0, 1], [5, 6])
    assert log.space.admissible.tolist() == [[True, True], [True, False], [True, True]]


def test_an_inadmissible_action_is_refused():
    with pytest.raises(ValueError, match="takes 'replace' in the state new, where that is not allowed"):
        tq.simulate(MACHINE, lambda state: "replace", 100)
