"""Fitting a log: its values, its recommendations, and what it says of the gaps in the data."""

import math

import numpy as np
import pytest
import torch

import torchq as tq

from support import close, simulate
from support.hard_models import RIGHT, corridor
from support.worked_models import END_STATE_TOTALS

SIX = tq.problems.six_state()


@pytest.fixture(scope="module")
def five_rows():
    """Action 1 is never tried in state 1."""
    return tq.fit(tq.Log([0, 0, 0, 1, 1], [0, 0, 1, 0, 0], [0, 2, 1, 3, 5], [0, 1, 0, 1, 1], [0, 0, 0, 1, 1]), 0.5)


def test_the_values_are_those_of_the_empirical_model(five_rows):
    close(five_rows.q, [[8 / 3, 7 / 3], [4, -math.inf]])


def test_advantages_are_measured_from_the_best_action(five_rows):
    close(five_rows.advantage, [[0, -1 / 3], [0, -math.inf]])


def test_the_greedy_policy_is_that_of_the_empirical_model(five_rows):
    assert five_rows.greedy.tolist() == [0, 0]


def test_a_pair_with_no_row_is_unseen(five_rows):
    assert five_rows.unseen.tolist() == [[False, False], [False, True]]


def test_an_unseen_pair_is_noted(five_rows):
    assert "never appear" in five_rows.notes[0]


def test_a_close_call_is_undecided_but_an_only_action_is_not(five_rows):
    assert five_rows.undecided().tolist() == [True, False]


def test_a_log_with_ends_has_no_average(five_rows):
    assert five_rows.average is None


@pytest.mark.parametrize("algo", [None, "q", tq.RelativeZapQ])
def test_an_unseen_pair_is_never_recommended(algo):
    log = tq.Log([0, 1, 1], [1, 0, 1], [-5, -5, -9], [1, 0, 0])
    fit = tq.fit(log, 0.9, algo)
    assert (fit.greedy[0], fit.policy[0].tolist()) == (1, [0, 1])


@pytest.fixture(scope="module", params=[None, "q"])
def dead_ends(request):
    """No row leaves state c, and the only row from b leads there. The fit warns of both."""
    log = tq.Log(["a", "a", "a", "a", "b"], ["stay", "stay", "go", "stay", "go"], [-1] * 5, ["a", "a", "b", "c", "c"])
    with pytest.warns(UserWarning, match=r"2 of its states \(b, c\)"):
        return tq.fit(log, 0.5, request.param)


def test_a_dead_end_is_not_worth_zero(dead_ends):
    assert dead_ends.v[1:].isnan().all()


def test_a_dead_end_has_no_action(dead_ends):
    assert dead_ends.greedy.tolist() == [0, -1, -1]
    assert dead_ends.policy.sum(1).tolist() == [1, 0, 0]


def test_dead_ends_and_the_states_before_them_are_undecided(dead_ends):
    assert dead_ends.undecided().all()


def test_pairs_that_lead_to_a_dead_end_are_incomplete(dead_ends):
    assert dead_ends.incomplete[0].all()


def test_an_incomplete_pair_has_no_upper_bound(dead_ends):
    _, high = dead_ends.q_interval()
    assert high[0, 0] == math.inf


def test_rows_into_a_dead_end_are_not_counted(dead_ends):
    assert dead_ends.visits.sum() == 2


def test_a_log_of_nothing_but_dead_ends_is_refused():
    with pytest.raises(ValueError, match="no row of the log can be used"):
        tq.fit(tq.Log([0], [0], [1], [1]), 0.5)


@pytest.mark.filterwarnings("ignore:The log never shows")
def test_a_state_with_no_action_is_recommended_none():
    fit = tq.fit(tq.Log(["a", "a"], ["stay", "go"], [1, 0], ["a", "b"]), 0.5)
    assert fit.recommendations == {"a": "stay", "b": None}


@pytest.mark.filterwarnings("ignore:The log never shows")
@pytest.mark.parametrize("gamma", [0.99999, 1])
def test_a_last_row_into_a_new_state_changes_nothing(gamma):
    for seed in range(10):
        state, action, next_state, reward, *_ = simulate(tq.problems.garnet(5, 2, 3, seed=seed), 300, seed).columns
        whole = tq.fit(tq.Log([*state, next_state[-1]], [*action, 0], [*reward, 1], [*next_state, 5]), gamma)
        without = tq.fit(tq.Log(state, action, reward, next_state), gamma)
        close([*whole.v[:5], whole.average], [*without.v, without.average])


@pytest.mark.parametrize(("algo", "options"), [(None, {}), ("q", {"gain": 5}), ("relzap", {})])
def test_an_end_state_in_a_log_ends_the_total(algo, options):
    copies = 5000
    log = tq.Log([0, 0, 1] * copies, [0, 0, 0] * copies, [3.5, 3.5, 0] * copies, [0, 1, 1] * copies)
    close(tq.fit(log, 1, algo, **options).v.numpy() - END_STATE_TOTALS, 0, 0.05)


@pytest.fixture(scope="module")
def crossing():
    """The fit of a log that has the outcomes of a slippery corridor in their exact proportions."""
    rows = [outcome for outcome in corridor(20, 0.1) for _ in range(round(10 * outcome.probability))]
    state, action, next_state, _, _, terminated = zip(*rows, strict=True)
    return tq.fit(tq.Log(state, action, None, next_state, terminated, cost=np.ones(len(rows))), 1)


def test_a_log_of_the_corridor_has_the_cost_of_its_model(crossing):
    close(crossing.v[0], 23.59375)  # (20 - 1.125) / 0.8


def test_a_log_of_the_corridor_says_to_go_right(crossing):
    assert set(crossing.greedy[:-1].tolist()) == {RIGHT}


@pytest.fixture(scope="module")
def ring():
    """50,000 states in a circle, of which every other one pays 1."""
    state = np.arange(50_000)
    return tq.fit(tq.Log(state, 0 * state, state % 2, (state + 1) % len(state)), 1)


def test_a_log_of_many_states_is_fitted(ring):
    assert ring.average == pytest.approx(0.5)


def test_intervals_for_many_states_are_refused(ring):
    with pytest.raises(ValueError, match="at most 6,000 states"):
        ring.q_interval()


QUEUE = tq.problems.queue(6)


@pytest.fixture(scope="module")
def well_known_queue():
    return tq.fit(simulate(QUEUE, 200_000, 0), 0.99)


def test_more_data_decides_more_states(well_known_queue):
    little_known = tq.fit(simulate(QUEUE, 200, 0), 0.99)
    assert little_known.undecided().sum() > well_known_queue.undecided().sum()


def test_a_long_log_gives_the_optimal_policy(well_known_queue):
    assert torch.equal(well_known_queue.greedy, tq.solve(QUEUE, 0.99).policy)


@pytest.fixture(scope="module")
def long_log():
    return simulate(SIX, 50_000, 0)


@pytest.fixture(scope="module")
def replayed(long_log):
    return tq.fit(long_log, 0.9999, algo="relzap")


def test_a_replay_takes_a_step_for_each_row(replayed):
    assert replayed.agent.steps == 50_000


def test_a_replay_nears_the_empirical_model(long_log, replayed):
    direct = tq.fit(long_log, 0.9999)
    assert (replayed.advantage - direct.advantage)[SIX.mask].abs().max() < 2


def test_the_agent_of_a_fit_is_refused_more_steps_than_the_log_has_rows(long_log, replayed):
    with pytest.raises(ValueError, match="row of the log"):
        tq.train(replayed.agent, long_log, 50_001)


def test_counts_weigh_rows_as_repeating_them_would():
    rows = simulate(SIX, 2000, 0).columns
    table = np.column_stack([rows.state, rows.action, rows.reward, rows.next_state])
    distinct, counts = np.unique(table, axis=0, return_counts=True)
    never_seen = [5, 0, 1e6, 0]
    counted = tq.fit(tq.Log(*np.vstack([distinct, never_seen]).T, count=[*counts, 0]), 0.9)
    repeated = tq.fit(tq.Log(rows.state, rows.action, rows.reward, rows.next_state), 0.9)
    close(
        [counted.q, *counted.q_interval(), counted.visits],
        np.array([repeated.q, *repeated.q_interval(), repeated.visits]),
    )


def test_a_huge_count_takes_no_memory():
    close(tq.fit(tq.Log([0, 0], [0, 0], [0, 4], [0, 0], count=[3e11, 1e11]), 0).v, 1)
