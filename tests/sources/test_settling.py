"""Whether a run has settled, with no model."""

import torchq as tq

from support import close


def log_of(rows):
    state, action, reward = zip(*rows, strict=True)
    return tq.Log(state, action, reward, state)


def test_changed_is_the_share_of_states_whose_action_differs_from_that_at_half_the_steps():
    first_half = [(0, 0, 1), (0, 1, 0), (1, 0, 1), (1, 1, 0)]
    log = log_of(first_half + [(0, 1, 9)] * 4 + first_half * 2)
    history = tq.train(tq.EmpiricalQ(log, 0.5), log, record=[4, 8, 16])
    close(history["changed"], [0, 0.5, 0])


def test_rare_is_the_share_of_the_visited_states_pairs_with_few_samples():
    log = log_of([(0, 0, 1)] * 10 + [(0, 1, 1)] * 9 + [(1, 0, 1)] * 10 + [(1, 1, 1)] * 10)
    close(tq.train(tq.DoubleQ(log, 0.5), log, record=[19, 39])["rare"], [0.5, 0.25])


def test_a_learner_with_no_counts_reports_only_the_policy():
    log = log_of([(0, 0, 1), (0, 1, 2)])
    assert tq.train(tq.QLearning(log, 0.5, clock="global"), log).measures == ["changed"]
